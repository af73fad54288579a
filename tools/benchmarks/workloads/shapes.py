"""Every overridden operator against stock, over many shapes, dtypes, layouts and directions."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import cycle, product

import torch
from torch import Tensor

from benchmarks import timing
from benchmarks.trial import Trial, Workload, bf16, c64, f16, f32, f64, label, overridden, random
from benchmarks.workloads import Cases, within

aten = torch.ops.aten
Inputs = Callable[[str], tuple[Tensor, ...]]


def _workload(group: str, case: str, call: Callable[..., Tensor], make: Inputs) -> Workload:
    def prepare(device: str) -> Trial:
        inputs = make(device)

        def check(result: Tensor) -> None:
            widest = (
                x.to(torch.promote_types(x.dtype, f64)) if x.dtype != torch.long else x
                for x in inputs
            )
            expected = call(*widest)
            bound = max(2 * torch.finfo(result.dtype).eps, 1e-4) * (expected.abs().max() + 1)
            if not (result - expected).abs().max() <= bound:
                raise ValueError("the result is outside its error bound")

        stock = ("stock", partial(call, *inputs))
        return Trial(inputs, call, None, stock, check, context=overridden)

    return Workload("shapes", case, prepare, sweep=group)


@dataclass(frozen=True)
class Rows:
    shape: tuple[int, ...]
    dim: int = -1
    layout: str = ""
    scale: float = 3

    def name(self, dtype: torch.dtype) -> str:
        notes = [f"dim {self.dim}" * (self.dim != -1), self.layout, "peaked" * (self.scale > 3)]
        return ", ".join([label(self.shape, dtype), *filter(None, notes)])

    def make(self, dtype: torch.dtype, device: str) -> Tensor:
        x = random(self.shape, dtype, device, self.scale)
        if self.layout == "channels-last":
            return x.contiguous(memory_format=torch.channels_last)
        if self.layout == "transposed":
            return x.mT.contiguous().mT
        return torch.cat([x, x], -1)[..., : self.shape[-1]] if self.layout == "sliced" else x


def _rows_on(device: str) -> list[Rows]:
    many = 2**16 if device == "cuda" else 2**12
    images = 16 if device == "cuda" else 1
    lengths = (2, 8, 10, 16, 33, 128, 197, 1000, 4096, 32000, 50257)
    return [
        *(Rows((min(many, many * 256 // length), length)) for length in lengths),
        *(Rows(shape) for shape in ((128, 10), (1024, 32), (256, 1000), (64, 2048), (1, 32000))),
        Rows((2 * images, 12, 197, 197)),
        Rows((many, 16), scale=30),
        Rows((many // 16, 1000), scale=30),
        Rows((64, 512, 2), 1),
        Rows((32, 100, 64), 1),
        Rows((many // 64, 1024), 0),
        Rows((images, 21, 128, 128), 1),
        Rows((images, 21, 128, 128), 1, "channels-last"),
        Rows((many // 64, 1024), layout="transposed"),
        Rows((many, 100), layout="sliced"),
    ]


def _forward(name: str, rows: Rows, dtype: torch.dtype) -> Workload:
    call = partial(getattr(torch, name), dim=rows.dim)
    return _workload(name, rows.name(dtype), call, lambda device: (rows.make(dtype, device),))


def _widening(name: str, rows: Rows) -> Workload:
    def call(x: Tensor) -> Tensor:
        result: Tensor = getattr(torch, name)(x, rows.dim, torch.promote_types(x.dtype, f32))
        return result

    return _workload(
        name, f"{rows.name(f16)}, to f32", call, lambda device: (rows.make(f16, device),)
    )


def _backward(name: str, rows: Rows, dtype: torch.dtype, *, expanded: bool = False) -> Workload:
    def make(device: str) -> tuple[Tensor, ...]:
        y = getattr(torch, name)(rows.make(dtype, device), rows.dim)
        grad = replace(rows, scale=1).make(dtype, device)
        return (grad.new_ones(()).expand_as(y) if expanded else grad), y

    def call(grad: Tensor, y: Tensor) -> Tensor:
        result: Tensor = getattr(torch, f"_{name}_backward_data")(grad, y, rows.dim, y.dtype)
        return result

    case = rows.name(dtype) + ", expanded gradient" * expanded
    return _workload(f"{name} backward", case, call, make)


def _row_operators(device: str) -> Iterator[Workload]:
    every = _rows_on(device)
    for name in ("softmax", "log_softmax"):
        for rows, dtype in product(every, (f32, bf16, f64)):
            yield _forward(name, rows, dtype)
            yield _backward(name, rows, dtype)
        for rows in every[1::3]:
            yield _forward(name, rows, f16)
            yield _backward(name, rows, f16)
            yield _widening(name, rows)
            yield from (_backward(name, rows, dtype, expanded=True) for dtype in (f32, bf16))
    for rows, dtype in zip(every * 2, (f32, bf16, f64, f16) * len(every), strict=False):
        yield _forward("logsumexp", rows, dtype)


def _margin(device: str) -> Iterator[Workload]:
    def make(shape: tuple[int, int], dtype: torch.dtype, device: str) -> tuple[Tensor, ...]:
        target = torch.randint(shape[1], shape[:1], device=device)
        return random((), dtype, device), random(shape, dtype, device), target

    def forward(_: Tensor, scores: Tensor, target: Tensor) -> Tensor:
        return torch.nn.functional.multi_margin_loss(scores, target)

    backward = partial(aten.multi_margin_loss_backward.default, p=1, margin=1)
    shapes = ((1, 10), (128, 10), (16384, 2), (256, 1000), (2048, 1001), (4, 32000))
    for shape, dtype in product(shapes, (f32, f64, bf16, f16) if device == "cuda" else (f32, f64)):
        inputs = partial(make, shape, dtype)
        yield _workload("multi_margin_loss", label(shape, dtype), forward, inputs)
        yield _workload("multi_margin_loss backward", label(shape, dtype), backward, inputs)


def _cross_entropies(device: str) -> Iterator[Workload]:
    def make(rows: Rows, dtype: torch.dtype, is_soft: bool, device: str) -> tuple[Tensor, ...]:
        x = rows.make(dtype, device)
        classes = torch.randint(x.shape[1], x[:, 0].shape, device=device)
        return x, rows.make(dtype, device).softmax(1) if is_soft else classes

    def call(x: Tensor, target: Tensor) -> Tensor:
        # A leaf of its own, as a graph is captured on another stream.
        leaf = x.detach().requires_grad_()
        return torch.autograd.grad(torch.nn.functional.cross_entropy(leaf, target), leaf)[0]

    every = [rows for rows in _rows_on(device) if rows.dim % len(rows.shape) == 1]
    kinds = cycle([(f32, False), (bf16, False), (f32, True), (f64, False), (bf16, True)])
    for rows, (dtype, is_soft) in zip(
        [rows for rows in every for _ in range(2)], kinds, strict=False
    ):
        case = rows.name(dtype) + ", probabilities" * is_soft
        yield _workload(
            "cross_entropy with backward", case, call, partial(make, rows, dtype, is_soft)
        )


def _combinations() -> Iterator[Workload]:
    def make(m: int, n: int, size: int, dtype: torch.dtype, device: str) -> tuple[Tensor, ...]:
        return random((n, size), dtype, device), random((m, n), dtype.to_real(), device)

    sizes = ((1, 2, 100), (5, 5, 4096), (5, 5, 2**18 + 1), (40, 40, 1024))
    for (m, n, size), dtype in product(sizes, (f32, f64, bf16, c64)):
        case = f"{m}×{n} over {label((size,), dtype)}"
        inputs = partial(make, m, n, size, dtype)
        yield _workload("linear_combination", case, torch._compute_linear_combination, inputs)


def _exponentials() -> Iterator[Workload]:
    def make(shape: tuple[int, ...], norm: float, dtype: torch.dtype, device: str) -> tuple[Tensor]:
        a = random(shape, dtype, device)
        return (a * (norm / torch.linalg.matrix_norm(a, 1, keepdim=True)),)

    sizes = (
        (1, 2),
        (256, 4),
        (1, 16),
        (1, 32),
        (1, 48),
        (1, 64),
        (16, 64),
        (1, 65),
        (8, 128),
        (1, 512),
    )
    for (count, side), norm, dtype in product(sizes, (1e-4, 0.3, 10), (f32, f64, c64)):
        if dtype == c64 and not math.isclose(norm, 0.3):
            continue
        case = f"{count} of {label((side, side), dtype)}, norm {norm:g}"
        inputs = partial(make, (count, side, side), norm, dtype)
        workload = _workload("matrix_exp", case, torch.matrix_exp, inputs)
        yield replace(workload, clock=timing.briefly)


def workloads_on(device: str) -> list[Workload]:
    every = [
        *_row_operators(device),
        *_margin(device),
        *_cross_entropies(device),
        *_combinations(),
        *_exponentials(),
    ]
    unique = {(each.sweep, each.case): each for each in every}.values()
    return [replace(each, clock=timing.briefly) if device == "cpu" else each for each in unique]


CASES: Cases = {
    device: [(workload, within(ratio, "stock")) for workload in workloads_on(device)]
    for device, ratio in (("cuda", 1.05), ("cpu", 1.15))
}
