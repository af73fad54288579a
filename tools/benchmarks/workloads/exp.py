"""The workloads of matrix_exp."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from benchmarks import timing
from benchmarks.trial import Trial, Workload, copy, expect, f32, label, ops, random
from benchmarks.workloads import Case, Cases, faster, within

_CHECKED = 64  # matrices at the end of the batch


def _with_backward(function: Callable[[Tensor], Tensor], a: Tensor, grad: Tensor) -> Tensor:
    return torch.autograd.grad(function(a), a, grad)[0]


def matrix_exp(count: int, side: int, backward: bool = False) -> Workload:
    def prepare(device: str) -> Trial:
        a = random((count, side, side), f32, device, scale=2 / side**0.5)
        inputs = (a.requires_grad_(), torch.randn_like(a)) if backward else (a,)
        ours: Callable[..., Tensor] = ops.matrix_exp.default
        stock: Callable[..., Tensor] = torch.matrix_exp
        if backward:
            ours, stock = partial(_with_backward, ours), partial(_with_backward, stock)

        def check(result: Tensor) -> None:
            expected = stock(*(x[-_CHECKED:].double() for x in inputs))
            norms = torch.linalg.matrix_norm(expected, 1, keepdim=True)
            expect(result[-_CHECKED:], expected, (1e-4 if backward else 30 * 2**-23) * norms)

        # Stock waits for the GPU, so there is nothing for a compiler to gain.
        limit = copy(device, (5 if backward else 2) * a.nbytes)
        return Trial(inputs, ours, stock, limit, check, compiles=False)

    case = f"{label((count,), f32).split()[0]} of {label((side, side), f32)}"
    return Workload("matrix_exp", case + ", with backward" * backward, prepare, clock=timing.wall)


def _matrix_exp_on_gpu() -> list[Case]:
    factors = {(2**20, 3): 100, (2**20, 4): 100, (65536, 8): 15, (16384, 20): 6, (4096, 32): 6}
    factors |= {(1024, 64): 3, (1, 4): 15}
    return [
        (matrix_exp(*size, backward), faster(factor, "stock"))
        for size, factor in [*factors.items(), ((64, 256), 1.5), ((1, 1024), 1.5)]
        for backward in (False, True)
    ]


CASES: Cases = {
    "cuda": [
        *_matrix_exp_on_gpu(),
    ],
    "cpu": [
        (matrix_exp(65536, 4), faster(10, "stock")),
        (matrix_exp(1024, 20), faster(2, "stock")),
        (matrix_exp(1, 4), faster(15, "stock")),
        (matrix_exp(1, 256), within(1, "stock")),
    ],
}
