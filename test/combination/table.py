"""See test/python/tables.py."""

import torch
from support import Growth, Row, as_complex

from benchmarks.workloads import combination as timed

ops = torch.ops.aten_ops


def combination(x, coefficients):
    return (coefficients.unsqueeze(-1) * x.reshape(len(x), -1)).sum(1).view(-1, *x.shape[1:])


def combinations(name, split):
    def finish(y):
        return torch.view_as_real(y) if y.is_complex() else y

    return {
        f"linear_combination of {name}": (
            lambda x: finish(ops.linear_combination(*split(x))),
            lambda x: finish(combination(*split(x))),
        )
    }


ROWS = [
    Row("linear_combination", "3×2×n 4×3", lambda x, c: (x, c), combination, (2, None), True),
    Row("linear_combination", "3 n×3", lambda x, c: (x, c), combination, (None, 0), True),
]

FUNCTIONS = {
    **combinations("reals", lambda x: (x, x[1].cos())),
    **combinations("complex numbers", lambda x: (as_complex(x), as_complex(x.cos()).T)),
    **combinations("complex by real", lambda x: (as_complex(x), x[1].cos())),
}

EXPANDED = {
    "linear_combination": lambda x, _: (x(4).T, x(4)[:4]),
}

GROWTH = {"linear_combination": Growth({"m": 5, "n": 5, "p": 2**19}, "np mn", "mnp")}

OUT_OF_MEMORY = {"linear_combination": ([(64, 2**18), (64, 64)], [])}

OP_INFOS = {}

WORKLOADS = [
    timed.linear_combination(2, 3, 9),
    timed.linear_combination(2, 3, 9, torch.complex64),
    timed.coefficients_gradient(2, 3, 9),
]
