"""The margin loss's module and overrides."""

import math
import unittest

import aten_ops
import torch
from overridden import OverridesCase
from support import NeedsCuda
from torch.nn import functional


class OnCpu(OverridesCase):
    def test_documented_differences_from_stock(self):
        loss = functional.multi_margin_loss
        x, none, zero = self.random(2, 3), self.tensor([], dtype=torch.long), self.tensor([0])
        with aten_ops.overrides():
            self.assertEqual(loss(x[:0], none, reduction="sum").item(), 0)
            self.assertTrue(loss(x[:0], none).isnan())
            self.assertTrue(loss(self.tensor([0, math.nan, 0.5]), zero).isnan())
            for scores in ([math.inf, math.inf, 0], [-math.inf, -math.inf, 0]):
                self.assertTrue(loss(self.tensor(scores), zero).isnan())
            self.assertEqual(loss(self.tensor([-math.inf, 0, 0]), zero).item(), math.inf)
            self.assertEqual(loss(self.tensor([math.inf, -math.inf, 0]), zero).item(), 0)
            self.assertEqual(loss(self.tensor([1e20, 1e20]), zero).item(), 0.5)
            wide = torch.zeros(2**24, device=self.device)
            self.assertAlmostEqual(loss(wide, zero, margin=0.1).item(), 0.1, delta=1e-6)
            near = self.tensor([-1e-20, -4], requires_grad=True)
            self.assertEqual(torch.autograd.grad(loss(near, zero, margin=4), near)[0][1], 0.5)
            with self.assertRaisesRegex(RuntimeError, "grad to have shape"):
                torch.ops.aten.multi_margin_loss_backward(x[0, :0], x[:1], zero, 1, 1)


class OnCuda(NeedsCuda, OnCpu):
    pass


class Module(unittest.TestCase):
    def test_loss_module_stands_in_for_stocks(self):
        x, target = torch.randn(4, 3).double(), torch.tensor([0, 1, 2, 0])
        stock = torch.nn.MultiMarginLoss(2, 0.5, torch.rand(3), reduction="sum").double()
        ours = aten_ops.MultiMarginLoss(2, 0.5, torch.ones(3), reduction="sum").double()
        ours.load_state_dict(stock.state_dict())
        torch.testing.assert_close(ours(x, target), stock(x, target))
        self.assertRaisesRegex(ValueError, "got 3", aten_ops.MultiMarginLoss, p=3)
        self.assertRaisesRegex(ValueError, "got 'max'", aten_ops.MultiMarginLoss, reduction="max")

    def test_loss_module_trains_a_weight_that_is_a_parameter(self):
        criterion = aten_ops.MultiMarginLoss(weight=torch.nn.Parameter(torch.ones(2)))
        criterion(torch.zeros(2), torch.tensor(1)).backward()
        self.assertEqual([p.grad.tolist() for p in criterion.parameters()], [[0, 0.5]])
