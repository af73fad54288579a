"""PyTorch's own derivative checks, on each device."""

import os
import unittest

import torch

torch.ops.load_library(os.environ["ATEN_OPS_LIBRARY"])
ops = torch.ops.aten_ops
torch._C._functorch._set_vmap_fallback_warning_enabled(False)  # that it loops over the batch

# Ours, and the same in stock operators.
FUNCTIONS = {
    "softmax": (lambda x: ops.softmax(x, 1), lambda x: x.softmax(1)),
    "softmax of all": (lambda x: ops.softmax(x, None), lambda x: x.flatten().softmax(0).view_as(x)),
    "log_softmax": (lambda x: ops.log_softmax(x, -1), lambda x: x.log_softmax(-1)),
    "logsumexp": (lambda x: ops.logsumexp(x, 1, True), lambda x: x.logsumexp(1, True)),
    "logsumexp of two": (lambda x: ops.logsumexp(x, [2, 0]), lambda x: x.logsumexp([2, 0])),
    "logsumexp of all": (lambda x: ops.logsumexp(x, None), lambda x: x.logsumexp([0, 1, 2])),
}


class OnCpu(unittest.TestCase):
    device = "cpu"

    def setUp(self):
        torch.manual_seed(0)
        self.x = torch.randn(2, 3, 2, dtype=torch.float64, device=self.device, requires_grad=True)

    def test_gradcheck_in_both_modes_to_second_order(self):
        for name, (ours, _) in FUNCTIONS.items():
            with self.subTest(name):
                self.assertTrue(torch.autograd.gradcheck(ours, self.x, check_forward_ad=True))
                self.assertTrue(torch.autograd.gradgradcheck(ours, self.x, check_fwd_over_rev=True))

    def test_function_transforms_agree_with_stock(self):
        func = torch.func
        transforms = [func.grad, func.hessian, lambda f: func.jacrev(func.jacfwd(func.grad(f)))]
        for name, pair in FUNCTIONS.items():
            for transform in transforms:
                with self.subTest(name):
                    ours, stock = (transform(lambda x, f=f: f(x).sin().sum())(self.x) for f in pair)
                    torch.testing.assert_close(ours, stock)

    def test_backward_traces_with_symbolic_sizes(self):
        x = self.x.detach().bfloat16().requires_grad_()
        for op, arguments in [
            (ops.softmax, (x, 1, torch.float32)),
            (ops.log_softmax, (self.x, None)),
            (ops.logsumexp, (self.x, [0, 2])),
        ]:
            with self.subTest(op=op):
                self.assertEqual(set(torch.library.opcheck(op, arguments).values()), {"SUCCESS"})

    def test_derivatives_follow_a_change_of_dtype(self):
        for name in ("softmax", "log_softmax"):
            for source, dtype in [
                (torch.float32, torch.float64),
                (torch.float64, torch.float32),
                (torch.bfloat16, torch.float32),
            ]:
                x, v = self.x.detach().to(source), torch.randn_like(self.x).to(source)
                results = []
                for op in (getattr(ops, name), getattr(torch, name)):

                    def f(x, op=op, dtype=dtype):
                        return op(x, 1, dtype)

                    gradient = torch.func.grad(lambda x, f=f: f(x).sin().sum())
                    results.append(
                        [torch.func.jvp(f, (x,), (v,)), torch.func.jvp(gradient, (x,), (v,))]
                    )
                with self.subTest(name, source=source):
                    tolerance = 2e-2 if source == torch.bfloat16 else 1e-5
                    torch.testing.assert_close(*results, atol=tolerance, rtol=tolerance)

    def test_impossible_row_has_zero_derivatives_of_each_order(self):
        x = torch.full((3,), -torch.inf, device=self.device, requires_grad=True)
        (first,) = torch.autograd.grad(ops.logsumexp(x, 0), x, create_graph=True)
        (second,) = torch.autograd.grad(first[0], x)
        _, tangent = torch.func.jvp(lambda x: ops.logsumexp(x, 0), (x,), (torch.ones_like(x),))
        self.assertEqual([*first.tolist(), *second.tolist(), tangent.item()], [0] * 7)

    def test_autocast_widens_and_the_gradient_comes_back_narrow(self):
        x = self.x.detach().bfloat16().requires_grad_()
        for name, (ours, stock) in FUNCTIONS.items():
            with torch.autocast(self.device, dtype=torch.bfloat16):
                y = ours(x)
            with self.subTest(name):
                torch.testing.assert_close(y, stock(x.float()))
                gradients = [torch.autograd.grad(z.sin().sum(), x) for z in (y, stock(x.float()))]
                torch.testing.assert_close(*gradients)


class OnCuda(OnCpu):
    device = "cuda"

    def setUp(self):
        if os.environ.get("ATEN_OPS_REQUIRE_CUDA") != "1":
            try:
                ops.softmax(torch.zeros(1, device="cuda"), 0)
            except (AssertionError, RuntimeError):
                self.skipTest("there is no GPU, or this build has no CUDA kernels")
        super().setUp()
