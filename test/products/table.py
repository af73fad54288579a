"""See test/python/tables.py."""

import torch
from support import Growth, Row

from benchmarks.workloads import products as timed

ops = torch.ops.aten_ops


def product(reduce):
    def definition(a, b):
        columns = b if b.dim() > 1 else b.unsqueeze(1)
        out = reduce(torch.atleast_2d(a).unsqueeze(-1) + columns.unsqueeze(-3), -2)
        out = out if a.dim() > 1 else out.squeeze(-2)
        return out if b.dim() > 1 else out.squeeze(-1)

    return definition


def rows(name, reduce):
    return [
        Row(name, shapes, lambda a, b: (a, b), product(reduce), split)
        for shapes, split in [
            ("n×2×3 n×3×2", (0, 0)),
            ("n×1×2×3 2×3×2", (0, None)),
            ("3 2×3×n", (None, 2)),
            ("n×3 3", (0, None)),
        ]
    ]


def terms(a, b):
    return a.unsqueeze(-1) + b.unsqueeze(-3)


def products(name, split):
    """Both products, of operands that `split` makes of one tensor."""
    return {
        f"log_matmul of {name}": (
            lambda x: ops.log_matmul(*split(x)),
            lambda x: terms(*split(x)).logsumexp(-2),
        ),
        f"max_matmul of {name}": (
            lambda x: ops.max_matmul(*split(x))[0],
            lambda x: terms(*split(x)).max(-2)[0],
        ),
    }


ROWS = [
    *rows("log_matmul", torch.logsumexp),
    *rows("max_matmul", torch.amax),
]

FUNCTIONS = {
    **products("matrices", lambda x: (x, x.mT.flip(0) * 2)),
    **products("shared operands", lambda x: (x.unsqueeze(1), x.mT * 2)),
    **products("a constant", lambda x: (x, torch.eye(2, dtype=x.dtype, device=x.device))),
    "log_matmul of vectors": (
        lambda x: ops.log_matmul(x[0, :, 0], ops.log_matmul(x, x[1, 1]).T),
        lambda x: (x[0, :, 0] + (x + x[1, 1]).logsumexp(-1)).logsumexp(-1),
    ),
    "max_matmul of vectors": (
        lambda x: ops.max_matmul(x[0, :, 0], ops.max_matmul(x, x[1, 1])[0].T)[0],
        lambda x: (x[0, :, 0] + (x + x[1, 1]).amax(-1)).amax(-1),
    ),
}

EXPANDED = {
    "log_matmul": lambda x, _: (x(4, 4), x(4, 4)),
    "max_matmul": lambda x, _: (x(4, 4), x(4, 4)),
}

GROWTH = dict.fromkeys(EXPANDED, Growth({"b": 4, "m": 256, "k": 256, "n": 256}, "bmk bkn", "bmkn"))

OUT_OF_MEMORY = dict.fromkeys(EXPANDED, ([(2048, 2048)] * 2, []))

OP_INFOS = {}

WORKLOADS = [
    timed.log_matmul(2, 3, 4, 5),
    timed.log_matmul(2, 3, 4, 5, "sharp"),
    timed.log_matmul(2, 40, 40, 40, "banded"),
    timed.log_matmul_with_backward(2, 3, 4, 5),
    timed.log_matmul_tangent(2, 3, 4, 5),
    timed.max_matmul(2, 3, 4, 5),
]
