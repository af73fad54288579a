"""linear_combination under autocast and vmap, and as an override."""

import unittest

import aten_ops
import torch
from overridden import OverridesCase
from support import NeedsCuda
from torch import func
from torch.testing import assert_close


class OnCpu(OverridesCase):
    def test_vmap_of_linear_combination_in_other_dtypes(self):
        for dtype in (torch.bool, torch.int8, torch.bfloat16, torch.complex64):
            x, c = (
                torch.randint(3, s, device=self.device).to(dtype) for s in [(2, 99, 4), (2, 3, 99)]
            )
            loop = torch.stack(list(map(aten_ops.linear_combination, x, c)))
            assert_close(func.vmap(aten_ops.linear_combination)(x, c), loop, rtol=0, atol=0)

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

    def test_documented_differences_from_stock(self):
        combine, x = torch._compute_linear_combination, self.random(2, 3)
        ones = torch.ones(1, 4096, device=self.device, dtype=torch.bfloat16)
        with aten_ops.overrides():
            self.assertEqual(combine(ones.T, ones).item(), 4096)
            self.assertEqual(combine(self.tensor([1j]), self.tensor([[1j]])).item(), -1)
            for coefficients in (x.T.double(), x, x.T[:, :1], x.T[None]):
                self.assertRaisesRegex(RuntimeError, "coefficients", combine, x, coefficients)


class OnCuda(NeedsCuda, OnCpu):
    pass


class Autocast(unittest.TestCase):
    def test_autocast_promotes_linear_combination_to_the_wider(self):
        with torch.autocast("cpu"):
            result = aten_ops.linear_combination(
                torch.ones(2).bfloat16(), torch.full((1, 2), 1.001)
            )
        self.assertAlmostEqual(result.item(), 2.002, places=6)

    def test_autocast_keeps_real_coefficients_of_complex_input_real(self):
        x = torch.tensor([1j, torch.inf])
        with torch.autocast("cpu"):
            result = aten_ops.linear_combination(x.unsqueeze(0), torch.full((1, 1), 2.0).bfloat16())
        self.assertEqual(result.tolist(), [[2j, torch.inf]])
