"""What a workload is, and the pieces from which each is made."""

import importlib.util
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from types import ModuleType

import torch
from torch import Tensor

from benchmarks.timing import Call

ops = torch.ops.aten_ops
f32, f64, f16, bf16 = torch.float32, torch.float64, torch.float16, torch.bfloat16
c64 = torch.complex64
DTYPE_NAMES = {f32: "f32", f64: "f64", f16: "f16", bf16: "bf16", c64: "complex64"}


@dataclass(frozen=True)
class Trial:
    """A workload on actual tensors."""

    inputs: tuple[Tensor, ...]
    ours: Callable[..., Tensor]
    stock: Callable[..., object] | None  # also compiled, as a second peer
    limit: tuple[str, Call]
    check: Callable[[Tensor], None]
    shifted: Callable[..., Tensor] | None = None  # the inexact trick, eager and compiled
    references: dict[str, Call] = field(default_factory=dict)  # that are neither limit nor peer
    peers: dict[str, Call] = field(default_factory=dict)  # further ones, which are not compiled
    compiles: bool = True  # whether the peers are also timed compiled
    context: Callable[[], AbstractContextManager[None]] = nullcontext  # in which ours runs


@dataclass(frozen=True)
class Workload:
    operator: str
    case: str
    prepare: Callable[[str], Trial]
    sweep: str = ""
    clock: Callable[[Call], float] | None = None  # in place of the device's


@contextmanager
def overridden() -> Iterator[None]:
    ops._enable_overrides()
    try:
        yield
    finally:
        ops._disable_overrides()


def optional_module(name: str) -> ModuleType | None:
    """For a peer, which is timed where it is installed."""
    is_installed = importlib.util.find_spec(name.partition(".")[0])
    return importlib.import_module(name) if is_installed else None


def label(shape: tuple[int, ...], dtype: torch.dtype) -> str:
    sizes = (
        f"2^{n.bit_length() - 1}" if n > 2**17 and n.bit_count() == 1 else str(n) for n in shape
    )
    return f"{'×'.join(sizes)} {DTYPE_NAMES[dtype]}"


def random(shape: tuple[int, ...], dtype: torch.dtype, device: str, scale: float = 1) -> Tensor:
    return torch.randn(shape, dtype=dtype, device=device).mul_(scale)


def copy(device: str, bytes_moved: int) -> tuple[str, Call]:
    source = torch.randn(bytes_moved // 8, device=device)
    return "copy", partial(torch.empty_like(source).copy_, source)


def _is_near(result: Tensor, expected: Tensor, bound: Tensor) -> Tensor:
    return torch.where(expected.isinf(), result == expected, (result - expected).abs() <= bound)


def expect(result: Tensor, expected: Tensor, bound: Tensor) -> None:
    """`bound` is for float32. A 16-bit result may also be one rounding off."""
    if result.element_size() == 2:
        bound = bound + torch.finfo(result.dtype).eps / 2 * (expected.abs() + bound)
    if result.shape != expected.shape or not _is_near(result, expected, bound).all():
        raise ValueError("the result is outside its error bound")
