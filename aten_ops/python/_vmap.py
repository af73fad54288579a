"""Batching rules for torch.func.vmap. Each makes one call for the whole batch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import compress
from math import prod
from typing import Protocol

import torch
from torch import Tensor
from torch._ops import OpOverload

from ._functions import widened
from ._library import ops

Several = Sequence[Tensor | None]
Results = Tensor | Several
Rule = Callable[..., Results]
Op = Callable[..., Tensor]


class BatchInfo(Protocol):
    batch_size: int


@dataclass(frozen=True)
class Batched:
    """A tensor argument. If it is the same throughout the batch, its first size is 1."""

    stack: Tensor
    varies: bool
    batch_size: int

    @property
    def rank(self) -> int:
        return self.stack.dim() - 1

    def padded(self, rank: int) -> Tensor:
        """With ones in front of a sample's sizes, up to `rank`."""
        return self.stack[(slice(None), *[None] * (rank - self.rank))]

    def full(self, rank: int = 0) -> Tensor:
        """The same, with a sample for each member of the batch."""
        padded = self.padded(rank)
        return padded.expand(self.batch_size, *padded.shape[1:])


def _run(
    rule: Rule, op: OpOverload, info: BatchInfo, in_dims: Sequence[int | None], *given: object
) -> tuple[Results, int | tuple[int | None, ...]]:
    """Hands `rule` every argument. Its results need only have the elements in the right order."""
    arguments, samples = [], []
    for index, parameter in enumerate(op._schema.arguments):
        argument = sample = given[index] if index < len(given) else parameter.default_value
        if isinstance(argument, Tensor):
            dim = in_dims[index]
            stack = argument.unsqueeze(0) if dim is None else argument.movedim(dim, 0)
            sample = torch.empty(stack.shape[1:], dtype=stack.dtype, device="meta")
            argument = Batched(stack, dim is not None, info.batch_size)
        arguments.append(argument)
        samples.append(sample)
    # This also refuses a bad sample in its own terms, before a batch dimension can hide the fault.
    models = op(*samples)

    def shaped(result: Tensor, model: Tensor) -> Tensor:
        return result.reshape(info.batch_size, *model.shape).to(model.dtype)

    results = rule(op, *arguments)
    if isinstance(results, Tensor):
        return shaped(results, models), 0
    pairs = zip(results, models, strict=True)
    stacks = tuple(None if result is None else shaped(result, model) for result, model in pairs)
    return stacks, tuple(None if stack is None else 0 for stack in stacks)


def _rule_for(*names: str) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        for name in names:
            op = getattr(ops, name).default
            torch.library.register_vmap(op, partial(_run, rule, op))
        return rule

    return register


def _past_batch(dim: int) -> int:
    return dim + 1 if dim >= 0 else dim


def _softmax_family(
    op: Op, tensors: list[Batched], dim: int | None, dtype: torch.dtype | None
) -> Tensor:
    if dim is None:
        return op(*(x.full(1).flatten(1) for x in tensors), 1, dtype)
    return op(*(x.full(1) for x in tensors), _past_batch(dim), dtype)


@_rule_for("softmax", "log_softmax")
def _softmax(op: Op, x: Batched, dim: int | None, dtype: torch.dtype | None) -> Tensor:
    return _softmax_family(op, [x], dim, dtype)


@_rule_for("_softmax_backward", "_log_softmax_backward")
def _softmax_backward(
    op: Op, g: Batched, y: Batched, dim: int | None, dtype: torch.dtype
) -> Tensor:
    return _softmax_family(op, [g, y], dim, dtype)


def _reduced_dims(x: Batched, dims: list[int] | None) -> list[int]:
    return [_past_batch(dim) for dim in dims or range(max(x.rank, 1))]


@_rule_for("logsumexp")
def _logsumexp(op: Op, x: Batched, dims: list[int] | None, _keepdim: bool) -> Tensor:
    return op(x.full(1), _reduced_dims(x, dims))


@_rule_for("_logsumexp_backward")
def _logsumexp_backward(op: Op, g: Batched, x: Batched, dims: list[int] | None) -> Tensor:
    return op(g.full(1), x.full(1), _reduced_dims(x, dims))


class _MarginBatch:
    """All samples of the batch as one call without weights, in the compute type."""

    def __init__(self, x: Batched, target: Batched, p: int, margin: float) -> None:
        self.targets = target.full(1)
        self.arguments = (widened(x.full(2)).flatten(0, 1), self.targets.flatten(), p, margin)

    def losses(self) -> Tensor:
        losses: Tensor = ops.multi_margin_loss(*self.arguments, None, "none")
        return losses.view(self.targets.shape)

    def weighted(self, values: Tensor, weight: Batched | None) -> Tensor:
        if weight is None:
            return values
        # The operator itself reports a target that is out of range.
        indices = self.targets.long().clamp(0, weight.full(1).shape[1] - 1)
        return values * widened(weight.full(1)).gather(1, indices)


@_rule_for("multi_margin_loss")
def _multi_margin_loss(
    _op: Op,
    x: Batched,
    target: Batched,
    p: int,
    margin: float,
    weight: Batched | None,
    reduction: str,
) -> Tensor:
    batch = _MarginBatch(x, target, p, margin)
    losses = batch.weighted(batch.losses(), weight)
    return (
        losses if reduction == "none" else losses.sum(1) if reduction == "sum" else losses.mean(1)
    )


@_rule_for("_multi_margin_loss_backward")
def _multi_margin_loss_backward(
    op: Callable[..., Several],
    g: Batched,
    x: Batched,
    target: Batched,
    p: int,
    margin: float,
    weight: Batched | None,
    divisor: int,
    wanted: list[bool],
) -> Results:
    batch = _MarginBatch(x, target, p, margin)
    grads = widened(g.full(1)).expand(batch.targets.shape)
    weighted = batch.weighted(grads, weight).flatten()
    of_scores, of_weight = op(weighted, *batch.arguments, None, divisor, [wanted[0], False])
    if wanted[1]:
        classes = torch.arange(x.full(2).shape[2], device=grads.device)
        terms = (grads * batch.losses() / divisor).unsqueeze(2)
        of_weight = terms.where(batch.targets.unsqueeze(2) == classes, 0).sum(1)
    return of_scores, of_weight


def _as_matrices(x: Batched) -> Tensor:
    return x.stack.reshape(*x.stack.shape[:2], prod(x.stack.shape[2:]))


def _paired_products(left: Tensor, right: Tensor) -> Tensor:
    """Our kernels take one matrix. In 64 bits, no precision setting reaches bmm."""
    if right.is_floating_point() or right.is_complex():
        wide = torch.promote_types(right.dtype, torch.float64)
        return left.to(wide) @ right.to(wide)
    return (left.long().unsqueeze(3) * right.long().unsqueeze(1)).sum(2)


@_rule_for("linear_combination")
def _linear_combination(op: Op, x: Batched, coefficients: Batched) -> Tensor:
    if not coefficients.varies:
        return op(x.stack.transpose(0, 1), coefficients.stack[0]).transpose(0, 1)
    if not x.varies:
        return op(x.stack[0], coefficients.stack.flatten(0, 1))
    return _paired_products(coefficients.stack, _as_matrices(x))


@_rule_for("_inner_products")
def _inner_products(op: Op, a: Batched, b: Batched) -> Tensor:
    if not b.varies:
        return op(a.stack.flatten(0, 1), b.stack[0])
    if not a.varies:
        out = op(a.stack[0], b.stack.flatten(0, 1))
        return out.reshape(out.shape[0], *b.stack.shape[:2]).transpose(0, 1)
    return _paired_products(_as_matrices(a), _as_matrices(b).mH)


@_rule_for("log_matmul", "_log_matmul_direct", "max_matmul")
def _product(op: Rule, a: Batched, b: Batched) -> Results:
    if b.rank == 1:
        b = Batched(b.stack.unsqueeze(2), b.varies, b.batch_size)
    rank = max(a.rank, b.rank)
    return op(a.padded(rank), b.padded(rank))


@_rule_for("_log_matmul_forward", "_log_matmul_backward", "_log_matmul_marginal")
def _differentiated_product(op: Rule, *arguments: object) -> Results:
    """Each member needs its own gradient, and forward must see the shapes that backward will."""
    rank = max(x.rank for x in arguments if isinstance(x, Batched))
    return op(*(x.full(rank) if isinstance(x, Batched) else x for x in arguments))


@_rule_for("_max_matmul_backward")
def _max_matmul_backward(
    op: Rule, g: Batched, indices: Batched, a: list[int], b: list[int], wanted: list[bool]
) -> Results:
    a_sizes, b_sizes = ([-1, *[1] * (g.rank - len(sizes)), *sizes] for sizes in (a, b))
    return op(g.full(), indices.full(), a_sizes, b_sizes, wanted)


@_rule_for("matrix_exp", "_matrix_exp_frechet")
def _matrix_exp(op: Op, *matrices: Batched) -> Tensor:
    return op(*(x.full() for x in matrices))


_SHAREABLE = ("transitions", "start", "end")


@_rule_for("chain_log_partition", "chain_marginals", "chain_viterbi", "_chain_forward")
@_rule_for("_chain_backward", "_chain_derivative", "_chain_score", "_chain_score_backward")
def _chains(op: OpOverload, emissions: Batched, *rest: Batched | list[bool] | None) -> Results:
    """The sequences of all members form one batch."""
    is_batch = emissions.rank == 3
    sizes = (emissions.batch_size, emissions.stack.shape[1] if is_batch else 1)
    arguments = (emissions, *rest)
    # A direction has the role, and must keep the shape, of its scores.
    roles = [parameter.name.rpartition("_")[2] for parameter in op._schema.arguments]
    wanted = rest[-1][-3:] if isinstance(rest[-1], list) else []

    def by_sequence(role: str, x: Batched) -> Tensor:
        """With a dimension for the sequences after that for the members."""
        has_one = is_batch and (role not in _SHAREABLE or x.rank > 1 + (role == "transitions"))
        return widened(x.stack if has_one else x.stack.unsqueeze(1))

    stacks = {
        index: by_sequence(roles[index], x)
        for index, x in enumerate(arguments)
        if isinstance(x, Batched)
    }
    # Each member needs its own gradient.
    shared = set(_SHAREABLE).difference(
        compress(_SHAREABLE, wanted),
        [roles[index] for index, stack in stacks.items() if stack.shape[:2] != (1, 1)],
    )

    def joined(role: str, stack: Tensor) -> Tensor:
        return (stack if role in shared else stack.expand(*sizes, *stack.shape[2:])).flatten(0, 1)

    results: Results = op(
        *(joined(roles[i], stacks[i]) if i in stacks else x for i, x in enumerate(arguments))
    )
    if not wanted:
        return results
    gradients = [
        gradient.unflatten(0, sizes).sum(1)
        if gradient is not None and stacks[index].shape[1] == 1
        else gradient
        for index, gradient in enumerate(results[-3:], start=1)
    ]
    return [*results[:-3], *gradients]
