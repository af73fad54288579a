"""The calls that deferred logits can go into. Each gives None where the real ones are needed."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from .._library import ops
from .layer import Layer, is_plain
from .recipe import Recipe


def _names_a_class_a_row(index: Tensor, logits: Tensor, recipe: Recipe, dim: int) -> bool:
    rows = logits.shape[:dim] + logits.shape[dim + 1 :]
    return (
        recipe.class_dim == dim
        and is_plain(index, logits.device)
        and index.dtype in (torch.int64, torch.int32)
        and index.shape == rows
    )


def _wide(dtype: torch.dtype) -> torch.dtype:
    return torch.promote_types(dtype, torch.float32)


def _cross_entropy(
    layer: Layer,
    recipe: Recipe,
    logits: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    softcap: float | None = None,
    **options: object,
) -> Tensor | None:
    capped = recipe.capped(softcap)
    if not capped or not _names_a_class_a_row(target, logits, recipe, min(logits.dim() - 1, 1)):
        return None
    if weight is not None:
        if not is_plain(weight, logits.device) or not weight.is_floating_point():
            return None
        weight = weight.to(_wide(layer.weight.dtype))
    with torch.autocast(logits.device.type, enabled=False):
        loss: Tensor = ops.linear_cross_entropy.default(
            target=target, weight=weight, **capped.arguments(layer), **options
        )
    return loss.to(_wide(logits.dtype))


def _stock_cross_entropy(
    layer: Layer,
    recipe: Recipe,
    logits: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    **options: Any,  # noqa: ANN401
) -> Tensor | None:
    if size_average is not None or reduce is not None:
        return None
    loss = _cross_entropy(layer, recipe, logits, target, **options)
    if loss is None or torch.is_autocast_enabled(logits.device.type):
        return loss
    return loss.to(logits.dtype)


def _token_log_probs(
    layer: Layer,
    recipe: Recipe,
    logits: Tensor,
    index: Tensor,
    temperature: float = 1.0,
    softcap: float | None = None,
    **options: object,
) -> tuple[Tensor, ...] | None:
    capped = recipe.capped(softcap)
    if not capped or not _names_a_class_a_row(index, logits, recipe, logits.dim() - 1):
        return None
    with torch.autocast(logits.device.type, enabled=False):
        results = ops.linear_token_log_probs.default(
            index=index, **capped.arguments(layer, temperature), **options
        )
    return tuple(each.to(_wide(logits.dtype)) for each in results)


LOSSES: dict[object, Callable[..., Tensor | tuple[Tensor, ...] | None]] = {
    functional.cross_entropy: _stock_cross_entropy,
    ops.cross_entropy: _cross_entropy,
    ops.cross_entropy.default: _cross_entropy,
    ops.token_log_probs: _token_log_probs,
    ops.token_log_probs.default: _token_log_probs,
}
