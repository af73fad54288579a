"""What has been done to deferred logits, in the terms of the linear losses."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from .layer import Layer, is_plain

aten = torch.ops.aten

# The autograd nodes of the operators that `Recipe.after` follows.
NODES = re.compile(
    r"(Add|Alias|Clone|Div|Mul|Permute|Select|Slice|Squeeze|T|Tanh|ToCopy|Transpose|UnsafeView"
    r"|Unsqueeze|View)Backward\d"
)
_UNCHANGED = (aten.alias.default, aten.clone.default, aten.detach.default)
_RESHAPES = (aten.view, aten._unsafe_view, aten.squeeze, aten.unsqueeze)


def _is_scale(number: float) -> bool:
    """Then the quotient of two is still one that the operators take."""
    return 1e-7 <= number <= 1e7


@dataclass(frozen=True)
class Recipe:
    """The values are `scale` times the logits or, with a softcap c, times c * tanh(logits / c)."""

    # Lays out the layer's input as the values are, with its features in the classes' place.
    arrange: Callable[[Tensor], Tensor]
    class_dim: int
    biases: tuple[tuple[Tensor, float], ...] = ()  # these multiples are part of the logits
    scale: float = 1.0
    softcap: float | None = None

    def scaled(self, factor: object) -> Recipe | None:
        if isinstance(factor, (int, float)) and _is_scale(self.scale * factor):
            return replace(self, scale=self.scale * factor)
        return None

    def squashed(self) -> Recipe | None:
        return None if self.softcap else replace(self, softcap=1 / self.scale)

    def capped(self, softcap: float | None) -> Recipe | None:
        if softcap is None:
            return self
        inner = self.scaled(1 / softcap) if softcap > 0 else None
        squashed = inner and inner.squashed()
        return squashed and squashed.scaled(softcap)

    def after(
        self, func: torch._ops.OpOverload, args: Sequence[Any], kwargs: dict[str, Any]
    ) -> Recipe | None:
        """None if it is not followed. The first argument is the deferred tensor."""
        values, rest = args[0], args[1:]
        is_last = self.class_dim == values.dim() - 1
        if func in _UNCHANGED:
            return self
        if func is aten._to_copy.default:
            dtype = kwargs.get("dtype") or values.dtype
            stays = kwargs.get("device") in (None, values.device) and not kwargs.get("pin_memory")
            return self if stays and dtype.is_floating_point and dtype.itemsize > 1 else None
        if func is aten.mul.Tensor:
            return self.scaled(rest[0])
        if func is aten.div.Tensor:
            return (
                self.scaled(1 / rest[0]) if isinstance(rest[0], (int, float)) and rest[0] else None
            )
        if func is aten.tanh.default:
            return self.squashed()
        if func is aten.add.Tensor and is_last and not self.softcap:
            return self._with_bias(values, rest[0], kwargs.get("alpha", 1))
        if func.overloadpacket in _RESHAPES and func is not aten.view.dtype and is_last:
            shape = func(on_meta(values), *rest).shape
            if shape[-1:] == values.shape[-1:]:
                return self._moved(lambda x: x.reshape(*shape[:-1], x.shape[-1]), len(shape) - 1)
        return self._after_view(func, values, rest)

    def _after_view(
        self, func: torch._ops.OpOverload, values: Tensor, rest: Sequence[Any]
    ) -> Recipe | None:
        dims = list(range(values.dim()))
        if func is aten.permute.default:
            dims = [dims[dim] for dim in rest[0]]
        elif func is aten.t.default:
            dims.reverse()
        elif func is aten.transpose.int:
            dims[rest[0]], dims[rest[1]] = dims[rest[1]], dims[rest[0]]
        elif func is aten.select.int:
            del dims[rest[0]]
        elif func is not aten.slice.Tensor:
            return None
        elif dims[rest[0] if rest else 0] == self.class_dim:
            return self if func(on_meta(values), *rest).shape == values.shape else None
        if self.class_dim not in dims:
            return None
        return self._moved(lambda x: func(x, *rest), dims.index(self.class_dim))

    def _moved(self, move: Callable[[Tensor], Tensor], class_dim: int) -> Recipe:
        arrange = self.arrange
        return replace(self, arrange=lambda x: move(arrange(x)), class_dim=class_dim)

    def _with_bias(self, values: Tensor, bias: object, alpha: float) -> Recipe | None:
        if (
            is_plain(bias, values.device)
            and bias.is_floating_point()
            and not bias.is_inference()
            and 0 < bias.dim() <= values.dim()
            and bias.numel() == bias.shape[-1] == values.shape[-1]
        ):
            return replace(self, biases=(*self.biases, (bias, alpha / self.scale)))
        return None

    def arguments(self, layer: Layer, temperature: float = 1.0) -> dict[str, Any]:
        """Those of the linear losses that stand for the values over `temperature`."""
        bias = layer.bias
        for added, factor in self.biases:
            term = added.flatten().to(torch.promote_types(added.dtype, torch.float32)) * factor
            bias = term if bias is None else bias + term
        return {
            "input": self.arrange(layer.input).movedim(self.class_dim, -1),
            "linear_weight": layer.weight,
            "linear_bias": None if bias is None else bias.to(layer.weight.dtype),
            "temperature": temperature / self.scale,
            "softcap": self.softcap,
        }


def on_meta(tensor: Tensor) -> Tensor:
    """With the same layout."""
    shape, strides, offset = tensor.shape, tensor.stride(), tensor.storage_offset()
    end = (
        offset
        + 1
        + sum(max(size - 1, 0) * stride for size, stride in zip(shape, strides, strict=True))
    )
    return torch.empty(end, dtype=tensor.dtype, device="meta").as_strided(shape, strides, offset)
