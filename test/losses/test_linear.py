"""What the linear losses promise a Python program, beyond the tests of every operator."""

import faulthandler
import re
import time

import aten_ops
import numpy as np
import torch
from support import Case, NeedsCuda, peak_bytes
from torch.fx.experimental.proxy_tensor import make_fx
from torch.nn import functional
from torch.testing import assert_close


class OnCpu(Case):
    sizes = (2048, 64, 30000)
    # The CPU's product packs its operands in a few MiB of its own.
    allowance = 9 << 20

    def layer(self, tokens=6, features=8, classes=300, dtype=torch.float32):
        x, weight = (
            self.random(tokens, features, dtype=dtype),
            self.random(classes, features, dtype=dtype),
        )
        return (
            x.requires_grad_(),
            weight.requires_grad_(),
            torch.randint(classes, (tokens,), device=self.device),
        )

    def peak(self, call):
        return peak_bytes(call)

    def test_memory_stays_within_the_workspace(self):
        for dtype in (torch.bfloat16, torch.float32):
            x, weight, target = self.layer(*self.sizes, dtype)
            with self.assertRaisesRegex(RuntimeError, "workspace to be at least") as refusal:
                aten_ops.linear_cross_entropy(x, weight, target, workspace=1000)
            least = int(re.search(r"least (\d+)", str(refusal.exception))[1])
            for workspace in (least, 8 * least, 20 * least):

                def step(x=x, weight=weight, target=target, workspace=workspace):
                    loss = aten_ops.linear_cross_entropy(x, weight, target, workspace=workspace)
                    torch.autograd.grad(loss, (x, weight))

                with self.subTest(dtype=dtype, workspace=workspace):
                    step()
                    beyond = self.peak(step) - x.nbytes - weight.nbytes - 256 * len(x)
                    self.assertLess(beyond, workspace + self.allowance)
                    self.assertGreater(beyond, 0)

    def test_a_trace_with_symbolic_sizes_plans_for_others(self):
        workspace = 12 << 20

        def gradients(x, weight, target):
            loss = aten_ops.linear_cross_entropy(x, weight, target, workspace=workspace)
            return torch.autograd.grad(loss, (x, weight))

        # A plan with too many nested quotients never comes back from sympy.
        faulthandler.dump_traceback_later(120, exit=True)
        self.addCleanup(faulthandler.cancel_dump_traceback_later)
        # Meta tensors get the plan of a GPU.
        for device in (self.device, "meta"):
            example = [x.to(device) for x in self.layer()]
            traced = make_fx(gradients, tracing_mode="symbolic")(*example)
            # The CPU keeps all classes, then some, and then none.
            for sizes in ((9, 5, 700), (200, 16, 9000), (4000, 16, 4000)):
                with self.subTest(device=device, sizes=sizes):
                    layer = [x.to(device) for x in self.layer(*sizes)]
                    assert_close(traced(*layer), gradients(*layer))

    def test_forward_alone_keeps_nothing(self):
        x, weight, target = self.layer(*self.sizes, torch.bfloat16)
        with torch.no_grad():
            aten_ops.linear_token_log_probs(x, weight, target)
            peak = self.peak(lambda: aten_ops.linear_token_log_probs(x, weight, target))
        self.assertLess(peak, 64 << 20)

    def test_autocast_casts_as_linear_does(self):
        x, weight, target = self.layer()
        bias, weights = self.random(300), self.random(300).abs()
        with torch.autocast(self.device, torch.bfloat16):
            loss = aten_ops.linear_cross_entropy(
                x, weight, target, linear_bias=bias, weight=weights
            )
        logits = functional.linear(*(each.bfloat16().float() for each in (x, weight, bias)))
        assert_close(loss, functional.cross_entropy(logits, target, weights))
        self.assertEqual(torch.autograd.grad(loss, weight)[0].dtype, torch.float32)

    def test_matmul_precision_does_not_reach_it(self):
        x, weight, target = self.layer(256, 256)

        def results():
            loss = aten_ops.linear_cross_entropy(x, weight, target)
            first = torch.autograd.grad(loss, (x, weight), create_graph=True)
            return loss, first, torch.autograd.grad(first[0].square().sum(), weight)

        expected = results()
        self.addCleanup(torch.set_float32_matmul_precision, "highest")
        torch.set_float32_matmul_precision("medium")
        assert_close(results(), expected, rtol=0, atol=0)

    def test_lists_and_arrays(self):
        x, weight, target = self.layer()
        expected = aten_ops.linear_cross_entropy(
            x, weight, target, weight=weight[:, 0].detach().abs()
        )
        for form in (list, np.array):
            weights = form(weight[:, 0].abs().tolist())
            actual = aten_ops.linear_cross_entropy(
                x, weight, form(target.tolist()), weight=weights, workspace=np.int64(2**30)
            )
            assert_close(actual, expected)

    def test_vmap_over_no_members(self):
        x, weight, target = self.layer()
        results = torch.func.vmap(aten_ops.linear_token_log_probs, (None, 0, None))
        self.assertEqual(results(x, weight.expand(0, -1, -1), target)[0].shape, (0, 6))


class OnCuda(NeedsCuda, OnCpu):
    sizes = (8192, 896, 151936)
    # The allocator rounds each large block up.
    allowance = 4 << 20

    def peak(self, call):
        # Autograd's thread for the GPU may still hold the gradients of the call before.
        time.sleep(0.2)
        before = torch.cuda.memory_allocated()
        torch.cuda.reset_peak_memory_stats()
        call()
        return torch.cuda.max_memory_allocated() - before
