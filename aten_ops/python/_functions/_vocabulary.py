"""The losses on DTensors whose classes are split between ranks.

Each rank measures its own classes as if they were all. The ranks exchange a few numbers a token,
from which each finds the share of the probability that its classes hold. Autograd does the rest.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from .._library import ops
from ._shards import ELSEWHERE, Shards, dim_of


class _SplitLogits:
    """Logits (..., V), or a layer's input, weight and bias."""

    def __init__(
        self, operands: Sequence[Any], temperature: float, softcap: float | None, **more: object
    ) -> None:
        self.is_linear = len(operands) > 1
        self.temperature, self.softcap, self.more = temperature, softcap, more
        self.dtype = torch.promote_types(operands[0].dtype, torch.float32)
        last = operands[0].dim() - 1
        if self.is_linear:
            self.shards = Shards(operands[1], 0, operands[0])
            layer = [self.shards.local(x, 0, None) for x in operands[1:] if x is not None]
            self.operands = [self.shards.local(operands[0], None, 0), *layer]
        else:
            self.shards = Shards(operands[0], last, operands[0])
            self.operands = [self.shards.local(operands[0], last, 0)]

    def _nothing(self) -> Tensor:
        """Zeros for a rank without classes, whose backward must still join the others'."""
        zeros: Tensor = self.operands[0][..., :0].sum(-1).double()
        for operand in self.operands[1:]:
            zeros = zeros + operand.sum()
        return zeros

    def _call_linear(self, op: Callable[..., Any], index: Tensor, **options: object) -> Any:  # noqa: ANN401
        x, weight, bias = (*self.operands, None)[:3]
        scales = {"temperature": self.temperature, "softcap": self.softcap}
        return op(
            x,
            weight,
            index,
            linear_bias=bias,
            ignore_index=ELSEWHERE,
            **scales,
            **self.more,
            **options,
        )

    def _measure(self, index: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        if self.shards.count == 0:
            return self._nothing(), self._nothing(), self._nothing() - torch.inf
        if self.is_linear:
            log_probs, entropy, logsumexp = self._call_linear(
                ops.linear_token_log_probs.default, index
            )
        else:
            log_probs, entropy, logsumexp, record = ops._token_log_probs.default(
                self.operands[0], index, ELSEWHERE, self.temperature, self.softcap
            )
            # The rounding of a large logsumexp would be an error in the shards' probabilities.
            top, excess = record[:2].double()
            top = (top / self.softcap).tanh() * self.softcap if self.softcap else top
            logsumexp = logsumexp + (
                top / self.temperature + excess.log1p() - logsumexp.detach()
            ).nan_to_num(0)
        # All of a shard's classes may be masked.
        is_empty = logsumexp == -torch.inf
        log_probs = log_probs.masked_fill(is_empty, 0)
        return log_probs, entropy.masked_fill(is_empty, 0), logsumexp

    def _surprise(self, shares: Tensor, is_counted: Tensor) -> Tensor:
        """The sum of the shard's own -log p, times `shares`, which are by class or by logit."""
        if self.shards.count == 0:
            return self._nothing()
        target = shares.movedim(-1, min(shares.dim() - 1, 1))
        options: dict[str, object] = {"reduction": "none"}
        if shares.dim() == 1:
            target = torch.where(is_counted, 0, ELSEWHERE)
            options |= {"weight": shares * self.shards.count, "label_smoothing": 1.0}
        call: Callable[..., Tensor] = partial(self._call_linear, ops.linear_cross_entropy.default)
        if not self.is_linear:
            logits = self.operands[0].movedim(-1, min(is_counted.dim(), 1))
            call = partial(
                ops.cross_entropy.default, logits, ignore_index=ELSEWHERE, softcap=self.softcap
            )
        return call(target, **options)

    def token_log_probs(self, index: Tensor, ignore_index: int) -> tuple[Tensor, ...]:
        own, _ = self.shards.own_index(index, ignore_index)
        log_probs, entropy, logsumexp, has_index = self.shards.exchange(
            *self._measure(own), own != ELSEWHERE
        )
        log_shares = ops.log_softmax.default(logsumexp, 0)
        results = (
            (log_probs + log_shares).where(has_index != 0, 0).sum(0),
            (log_shares.exp() * (entropy - log_shares.clamp(min=-1024))).sum(0),
            ops.logsumexp.default(logsumexp, [0]),
        )
        return tuple(self.shards.of_tokens(x, self.dtype) for x in results)

    def cross_entropy(
        self,
        target: Tensor,
        weight: Tensor | None,
        ignore_index: int,
        reduction: str,
        smoothing: float,
        z_loss: float,
    ) -> Tensor:
        shards, first = self.shards, self.operands[0]
        weights = first.new_ones(shards.count) if weight is None else shards.local(weight, 0, None)
        weights = weights.to(self.dtype)
        shares = weights * (smoothing / shards.classes)
        is_soft = target.is_floating_point()
        if is_soft:
            shares = shares + weights * (1 - smoothing) * shards.local(target, first.dim() - 1, 0)
            own = first.new_full(first.shape[:-1], ELSEWHERE, dtype=torch.int64)
            is_counted = own == ELSEWHERE
        else:
            own, is_counted = shards.own_index(target, ignore_index)
        log_probs, _, logsumexp = self._measure(own)
        # A token whose class is elsewhere finds the 0 at the end.
        count = torch.nn.functional.pad(weights, (0, 1))[own.unsqueeze(-1)].squeeze(-1)
        mass = count * (1 - smoothing)
        loss = _times(mass, -log_probs)
        if is_soft or smoothing:
            # A shard that is all masked has no distribution, and its mass alone decides.
            surprise = self._surprise(shares, is_counted).masked_fill(logsumexp == -torch.inf, 0)
            loss, mass = loss + surprise, mass + shares.sum(-1)
        numbers = (x.where(is_counted, 0) for x in (loss, mass, logsumexp, count))
        loss, mass, logsumexp, count = shards.exchange(*numbers)

        losses = (loss + _times(mass, -ops.log_softmax.default(logsumexp, 0))).sum(0)
        if z_loss:
            losses = losses + z_loss * ops.logsumexp.default(logsumexp, [0]).square()
        result = shards.of_tokens(losses.where(is_counted, 0), self.dtype)
        if reduction == "none":
            return result
        counts = shards.of_tokens(is_counted if is_soft else count.sum(0), self.dtype)
        return result.sum() / counts.sum() if reduction == "mean" else result.sum()


def _times(a: Tensor, b: Tensor) -> Tensor:
    """0 times infinity is 0."""
    return a * b.where((a != 0) | b.isfinite(), 0)


def _check(op: Callable[..., object], *arguments: object, **options: object) -> None:
    """Has the operator refuse what it would for whole tensors."""

    def model(x: object) -> object:
        if not isinstance(x, Tensor):
            return x
        is_cast = torch.is_autocast_enabled(x.device.type) and x.is_floating_point()
        return torch.empty(x.shape, dtype=torch.float32 if is_cast else x.dtype, device="meta")

    op(
        *map(model, arguments),
        **{name: model(x) for name, x in (options | {"workspace": None}).items() if x is not None},
    )


def run(op: torch._ops.OpOverload, *arguments: Any, **options: Any) -> Any:  # noqa: ANN401
    """Calls one of the four operators, with all of its options by name."""
    first, *_, index = arguments
    is_linear, is_loss = len(arguments) == 3, "reduction" in options
    by_class = arguments[1] if is_linear else first
    module = sys.modules.get("torch.distributed.tensor")
    if module is None or not isinstance(by_class, module.DTensor) or by_class.dim() == 0:
        return op(*arguments, **options)
    class_dim = 0 if is_linear else min(first.dim() - 1, 1) if is_loss else first.dim() - 1
    if all(dim_of(each, by_class) != class_dim for each in by_class.placements):
        return op(*arguments, **options)

    _check(op, *arguments, **options)
    scales = {"temperature": options.get("temperature", 1.0), "softcap": options["softcap"]}
    if is_linear:
        layer = (*arguments[:2], options["linear_bias"])
        logits = _SplitLogits(layer, **scales, workspace=options["workspace"])
    else:
        logits = _SplitLogits([first.movedim(class_dim, -1)], **scales)
        index = index.movedim(class_dim, -1) if index.is_floating_point() else index
    if not is_loss:
        return logits.token_log_probs(index, options["ignore_index"])
    names = ("weight", "ignore_index", "reduction", "label_smoothing", "z_loss")
    return logits.cross_entropy(index, *(options[name] for name in names))
