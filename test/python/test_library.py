"""libaten_ops.so as Python sees it through torch.ops."""

import unittest

import aten_ops  # noqa: F401
import torch

ops = torch.ops.aten_ops


class Library(unittest.TestCase):
    def test_autocast_promotes_linear_combination_to_the_wider(self):
        with torch.autocast("cpu"):
            result = ops.linear_combination(torch.ones(2).bfloat16(), torch.full((1, 2), 1.001))
        self.assertAlmostEqual(result.item(), 2.002, places=6)

    def test_autocast_keeps_real_coefficients_of_complex_input_real(self):
        x = torch.tensor([1j, torch.inf])
        with torch.autocast("cpu"):
            result = ops.linear_combination(x.unsqueeze(0), torch.full((1, 1), 2.0).bfloat16())
        self.assertEqual(result.tolist(), [[2j, torch.inf]])
