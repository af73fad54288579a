"""One call of a linear layer whose result has been put off."""

from __future__ import annotations

from collections import Counter
from typing import TypeGuard

import torch
from torch import Tensor, nn
from torch.nn import functional

_FLOATS = (torch.float16, torch.bfloat16, torch.float32, torch.float64)


class Outcomes:
    def __init__(self) -> None:
        self.fused = 0
        self.forced_by: Counter[str] = Counter()

    @property
    def computed(self) -> int:
        return self.forced_by.total()

    def __repr__(self) -> str:
        forced_by = dict(self.forced_by)
        return f"{type(self).__name__}(fused={self.fused}, computed={self.computed}, {forced_by=})"


def is_plain(tensor: object, device: torch.device) -> TypeGuard[Tensor]:
    """A subclass may give a call a meaning of its own."""
    return (
        isinstance(tensor, Tensor)
        and type(tensor) in (Tensor, nn.Parameter)
        and tensor.device == device
    )


def _checksums(tensor: Tensor) -> Tensor:
    """One for each row. Sums of the widest integers that fit take one read and no copy."""
    is_paired = tensor.element_size() > 2 or (
        tensor.is_contiguous() and tensor.shape[-1] % 2 == tensor.storage_offset() % 2 == 0
    )
    dtype = torch.int64 if tensor.element_size() == 8 else torch.int32 if is_paired else torch.int16
    return tensor.detach().view(dtype).sum(-1, dtype=dtype)


def _autocast(tensor: Tensor) -> Tensor:
    device = tensor.device.type
    is_cast = torch.is_autocast_enabled(device) and tensor.dtype in _FLOATS[:3]
    return tensor.to(torch.get_autocast_dtype(device)) if is_cast else tensor


class Layer:
    def __init__(
        self, outcomes: Outcomes, input: Tensor, weight: Tensor, bias: Tensor | None
    ) -> None:
        self.outcomes, self.input, self.weight, self.bias = outcomes, input, weight, bias
        self._versions: list[tuple[Tensor, int]] = []
        self._sums: list[tuple[Tensor, Tensor]] = []

    @classmethod
    def of(
        cls,
        outcomes: Outcomes,
        is_borrowed: bool,
        input: Tensor,
        weight: Tensor,
        bias: Tensor | None = None,
    ) -> Layer | None:
        """None if the call is not for our operators. FSDP frees parameters that are borrowed."""
        given = [input, weight] + ([] if bias is None else [bias])
        if (
            not all(is_plain(x, input.device) for x in given)
            or any(x.layout != torch.strided or x.is_nested or x.is_inference() for x in given)
            or input.device.type not in ("cpu", "cuda")
            or not any(x.requires_grad for x in given)
            or weight.dim() != 2
            or weight.numel() == 0
            or input.shape[-1:] != weight.shape[1:]
            or (bias is not None and bias.shape != weight.shape[:1])
        ):
            return None
        cast = [_autocast(x) for x in given]
        if cast[0].dtype not in _FLOATS or any(x.dtype != cast[0].dtype for x in cast):
            return None
        if is_borrowed:
            cast[1:] = [
                x.clone() if x is old else x for x, old in zip(cast[1:], given[1:], strict=True)
            ]
        layer = cls(outcomes, cast[0], cast[1], None if bias is None else cast[2])
        layer.watch(cast[0])
        for parameter in [] if is_borrowed else given[1:]:
            layer.watch(parameter)
            # Fused optimisers, and updates through `.data`, leave the version as it is.
            if parameter.requires_grad:
                layer._sums.append((parameter, _checksums(parameter)))
        return layer

    def watch(self, tensor: Tensor) -> None:
        self._versions.append((tensor, tensor._version))

    def check_unchanged(self, call: str, *, thoroughly: bool) -> None:
        """Being thorough waits for the GPU."""
        may_wait = thoroughly and not (
            self.input.is_cuda and torch.cuda.is_current_stream_capturing()
        )
        if any(x._version != version for x, version in self._versions) or (
            may_wait and not all(_checksums(x).equal(sums) for x, sums in self._sums)
        ):
            raise RuntimeError(
                f"aten_ops.defer_logits: {call} needs logits that were put off, but their layer's"
                " weight, bias or input has changed since, as it does in an optimiser's step. Use"
                " them before that, or keep logits.detach(), which computes them."
            )

    def logits(self) -> Tensor:
        return functional.linear(self.input, self.weight, self.bias)
