"""The next token from logits."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple

import torch
from torch import Generator, Tensor

from .._library import ops
from ._arguments import Array, Indices, as_indices, as_number

Setting = float | Tensor | Array | Sequence[float]

_NEUTRAL = {"temperature": 1.0, "top_k": 0, "top_p": 1.0, "min_p": 0.0}


class Samples(NamedTuple):
    indices: Tensor
    log_probs: Tensor


def _is_per_row(value: Any) -> bool:  # noqa: ANN401
    if isinstance(value, (int, float)):
        return False
    return isinstance(value, (Tensor, Sequence)) or getattr(value, "ndim", 0) > 0


def _as_tensor(name: str, value: Any, logits: Tensor) -> Tensor | None:  # noqa: ANN401
    if isinstance(value, Tensor):
        return value
    if _is_per_row(value):
        # On the CPU, a bad value throws and does not trip a device assert.
        is_count = name == "top_k"
        tensor = as_indices(value, "cpu") if is_count else torch.tensor(value, dtype=torch.float64)
        return tensor.to(logits.device) if torch.compiler.is_compiling() else tensor
    number = as_number(name, value)
    if number == _NEUTRAL[name]:
        return None
    # A call without rows checks the number. Unlike a copy, a fill can be captured in a CUDA graph.
    if not torch.compiler.is_compiling():
        ops.filter_logits.default(torch.empty(0, 1, device="meta"), **{name: number})
    dtype = torch.int64 if name == "top_k" else torch.float64
    return logits.new_full((), number, dtype=dtype)


def _call(op: Any, logits: Tensor, *settings: Setting | None, **options: object) -> Any:  # noqa: ANN401
    given = {k: v for k, v in zip(_NEUTRAL, settings, strict=True) if v is not None}
    if any(_is_per_row(value) for value in given.values()):
        tensors = {name: _as_tensor(name, value, logits) for name, value in given.items()}
        return op.per_row(logits, **tensors, **options)
    return op.default(logits, **{k: as_number(k, v) for k, v in given.items()}, **options)


def sample(
    logits: Tensor,
    *,
    temperature: Setting | None = 1.0,
    top_k: Indices | None = 0,
    top_p: Setting | None = 1.0,
    min_p: Setting | None = 0.0,
    seeds: Indices | None = None,
    generator: Generator | None = None,
) -> Samples:
    """A token from each row of `logits` (..., V), and its log-probability among those kept.

    The settings apply in this order. Each is a number, or has one for each row. Among equal logits
    the lower index ranks first. A row with NaN or only -inf gets the index -1.

    Args:
        logits: Or log-probabilities. A token with -inf is never drawn.
        temperature: Divides the logits. 0 picks the largest.
        top_k: Keeps so many of the largest. 0 keeps all.
        top_p: Keeps the fewest largest of those whose share of the probability reaches it.
        min_p: Keeps those with at least this times the largest probability.
        seeds: One for each row. Its draw then depends only on that, its logits and its settings,
            so give each step of a sequence another.
        generator: In place of the device's, if there are no seeds.
    """
    seeds = None if seeds is None else as_indices(seeds, logits.device)
    settings: tuple[Any, ...] = (temperature, top_k, top_p, min_p)
    return Samples(*_call(ops.sample, logits, *settings, seeds=seeds, generator=generator))


def filter_logits(
    logits: Tensor,
    *,
    temperature: Setting | None = 1.0,
    top_k: Indices | None = 0,
    top_p: Setting | None = 1.0,
    min_p: Setting | None = 0.0,
) -> Tensor:
    """The logits over the temperature, with -inf for those that `sample` would not draw from."""
    settings: tuple[Any, ...] = (temperature, top_k, top_p, min_p)
    result: Tensor = _call(ops.filter_logits, logits, *settings)
    return result


@dataclass(eq=False)
class SamplingProcessor:
    """The last of the logits processors of transformers' `generate`. See `sample`.

    It draws a token, and leaves only that possible. So call `generate` with `do_sample=False`,
    which also keeps it from adding filters of its own. With `draws=False` it only filters.
    """

    _: KW_ONLY
    temperature: Setting | None = 1.0
    top_k: Indices | None = 0
    top_p: Setting | None = 1.0
    min_p: Setting | None = 0.0
    generator: Generator | None = None
    draws: bool = True

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        """The drawn token's score is its log-probability, and a bad row's first score is NaN."""
        settings = {name: getattr(self, name) for name in _NEUTRAL}
        if not self.draws:
            return filter_logits(scores, **settings)
        indices, log_probs = sample(scores, **settings, generator=self.generator)
        nothing = torch.full_like(scores, -torch.inf, dtype=log_probs.dtype)
        return nothing.scatter_(-1, indices.clamp_min(0)[..., None], log_probs[..., None])
