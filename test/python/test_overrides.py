"""Stock operators with the overrides on, against themselves with the overrides off."""

import importlib.util
import itertools
import math
import os
import subprocess
import sys
import unittest

import aten_ops
import torch
from support import NeedsCuda
from torch.nn import functional
from torch.testing import assert_close

aten = torch.ops.aten

# PyTorch's descriptions of its own operators, and the overrides that each must reach.
OP_INFOS = {
    "softmax": {"_softmax", "_softmax_backward_data"},
    "log_softmax": {"_log_softmax", "_log_softmax_backward_data"},
    "_softmax_backward_data": {"_softmax_backward_data"},
    "logsumexp": {"logsumexp"},
    "nn.functional.multi_margin_loss": {"multi_margin_loss", "multi_margin_loss_backward"},
    "nn.functional.cross_entropy": {"_log_softmax", "_log_softmax_backward_data"},
    "matrix_exp": {"linalg_matrix_exp"},
    "nn.functional.softmin": {"_softmax"},
}
TOLERANCES = {torch.float16: 2e-2, torch.bfloat16: 2e-1, torch.float32: 1e-4, torch.complex64: 1e-4}


def outcome(call):
    try:
        return call()
    except Exception as error:
        return error


def overridden_in(call):
    """The outcome with the overrides on, and the names of those that ran."""
    before = aten_ops.override_counts()
    with aten_ops.overrides():
        result = outcome(call)
    return result, {name for name, n in aten_ops.override_counts().items() if n > before[name]}


class OnCpu(unittest.TestCase):
    device = "cpu"

    def setUp(self):
        torch.manual_seed(0)

    def random(self, *shape, dtype=torch.float32):
        return torch.randn(shape, device=self.device).to(dtype)

    def tensor(self, values, **options):
        return torch.tensor(values, device=self.device, **options)

    def assert_as_stock(self, call, dtype=torch.float32):
        stock = outcome(call)
        ours, reached = overridden_in(call)
        if isinstance(stock, Exception) or isinstance(ours, Exception):
            self.assertEqual(repr(ours), repr(stock))
        else:
            tolerance = TOLERANCES.get(dtype, 1e-4 if not dtype.is_floating_point else 1e-9)
            assert_close(
                ours, stock, rtol=tolerance, atol=tolerance, equal_nan=True, check_stride=True
            )
        return reached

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

    def test_half_to_float_is_as_stock(self):
        def call():
            y = x.softmax(1, torch.float32)
            return y, torch.autograd.grad(y.square().sum(), x)

        x = self.random(3, 50, dtype=torch.float16).requires_grad_()
        reached = self.assert_as_stock(call, torch.float16)
        self.assertEqual(reached, {"_softmax", "_softmax_backward_data"})

    def test_linear_combination_is_as_stock(self):
        for dtype in (torch.float32, torch.float64, torch.int32, torch.bool, torch.complex64):
            x, c = (
                self.random(4, 3, 5).mul(3).to(dtype).transpose(0, 1),
                self.random(2, 3).mul(3).to(dtype.to_real()),
            )
            reached = self.assert_as_stock(
                lambda x=x, c=c: torch._compute_linear_combination(x, c), dtype
            )
            self.assertEqual(reached, {"_compute_linear_combination"})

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

    def test_each_documented_difference(self):
        loss, combine = functional.multi_margin_loss, torch._compute_linear_combination
        x, none, zero = self.random(2, 3), self.tensor([], dtype=torch.long), self.tensor([0])
        ones = torch.ones(1, 4096, device=self.device, dtype=torch.bfloat16)
        with aten_ops.overrides():
            row, zeros = self.random(2**24) * 3, self.random(70000, dtype=torch.float16) * 0
            exact = (row.double() - row.double().exp().sum().log()).exp()
            assert_close(row.softmax(0).double(), exact, rtol=2e-5, atol=0)
            self.assertAlmostEqual(zeros.log_softmax(0)[0].item(), -11.16, delta=0.01)
            self.assertAlmostEqual(zeros.logsumexp(0).item(), 11.16, delta=0.01)

            self.assertEqual(loss(x[:0], none, reduction="sum").item(), 0)
            self.assertTrue(loss(x[:0], none).isnan())
            self.assertTrue(loss(self.tensor([0, math.nan, 0.5]), zero).isnan())
            self.assertEqual(loss(self.tensor([1e20, 1e20]), zero).item(), 0.5)
            wide = torch.zeros(2**24, device=self.device)
            self.assertAlmostEqual(loss(wide, zero, margin=0.1).item(), 0.1, delta=1e-6)
            near = self.tensor([-1e-20, -4], requires_grad=True)
            self.assertEqual(torch.autograd.grad(loss(near, zero, margin=4), near)[0][1], 0.5)
            with self.assertRaisesRegex(RuntimeError, "grad to have shape"):
                aten.multi_margin_loss_backward(x[0, :0], x[:1], zero, 1, 1)

            identities = torch.eye(2, device=self.device).expand(3, 2, 2)
            assert_close((identities.half() * 0).matrix_exp(), identities.half())
            for rows, expected in [
                ([[0, -0.5], [0.5, 0]], [math.cos(0.5)] * 2),
                ([[1, 1e8], [0, -1]], [math.e, 1 / math.e]),
                ([[-1e8, 0], [0, 1]], [0, math.e]),
            ]:
                diagonal = self.tensor(rows).matrix_exp().diagonal()
                assert_close(diagonal, self.tensor(expected), rtol=1e-6, atol=0)
            self.assertEqual(
                self.tensor([[200.0, 0], [0, 1]]).matrix_exp()[0].tolist(), [math.inf, 0]
            )
            permuted = self.random(2, 3, 2, 2).transpose(0, 1)
            assert_close(permuted.matrix_exp(), permuted.contiguous().matrix_exp())

            self.assertEqual(combine(ones.T, ones).item(), 4096)
            self.assertEqual(combine(self.tensor([1j]), self.tensor([[1j]])).item(), -1)
            for coefficients in (x.T.double(), x, x.T[:, :1], x.T[None]):
                self.assertRaisesRegex(RuntimeError, "coefficients", combine, x, coefficients)


class OnCuda(NeedsCuda, OnCpu):
    pass


class Switch(unittest.TestCase):
    def in_new_process(self, script, **variables):
        command = [sys.executable, "-c", script]
        result = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
        self.assertEqual((result.returncode, result.stderr), (0, ""))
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
