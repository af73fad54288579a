"""Arguments as users bring them give the result of plain ones, or an error that names them."""

import unittest

import aten_ops
import numpy as np
import torch
from support import Case, NeedsCuda

INTEGERS = (np.int64, np.int32, np.uint8, np.array, torch.tensor)
INDICES = (list, tuple, np.array, lambda x: np.array(x, np.int32))


class OnCpu(Case):
    def assert_same(self, call, plain, forms):
        for form in forms:
            with self.subTest(line=call.__code__.co_firstlineno, form=form):
                given = form(plain.tolist() if torch.is_tensor(plain) else plain)
                torch.testing.assert_close(call(given), call(plain), rtol=0, atol=0)

    def test_scalars_of_numpy_and_torch(self):
        x, target, loss = self.random(2, 3), self.tensor([0, 2]), aten_ops.multi_margin_loss
        for function in (aten_ops.softmax, aten_ops.log_softmax, aten_ops.logsumexp):
            self.assert_same(lambda dim, f=function: f(x, dim), 1, INTEGERS)
        self.assert_same(lambda keep: aten_ops.logsumexp(x, 1, keep), True, (np.bool_, *INTEGERS))
        self.assert_same(lambda p: loss(x, target, p), 2, (float, np.float32, *INTEGERS))
        self.assert_same(lambda m: loss(x, target, 1, m), 0.5, (np.float32, np.array, torch.tensor))
        self.assert_same(lambda p: aten_ops.MultiMarginLoss(p)(x, target), 2, (float, *INTEGERS))
        self.assert_same(lambda n: aten_ops.CRF(n, device=self.device).marginals(x), 3, INTEGERS)

    def test_several_dims(self):
        x = self.random(2, 3, 4)
        forms = (*INDICES, torch.tensor, lambda dims: list(np.array(dims)))
        self.assert_same(lambda dims: aten_ops.logsumexp(x, dims), [0, 2], forms)

    def test_a_fraction_is_not_cut_down_to_an_integer(self):
        x, target = self.random(2, 3), self.tensor([0, 2])
        for value in (1.5, np.float32(1.5), torch.tensor(1.5)):
            for function in (aten_ops.softmax, aten_ops.log_softmax, aten_ops.logsumexp):
                self.assertRaisesRegex(RuntimeError, "'dim'", function, x, value)
            self.assertRaisesRegex(RuntimeError, "'dim'", aten_ops.logsumexp, x, [value])
            self.assertRaisesRegex(
                RuntimeError, "'p'", aten_ops.multi_margin_loss, x, target, value
            )

    def test_a_margin_that_wants_a_gradient_is_refused(self):
        margin = torch.tensor(0.5, requires_grad=True)
        with self.assertRaisesRegex(TypeError, "margin to be a constant"):
            aten_ops.multi_margin_loss(self.random(3), 0, margin=margin)

    def test_indices_as_lists_and_arrays(self):
        x, e, a = self.random(2, 3), self.random(2, 4, 3), self.random(3, 3)
        crf = aten_ops.CRF(3, device=self.device)
        tags, lengths = self.tensor([[0, 1, 2, 2], [2, 1, 0, 0]]), self.tensor([4, 2])
        self.assert_same(lambda t: aten_ops.multi_margin_loss(x, t), self.tensor([0, 2]), INDICES)
        self.assertEqual(aten_ops.multi_margin_loss(x[:0], [], reduction="sum"), 0)
        for f in (aten_ops.chain_log_partition, aten_ops.chain_marginals, aten_ops.chain_viterbi):
            self.assert_same(lambda n, f=f: f(e, a, lengths=n), lengths, INDICES)
        self.assert_same(lambda n: crf(e, tags, n), lengths, INDICES)
        self.assert_same(lambda t: crf(e, t), tags, (*INDICES, lambda t: self.tensor(t).int()))
        self.assertRaisesRegex(RuntimeError, "CRF: expected lengths", crf, e, tags, [4, 1.5])


class OnCuda(NeedsCuda, OnCpu):
    pass


def through_the_dispatcher(x):
    return torch.ops.aten_ops.softmax(x, 1)


class Tracing(unittest.TestCase):
    @unittest.skipUnless(hasattr(torch.jit, "trace"), "this torch has no TorchScript")
    def test_torchscript_takes_the_operators_and_traces_the_functions(self):
        x = torch.randn(2, 3)
        traced = torch.jit.trace(lambda y: aten_ops.softmax(y, 1), torch.randn(4, 5))
        for function in (torch.jit.script(through_the_dispatcher), traced):
            torch.testing.assert_close(function(x), x.softmax(1))

    def test_fx_traces_indices_and_dims_that_it_computes(self):
        def loss(x, target):
            return aten_ops.multi_margin_loss(aten_ops.softmax(x, x.dim() - 1), target)

        arguments = (torch.randn(2, 3), torch.tensor([0, 2]))
        self.assertEqual(torch.fx.symbolic_trace(loss)(*arguments), loss(*arguments))
