"""libaten_ops.so as Python sees it through torch.ops."""

import os
import subprocess
import unittest

import torch

LIBRARY = os.environ["ATEN_OPS_LIBRARY"]
torch.ops.load_library(LIBRARY)
ops = torch.ops.aten_ops

SCHEMAS = [
    "softmax(Tensor self, int? dim, ScalarType? dtype=None) -> Tensor",
    "log_softmax(Tensor self, int? dim, ScalarType? dtype=None) -> Tensor",
    "logsumexp(Tensor self, int[1]? dim, bool keepdim=False) -> Tensor",
    "multi_margin_loss(Tensor self, Tensor target, int p=1, float margin=1., Tensor? weight=None,"
    ' str reduction="mean") -> Tensor',
    "linear_combination(Tensor input, Tensor coefficients) -> Tensor",
    "log_matmul(Tensor a, Tensor b) -> Tensor",
    "max_matmul(Tensor a, Tensor b) -> (Tensor values, Tensor indices)",
]


def samples(dtype=torch.float32):
    torch.manual_seed(0)
    x = torch.randn(4, 5, dtype=dtype)
    return [
        (ops.softmax, (x, 1)),
        (ops.log_softmax, (x, None)),
        (ops.logsumexp, (x, [0])),
        (ops.multi_margin_loss, (x, torch.tensor([0, 1, 2, 3]), 2, 1.0, x[0].clone(), "none")),
        (ops.linear_combination, (x, torch.randn(3, 4, dtype=dtype))),
        (ops.log_matmul, (torch.randn(2, 1, 3, 4, dtype=dtype), torch.stack([x] * 6))),
        (ops.max_matmul, (torch.randn(2, 3, 4, dtype=dtype), x)),
    ]


class Library(unittest.TestCase):
    def test_schemas_are_the_published_ones(self):
        for schema in SCHEMAS:
            op = getattr(ops, schema.partition("(")[0])
            self.assertEqual(str(op.default._schema), f"aten_ops::{schema}")

    def test_operators_trace_with_symbolic_sizes(self):
        for op, arguments in samples():
            with self.subTest(op=op):
                self.assertEqual(set(torch.library.opcheck(op, arguments).values()), {"SUCCESS"})

    def test_autocast_raises_16_bit_inputs(self):
        for op, arguments in samples(torch.bfloat16):
            expected = torch.bfloat16 if op is ops.linear_combination else torch.float32
            with self.subTest(op=op), torch.autocast("cpu"):
                result = op(*arguments)
                self.assertEqual((result[0] if op is ops.max_matmul else result).dtype, expected)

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
        names = {line.split(maxsplit=2)[2].partition("(")[0] for line in lines}
        public = [schema.partition("(")[0] for schema in SCHEMAS] + ["built_with_cuda"]
        self.assertEqual(names, {f"aten_ops::{name}" for name in public})
