"""Stock operators with the overrides on, against themselves with the overrides off."""

import importlib.util
import itertools
import os
import subprocess
import sys
import unittest

import aten_ops
import torch
from overridden import OverridesCase
from support import NeedsCuda
from tables import OP_INFOS
from torch.nn import functional

aten = torch.ops.aten


class OnCpu(OverridesCase):
    def op_infos(self):
        if not importlib.util.find_spec("expecttest"):
            self.skipTest("PyTorch's OpInfos need expecttest")
        from torch.testing._internal.common_methods_invocations import op_db

        infos = [info for info in op_db if info.name in OP_INFOS]
        self.assertEqual({info.name for info in infos}, set(OP_INFOS))
        return infos

    def test_pytorchs_samples_and_reference_inputs(self):
        def run(info, sample):
            result = info(sample.input, *sample.args, **sample.kwargs)
            if not result.requires_grad:
                return result
            grad = torch.arange(result.numel(), device=self.device).cos().view(result.shape)
            return result, torch.autograd.grad(result, sample.input, grad.to(result.dtype))

        for info in self.op_infos():
            reached = set()
            for dtype in sorted(info.supported_dtypes(self.device), key=str):
                if info.name == "matrix_exp" and dtype.itemsize == 2:
                    continue  # stock's are wrong
                requires_grad = dtype in info.supported_backward_dtypes(self.device)
                # The reference inputs begin with the samples.
                for sample in info.reference_inputs(self.device, dtype, requires_grad):
                    for each in (sample, sample.noncontiguous()):
                        if info.name.endswith("margin_loss") and each.input.numel() == 0:
                            continue  # stock returns uninitialised memory
                        with self.subTest(info.name, dtype=dtype, sample=each.summary()):
                            reached |= self.assert_as_stock(lambda i=info, s=each: run(i, s), dtype)
            self.assertLessEqual(OP_INFOS[info.name], reached, info.name)

    def test_pytorchs_error_inputs(self):
        errors = [
            (i, e)
            for i in self.op_infos()
            if i.error_inputs_func
            for e in i.error_inputs(self.device)
        ]
        if not errors and "ATEN_OPS_FAMILY" in os.environ:
            self.skipTest("PyTorch has none for this family")
        self.assertTrue(errors)
        for info, error in errors:
            sample = error.sample_input
            with aten_ops.overrides(), self.assertRaisesRegex(error.error_type, error.error_regex):
                info(sample.input, *sample.args, **sample.kwargs)

    def test_results_have_stocks_strides(self):
        base = self.random(2, 3, 4, 5)
        channels_last = base.contiguous(memory_format=torch.channels_last)
        layouts = [
            base.permute(3, 1, 0, 2),
            channels_last,
            base[:, :1].expand_as(base),
            base[:1, :, :1],
        ]
        for x, dim in itertools.product(layouts, [0, 1, -1]):
            for name, call in {
                "_softmax": lambda x=x, dim=dim: x.softmax(dim),
                "_log_softmax_backward_data": lambda x=x, dim=dim: aten._log_softmax_backward_data(
                    x, x, dim, x.dtype
                ),
                "logsumexp": lambda x=x, dim=dim: (x.logsumexp(dim), x.logsumexp([dim, 2], True)),
            }.items():
                with self.subTest(name, strides=x.stride(), dim=dim):
                    self.assertEqual(self.assert_as_stock(call), {name})

    def test_other_calls_go_to_stock(self):
        x, target = self.random(2, 3), self.tensor([0, 1])
        calls = [
            lambda: x.softmax(2),
            lambda: x.long().softmax(1),
            lambda: x[:0].softmax(1),
            lambda: aten._softmax(x, 1, True),
            lambda: torch.softmax(x, 1, out=torch.empty_like(x)),
            lambda: x.view(2, 3, *[1] * 30).softmax(1),
            lambda: x.to(torch.complex64).logsumexp(1),
            lambda: x.logsumexp([]),
            lambda: x.logsumexp([1, -1]),
            lambda: x.logsumexp(5),
            lambda: x[:0].logsumexp(0),
            lambda: aten._softmax_backward_data(x.double(), x, 1, x.dtype),
            lambda: functional.multi_margin_loss(x, target.int()),
            lambda: functional.multi_margin_loss(x, target, weight=x[0].double()),
            lambda: aten.multi_margin_loss(x, target, 3),
            lambda: x.matrix_exp(),
            lambda: x[:, :2].long().matrix_exp(),
            lambda: x[:1, :1].matrix_exp(),
            lambda: torch._compute_linear_combination(x[:, :0], x.T),
        ]
        if self.device == "cpu":
            calls.append(lambda: functional.multi_margin_loss(x.half(), target))
        for call in calls:
            with self.subTest(line=call.__code__.co_firstlineno):
                self.assertEqual(self.assert_as_stock(call), set())


class OnCuda(NeedsCuda, OnCpu):
    pass


class Switch(unittest.TestCase):
    def in_new_process(self, script, errors="", **variables):
        command = [sys.executable, "-c", script]
        result = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertRegex(result.stderr, rf"\A{errors}\Z")
        return result.stdout.split()

    def test_block_ends_on_an_exception(self):
        with self.assertRaises(KeyError), aten_ops.overrides():
            self.assertTrue(aten_ops.overrides_enabled())
            raise KeyError
        self.assertFalse(aten_ops.overrides_enabled())

    def test_import_leaves_the_dispatcher_alone_unless_the_environment_asks(self):
        script = """if True:
            import torch
            before = torch._C._dispatch_dump("aten::_softmax")
            import aten_ops
            torch.ones(2).softmax(0)
            print(before == torch._C._dispatch_dump("aten::_softmax"))
            print(aten_ops.override_counts()["_softmax"])"""
        self.assertEqual(self.in_new_process(script), ["True", "0"])
        self.assertEqual(self.in_new_process(script, ATEN_OPS_OVERRIDE="1"), ["False", "1"])

    def test_report_counts_our_calls_and_stocks(self):
        script = """if True:
            import aten_ops, torch
            for x in (torch.ones(2), torch.ones(3), torch.ones(0)):
                x.softmax(0)
            torch.nn.functional.cross_entropy(torch.ones(1, 2), torch.tensor([0]))"""
        report = (
            r"aten_ops, calls in process \d+: 3 ran our kernels, 1 went to stock\n"
            r"  cross_entropy_loss: 1 ran our kernels, 0 went to stock\n"
            r"  _softmax: 2 ran our kernels, 1 went to stock\n"
        )
        self.in_new_process(script, report, ATEN_OPS_OVERRIDE="report")

    def test_another_value_is_named_and_turns_nothing_on(self):
        script = "import aten_ops; print(aten_ops.overrides_enabled())"
        warning = r".*expected ATEN_OPS_OVERRIDE to be 0, 1 or report, but got 'yes'.*\n"
        self.assertEqual(self.in_new_process(script, warning, ATEN_OPS_OVERRIDE="yes"), ["False"])
