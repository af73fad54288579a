"""linear_combination under autocast and vmap, and as an override."""

import unittest

import aten_ops
import torch
from overridden import OverridesCase
from support import NeedsCuda, peak_bytes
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

    def assert_vmap_equals_a_loop(self, x, c):
        loop = torch.stack(list(map(aten_ops.linear_combination, x, c)))
        nested = func.vmap(func.vmap(aten_ops.linear_combination))(x[None], c[None])[0]
        for batched in (func.vmap(aten_ops.linear_combination)(x, c), nested):
            assert_close(batched, loop, rtol=0, atol=0)

    def test_vmap_of_integers_wraps_as_they_do(self):
        for dtype in (torch.uint8, torch.int8, torch.int16, torch.int32, torch.uint32, torch.int64):
            with self.subTest(dtype):
                x, c = (
                    torch.randint(-(2**63), 2**63 - 1, shape, device=self.device).to(dtype)
                    for shape in [(2, 99, 4), (2, 3, 99)]
                )
                self.assert_vmap_equals_a_loop(x, c)

    def test_vmap_of_integers_is_exact_for_sums_too_long_for_float64(self):
        x = torch.full((2, 2**21 + 2**10 + 1), -1, device=self.device, dtype=torch.int32)
        self.assert_vmap_equals_a_loop(x, x.unsqueeze(1))

    def test_vmap_keeps_a_complex_infinity(self):
        x = self.tensor([[[torch.inf + 2j], [1j]], [[3], [-torch.inf]]])
        self.assert_vmap_equals_a_loop(x, self.tensor([[[2.0, 1]], [[1, 3]]]))
        self.assert_vmap_equals_a_loop(x, self.tensor([[[2 + 1j, 1]], [[1, 3 - 1j]]]))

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


class Memory(unittest.TestCase):
    def test_vmap_of_integers_does_not_hold_every_term(self):
        x, c = (
            torch.ones(2, 256, 512, dtype=torch.int32),
            torch.ones(2, 256, 256, dtype=torch.int32),
        )
        peak = peak_bytes(lambda: func.vmap(aten_ops.linear_combination)(x, c))
        self.assertLess(peak, 20 * x.nbytes)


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
