"""See test/python/tables.py."""

import torch
from support import Growth, Row, as_complex

from benchmarks.workloads import exp as timed

ops = torch.ops.aten_ops


ROWS = [
    Row("matrix_exp", "n×3×3", lambda x: (x,), torch.matrix_exp, (0,)),
]

FUNCTIONS = {
    "matrix_exp": (
        lambda x: ops.matrix_exp(x.view(3, 2, 2)),
        lambda x: x.view(3, 2, 2).matrix_exp(),
    ),
    "matrix_exp of complex numbers": (
        lambda x: torch.view_as_real(ops.matrix_exp(as_complex(x[:, 1:]))),
        lambda x: torch.view_as_real(as_complex(x[:, 1:]).matrix_exp()),
    ),
}

EXPANDED = {
    "matrix_exp": lambda x, _: (x(4, 4),),
}

GROWTH = {
    "matrix_exp": Growth({"b": 256, "n": 16}, "bnn", "bnnn", lambda x: [x / x.shape[1] ** 0.5])
}

OUT_OF_MEMORY = {"matrix_exp": ([(64, 256, 256)], [])}

OP_INFOS = {
    "matrix_exp": {"linalg_matrix_exp"},
}

WORKLOADS = [
    timed.matrix_exp(2, 3),
    timed.matrix_exp(2, 3, backward=True),
]
