"""For each operator: its inputs, its limit, its peers, and how to check its result."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from benchmarks.timing import Call

ops = torch.ops.aten_ops
f32, bf16 = torch.float32, torch.bfloat16


@dataclass(frozen=True)
class Trial:
    """A workload on actual tensors."""

    inputs: tuple[Tensor, ...]
    ours: Callable[..., Tensor]
    stock: Callable[..., Tensor]  # also compiled, as a second peer
    limit: tuple[str, Call]
    check: Callable[[Tensor], None]


@dataclass(frozen=True)
class Workload:
    operator: str
    case: str
    prepare: Callable[[str], Trial]


def _label(shape: tuple[int, ...], dtype: torch.dtype) -> str:
    sizes = (
        f"2^{n.bit_length() - 1}" if n > 2**17 and n.bit_count() == 1 else str(n) for n in shape
    )
    return f"{'×'.join(sizes)} { {f32: 'f32', bf16: 'bf16'}[dtype] }"


def _random(shape: tuple[int, ...], dtype: torch.dtype, device: str, scale: float = 1) -> Tensor:
    return torch.randn(shape, dtype=dtype, device=device).mul_(scale)


def _copy(device: str, bytes_moved: int) -> tuple[str, Call]:
    source = torch.randn(bytes_moved // 8, device=device)
    return "copy", partial(torch.empty_like(source).copy_, source)


def _expect(result: Tensor, expected: Tensor, bound: Tensor) -> None:
    """`bound` is for float32. A 16-bit result may also be one rounding off."""
    if result.element_size() == 2:
        bound = bound + torch.finfo(result.dtype).eps / 2 * (expected.abs() + bound)
    if result.shape != expected.shape or not ((result - expected).abs() <= bound).all():
        raise ValueError("the result is outside its error bound")


def softmax(*shape: int, dim: int = -1, dtype: torch.dtype = f32) -> Workload:
    def prepare(device: str) -> Trial:
        x = _random(shape, dtype, device, scale=3)

        def check(result: Tensor) -> None:
            terms = (x.double() - x.amax(dim, keepdim=True)).exp_()
            expected = terms.div_(terms.sum(dim, keepdim=True))
            _expect(result, expected, 2e-5 * expected)

        limit = _copy(device, 2 * x.nbytes)
        return Trial((x,), lambda x: ops.softmax(x, dim), lambda x: x.softmax(dim), limit, check)

    return Workload(
        "softmax", _label(shape, dtype) + ("" if dim == -1 else f", dim {dim}"), prepare
    )


def multi_margin_loss(samples: int, classes: int) -> Workload:
    def prepare(device: str) -> Trial:
        x = _random((samples, classes), f32, device)
        target = torch.randint(classes, (samples,), device=device)
        stock = torch.nn.functional.multi_margin_loss

        def check(result: Tensor) -> None:
            expected = stock(x.double(), target)
            _expect(result, expected, 1e-6 + 1e-5 * expected)

        return Trial((x, target), ops.multi_margin_loss, stock, ("sum", x.sum), check)

    return Workload("multi_margin_loss", _label((samples, classes), f32), prepare)


def linear_combination(m: int, n: int, elements: int) -> Workload:
    def prepare(device: str) -> Trial:
        x, c = _random((n, elements), f32, device), _random((m, n), f32, device)

        def check(result: Tensor) -> None:
            _expect(result, c.double() @ x.double(), 1e-6 * (c.abs() @ x.abs()))

        limit = _copy(device, (m + n) * x[0].nbytes)
        return Trial(
            (x, c), ops.linear_combination, torch._compute_linear_combination, limit, check
        )

    return Workload("linear_combination", f"{m}×{n} over {_label((elements,), f32)}", prepare)


def _broadcast_log_matmul(a: Tensor, b: Tensor) -> Tensor:
    return (a.unsqueeze(-1) + b.unsqueeze(-3)).logsumexp(-2)


def log_matmul(batch: int, m: int, k: int, n: int) -> Workload:
    def prepare(device: str) -> Trial:
        a = _random((batch, m, k), f32, device, scale=3)
        b = _random((batch, k, n), f32, device, scale=3)

        def check(result: Tensor) -> None:
            # Scores this small cannot overflow float64.
            expected = (a.double().exp() @ b.double().exp()).log()
            _expect(result, expected, 3e-5 + 2**-21 * expected.abs())

        return Trial(
            (a, b), ops.log_matmul, _broadcast_log_matmul, ("bmm", partial(a.bmm, b)), check
        )

    return Workload("log_matmul", f"{batch} × {_label((m, k, n), f32)}", prepare)
