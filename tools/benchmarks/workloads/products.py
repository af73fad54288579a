"""The workloads of log_matmul and max_matmul."""

from collections.abc import Callable
from functools import partial
from typing import Literal

import torch
from torch import Tensor

from benchmarks.timing import Call
from benchmarks.trial import Trial, Workload, copy, expect, f32, label, ops, random
from benchmarks.workloads import Cases, faster, within

# N(0, 3²); N(0, 300²), of which almost no output is certified; N(0, 3²) in a band, else -inf.
Scores = Literal["dense", "sharp", "banded"]
Size = tuple[int, int, int, int]  # batch, m, k, n

CHECKED_ROWS = 16  # of each matrix: the exact reference needs memory for every term


def _operands(size: Size, scores: Scores, device: str) -> tuple[Tensor, Tensor]:
    def operand(rows: int, columns: int) -> Tensor:
        x = random((size[0], rows, columns), f32, device, scale=300 if scores == "sharp" else 3)
        if scores == "banded":
            band = torch.ones_like(x, dtype=torch.bool).triu(-rows // 16).tril(rows // 16)
            x.masked_fill_(~band, -torch.inf)
        return x

    return operand(*size[1:3]), operand(*size[2:4])


def _terms(a: Tensor, b: Tensor) -> Tensor:
    return a.unsqueeze(-1) + b.unsqueeze(-3)


def _some_rows(x: Tensor) -> Tensor:
    return x[:, :: -(-x.size(1) // CHECKED_ROWS)]


def _broadcast_product(a: Tensor, b: Tensor) -> Tensor:
    return _terms(a, b).logsumexp(-2)


def _shifted_product(a: Tensor, b: Tensor) -> Tensor:
    rows, columns = a.amax(-1, keepdim=True), b.amax(-2, keepdim=True)
    return ((a - rows).exp() @ (b - columns).exp()).log() + rows + columns


def _workload(name: str, size: Size, notes: list[str], prepare: Callable[[str], Trial]) -> Workload:
    case = [f"{size[0]} × {label(size[1:], f32)}", *(note for note in notes if note != "dense")]
    return Workload(name, ", ".join(case), prepare)


def log_matmul(batch: int, m: int, k: int, n: int, scores: Scores = "dense") -> Workload:
    size = (batch, m, k, n)

    def prepare(device: str) -> Trial:
        a, b = _operands(size, scores, device)

        def check(result: Tensor) -> None:
            expected = _broadcast_product(_some_rows(a).double(), b.double())
            expect(_some_rows(result), expected, 3e-5 + 2**-21 * expected.abs())

        if scores == "dense":
            bmm = ("bmm", partial(a.bmm, b))
            moved = dict([copy(device, a.nbytes + b.nbytes + batch * m * n * a.element_size())])
            return Trial(
                (a, b), ops.log_matmul, _broadcast_product, bmm, check, _shifted_product, moved
            )
        dense = ("dense", partial(ops.log_matmul, *_operands(size, "dense", device)))
        direct: dict[str, Call] = {"direct": partial(ops._log_matmul_direct, a, b)}
        return Trial((a, b), ops.log_matmul, None, dense, check, references=direct)

    return _workload("log_matmul", size, [scores], prepare)


def log_matmul_with_backward(
    batch: int, m: int, k: int, n: int, scores: Scores = "dense"
) -> Workload:
    size = (batch, m, k, n)

    def prepare(device: str) -> Trial:
        a, b = _operands(size, scores, device)
        grad = random((batch, m, n), f32, device)

        def both_gradients(a: Tensor, b: Tensor) -> Tensor:
            leaves = [x.detach().requires_grad_() for x in (a, b)]
            return torch.autograd.grad(ops.log_matmul(*leaves), leaves, grad)[0]

        def check(result: Tensor) -> None:
            weights = _terms(_some_rows(a).double(), b.double()).softmax(-2)
            terms = weights * _some_rows(grad).unsqueeze(-2)
            # Sharp scores are beyond the bound, as their sums round by up to 1e-4.
            bound = (1e-3 if scores == "sharp" else 1e-4) * terms.abs().sum(-1)
            expect(_some_rows(result), terms.sum(-1), bound + 1e-7 * grad.abs().max())

        forward = ("forward", partial(ops.log_matmul, a, b))
        return Trial((a, b), both_gradients, None, forward, check)

    return _workload("log_matmul", size, [scores, "with backward"], prepare)


def log_matmul_tangent(batch: int, m: int, k: int, n: int) -> Workload:
    size = (batch, m, k, n)

    def prepare(device: str) -> Trial:
        a, b = _operands(size, "dense", device)
        da, db = _operands(size, "dense", device)

        def tangent(a: Tensor, b: Tensor) -> Tensor:
            result: Tensor = torch.func.jvp(ops.log_matmul, (a, b), (da, db))[1]
            return result

        def check(result: Tensor) -> None:
            weights = _terms(_some_rows(a).double(), b.double()).softmax(-2)
            sizes = (weights * _terms(_some_rows(da).abs(), db.abs())).sum(-2)
            expected = (weights * _terms(_some_rows(da), db)).sum(-2)
            expect(_some_rows(result), expected, 1e-4 * sizes)

        return Trial((a, b), tangent, None, ("forward", partial(ops.log_matmul, a, b)), check)

    return _workload("log_matmul", size, ["forward mode"], prepare)


def max_matmul(batch: int, m: int, k: int, n: int) -> Workload:
    size = (batch, m, k, n)

    def prepare(device: str) -> Trial:
        a, b = _operands(size, "dense", device)

        def indices(a: Tensor, b: Tensor) -> Tensor:
            chosen: Tensor = ops.max_matmul(a, b)[1]
            return chosen

        def check(result: Tensor) -> None:
            expected = _terms(_some_rows(a), b).argmax(-2)
            expect(_some_rows(result), expected, torch.zeros_like(expected))

        bmm = ("bmm", partial(a.bmm, b))
        return Trial((a, b), indices, lambda a, b: _terms(a, b).max(-2), bmm, check)

    return _workload("max_matmul", size, [], prepare)


CASES: Cases = {
    "cuda": [
        (log_matmul(8, 1024, 1024, 1024), within(0.5, "bmm"), faster(3, "compiled")),
        (log_matmul(1, 4096, 4096, 4096), within(0.35, "bmm")),
        (log_matmul(1, 200000, 64, 64), within(1.3, "bmm")),
        (log_matmul(1, 64, 200000, 64), within(1.5, "bmm")),
        (log_matmul(32, 256, 256, 256), within(1.8, "bmm")),
        (log_matmul(1024, 64, 64, 64), within(1.6, "bmm")),
        (log_matmul(16384, 16, 16, 16), within(1, "bmm")),
        (log_matmul(2**18, 4, 4, 4), within(1.15, "copy")),
        (log_matmul(1, 64, 1024, 1024), within(2.5, "bmm")),
        (log_matmul(64, 1, 512, 512), within(1.3, "copy")),
        (log_matmul(1, 8, 2**20, 8),),
        (log_matmul(2**18, 3, 3, 3),),
        (log_matmul_with_backward(8, 1024, 1024, 1024), within(3.5, "forward")),
        (log_matmul_with_backward(1, 4096, 4096, 4096), within(3.5, "forward")),
        (log_matmul_with_backward(32, 256, 256, 256), within(3.5, "forward")),
        (log_matmul_with_backward(1024, 64, 64, 64), within(3.5, "forward")),
        (log_matmul_tangent(8, 1024, 1024, 1024), within(5, "forward")),
        (log_matmul(8, 1024, 1024, 1024, "sharp"), within(1.25, "direct")),
        (log_matmul(64, 1, 512, 512, "sharp"), within(2, "dense")),
        (log_matmul_with_backward(8, 1024, 1024, 1024, "sharp"), within(4, "forward")),
        (log_matmul_with_backward(64, 1, 512, 512, "sharp"), within(4, "forward")),
        (log_matmul(8, 1024, 1024, 1024, "banded"), within(1.5, "dense")),
        (log_matmul(1024, 64, 64, 64, "banded"), within(1.5, "dense")),
        (max_matmul(8, 1024, 1024, 1024), faster(5, "compiled")),
    ],
    "cpu": [
        (log_matmul(1, 512, 512, 512), within(1.5, "bmm"), faster(8, "stock")),
        (log_matmul(64, 64, 64, 64), faster(1.5, "shifted")),
        (log_matmul(1024, 16, 16, 16), faster(1.5, "shifted")),
        (log_matmul(65536, 4, 4, 4), faster(1.5, "shifted")),
        (log_matmul(1, 1, 2**20, 1), faster(2, "stock")),
    ],
}
