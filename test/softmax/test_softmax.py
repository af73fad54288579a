"""Derivatives and overrides of the softmax family."""

import math
from functools import partial

import aten_ops
import torch
from overridden import OverridesCase
from support import NeedsCuda
from torch.testing import assert_close

ops = torch.ops.aten_ops


class OnCpu(OverridesCase):
    def test_derivatives_follow_a_change_of_dtype(self):
        for name in ("softmax", "log_softmax"):
            for source, dtype in [
                (torch.float32, torch.float64),
                (torch.float64, torch.float32),
                (torch.bfloat16, torch.float32),
            ]:
                x, v = (self.random(2, 3, 2, dtype=source) for _ in range(2))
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

    def test_confident_prediction_keeps_its_loss_and_gradient(self):
        small = math.exp(-20)
        x = self.tensor([20.0, 0]).requires_grad_()
        expect = partial(assert_close, rtol=2e-5, atol=0)
        expect(ops.logsumexp(x.detach() - 20, 0), self.tensor(small))
        for softmax, log_softmax in [
            (ops.softmax, ops.log_softmax),
            (torch.softmax, torch.log_softmax),
        ]:
            with aten_ops.overrides():
                self.assertAlmostEqual(
                    softmax(self.tensor([0.0, -90]), 0)[1].item() * 1e40, 8.194, 3
                )
                expect(log_softmax(x, 0)[0], self.tensor(-small))
                for op in (softmax, log_softmax):
                    expect(torch.autograd.grad(op(x, 0)[0], x)[0], self.tensor([small, -small]))
        for op in (ops.softmax, ops.log_softmax):
            _, tangent = torch.func.jvp(partial(op, dim=0), (x,), (self.tensor([1.0, 0]),))
            expect(tangent[0], self.tensor(small))

    def test_half_to_float_is_as_stock(self):
        def call():
            y = x.softmax(1, torch.float32)
            return y, torch.autograd.grad(y.square().sum(), x)

        x = self.random(3, 50, dtype=torch.float16).requires_grad_()
        reached = self.assert_as_stock(call, torch.float16)
        self.assertEqual(reached, {"_softmax", "_softmax_backward_data"})

    def test_documented_differences_from_stock(self):
        with aten_ops.overrides():
            row, zeros = self.random(2**24) * 3, self.random(70000, dtype=torch.float16) * 0
            exact = (row.double() - row.double().exp().sum().log()).exp()
            assert_close(row.softmax(0).double(), exact, rtol=2e-5, atol=0)
            self.assertAlmostEqual(zeros.log_softmax(0)[0].item(), -11.16, delta=0.01)
            self.assertAlmostEqual(zeros.logsumexp(0).item(), 11.16, delta=0.01)


class OnCuda(NeedsCuda, OnCpu):
    pass
