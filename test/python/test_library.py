"""libaten_ops.so as Python sees it through torch.ops."""

import subprocess
import unittest
from pathlib import Path

import aten_ops
import torch

LIBRARY = Path(aten_ops.__file__).parent / "lib" / "libaten_ops.so"
ops = torch.ops.aten_ops

CHAIN = (
    "(Tensor emissions, Tensor transitions, Tensor? start=None, Tensor? end=None,"
    " Tensor? lengths=None)"
)
SCHEMAS = [
    "softmax(Tensor self, int? dim, ScalarType? dtype=None) -> Tensor",
    "log_softmax(Tensor self, int? dim, ScalarType? dtype=None) -> Tensor",
    "logsumexp(Tensor self, int[1]? dim, bool keepdim=False) -> Tensor",
    "multi_margin_loss(Tensor self, Tensor target, int p=1, float margin=1., Tensor? weight=None,"
    ' str reduction="mean") -> Tensor',
    "linear_combination(Tensor input, Tensor coefficients) -> Tensor",
    "log_matmul(Tensor a, Tensor b) -> Tensor",
    "max_matmul(Tensor a, Tensor b) -> (Tensor values, Tensor indices)",
    "matrix_exp(Tensor self) -> Tensor",
    f"chain_log_partition{CHAIN} -> Tensor",
    f"chain_marginals{CHAIN} -> Tensor",
    f"chain_viterbi{CHAIN} -> (Tensor scores, Tensor paths)",
]


class Library(unittest.TestCase):
    def test_schemas_are_the_published_ones(self):
        for schema in SCHEMAS:
            op = getattr(ops, schema.partition("(")[0])
            self.assertEqual(str(op.default._schema), f"aten_ops::{schema}")

    def test_autocast_promotes_linear_combination_to_the_wider(self):
        with torch.autocast("cpu"):
            result = ops.linear_combination(torch.ones(2).bfloat16(), torch.full((1, 2), 1.001))
        self.assertAlmostEqual(result.item(), 2.002, places=6)

    def test_autocast_keeps_real_coefficients_of_complex_input_real(self):
        x = torch.tensor([1j, torch.inf])
        with torch.autocast("cpu"):
            result = ops.linear_combination(x.unsqueeze(0), torch.full((1, 1), 2.0).bfloat16())
        self.assertEqual(result.tolist(), [[2j, torch.inf]])

    def test_only_the_public_api_is_exported(self):
        command = ["nm", "--dynamic", "--defined-only", "--demangle", LIBRARY]
        lines = subprocess.check_output(command, text=True).splitlines()
        names = {line.split(maxsplit=2)[2].partition("(")[0].partition("[")[0] for line in lines}
        public = [schema.partition("(")[0] for schema in SCHEMAS]
        public += ["built_with_cuda", "enable_overrides", "disable_overrides"]
        public += ["overrides_enabled", "override_counts"]
        self.assertEqual(names, {f"aten_ops::{name}" for name in public})
