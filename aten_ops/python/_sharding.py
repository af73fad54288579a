"""Sharding rules for DTensor.

A rule names the dimensions of an operator's tensors, as einsum does. The operator may be split
along any one name: tensors that have it are sharded, other inputs are replicated, and other outputs
are partial sums. A dimension that is reduced, or broadcast, has the name None, and is never split.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, cast

import torch

from ._library import ops

if TYPE_CHECKING:
    from torch.distributed.tensor import Placement
    from torch.distributed.tensor._dtensor_spec import DTensorSpec as Spec

Names = Sequence[Hashable]
Placements = list["Placement | None"]


@dataclass(frozen=True)
class Signature:
    inputs: Sequence[Names | None]  # None for a tensor that is absent
    outputs: Sequence[Names | None]
    combine: str = "sum"  # the partial results


def _rows(x: Spec, dims: Sequence[int] | None) -> Names:
    reduced = range(x.ndim) if dims is None else [dim % max(x.ndim, 1) for dim in dims]
    return [None if dim in reduced else dim for dim in range(x.ndim)]


def _softmax(x: Spec, dim: int | None, *_: object) -> Signature:
    names = _rows(x, None if dim is None else [dim])
    return Signature([names], [names])


def _softmax_backward(g: Spec, _y: Spec, dim: int | None, *_: object) -> Signature:
    return _logsumexp_backward(g, g, None if dim is None else [dim])


def _logsumexp(x: Spec, dims: Sequence[int] | None, keepdim: bool = False) -> Signature:
    names = _rows(x, dims)
    return Signature([names], [[name for name in names if keepdim or name is not None]])


def _logsumexp_backward(_g: Spec, x: Spec, dims: Sequence[int] | None) -> Signature:
    names = _rows(x, dims)
    return Signature([names, names], [names])


def _margin_inputs(x: Spec, weight: Spec | None, can_split: bool = True) -> list[Names | None]:
    samples = ["sample"] if x.ndim == 2 and x.shape[0] > 1 and can_split else []
    return [samples, samples, None if weight is None else []]


def _multi_margin_loss(
    x: Spec,
    _target: Spec,
    _p: int = 1,
    _margin: float = 1.0,
    weight: Spec | None = None,
    reduction: str = "mean",
) -> Signature:
    # A mean of means is the mean only if the shards are equal.
    can_split = reduction != "mean" or (x.ndim == 2 and x.shape[0] % x.mesh.size() == 0)
    inputs = _margin_inputs(x, weight, can_split)
    output = inputs[1] if reduction == "none" else []
    return Signature(inputs, [output], "avg" if reduction == "mean" else "sum")


def _multi_margin_loss_backward(
    g: Spec,
    x: Spec,
    _target: Spec,
    _p: int,
    _margin: float,
    weight: Spec | None,
    _divisor: int,
    wanted: Sequence[bool],
) -> Signature:
    inputs = _margin_inputs(x, weight)
    return Signature([inputs[1] if g.ndim else [], *inputs], _if_wanted(wanted, inputs[0], []))


def _if_wanted(wanted: Sequence[bool], *gradients: Names | None) -> list[Names | None]:
    return [names if flag else None for flag, names in zip(wanted, gradients, strict=True)]


def _linear_combination(x: Spec, _coefficients: Spec) -> Signature:
    positions = range(1, x.ndim)
    # The gradient of a split along m is a split along the sum. Narrow types would round it twice.
    terms = "n" if x.tensor_meta and x.tensor_meta.dtype.itemsize >= 4 else None
    return Signature([[terms, *positions], ["m", terms]], [["m", *positions]])


def _inner_products(a: Spec, _b: Spec) -> Signature:
    positions = range(1, a.ndim)
    return Signature([["m", *positions], ["n", *positions]], [["m", "n"]])


def _product_names(a: Sequence[int], b: Sequence[int]) -> tuple[Names, Names, Names]:
    """Of the result, a and b. Batch dimensions are named by their distance from the end."""

    def batch(shape: Sequence[int]) -> list[Hashable]:
        return [None if shape[dim] == 1 else dim for dim in range(-len(shape), -2)]

    rows, columns = ["m"] * (len(a) > 1), ["n"] * (len(b) > 1)
    in_a, in_b = batch(a), batch(b)
    out = [dim if dim in in_a + in_b else None for dim in range(-max(len(a), len(b)), -2)]
    return [*out, *rows, *columns], [*in_a, *rows, None], [*in_b, None, *columns]


def _product(results: int, a: Spec, b: Spec) -> Signature:
    out, *operands = _product_names(a.shape, b.shape)
    return Signature(operands, [out] * results)


def _log_matmul_backward(
    _g: Spec, a: Spec, b: Spec, _out: Spec, _record: Spec, wanted: Sequence[bool]
) -> Signature:
    out, *operands = _product_names(a.shape, b.shape)
    return Signature([out, *operands, out, out], _if_wanted(wanted, *operands))


def _log_matmul_marginal(
    a: Spec, b: Spec, on_out: Spec | None, on_a: Spec | None, on_b: Spec | None, kept: int
) -> Signature:
    names = _product_names(a.shape, b.shape)
    factors = _if_wanted([factor is not None for factor in (on_out, on_a, on_b)], *names)
    return Signature([*names[1:], *factors], [names[kept]])


def _max_matmul_backward(
    _g: Spec, _indices: Spec, a: Sequence[int], b: Sequence[int], wanted: Sequence[bool]
) -> Signature:
    out, *operands = _product_names(a, b)
    return Signature([out, out], _if_wanted(wanted, *operands))


def _matrix_exp(*matrices: Spec) -> Signature:
    names = _rows(matrices[0], [-2, -1])
    return Signature([names] * len(matrices), [names])


def _chain(results: int, emissions: Spec, *rest: Spec | None) -> Signature:
    sequences = ["sequence"] if emissions.ndim == 3 and emissions.shape[0] > 1 else []
    inputs: list[Names | None] = [sequences]
    # Transitions, start and end are shared up to these ranks.
    for x, rank in zip(rest, [2, 1, 1, *[0] * len(rest)], strict=False):
        inputs.append(None if x is None else sequences if x.ndim > rank and x.shape[0] > 1 else [])
    return Signature(inputs, [sequences] * results)


def _chain_gradients(emissions: Spec, *rest: Spec | Sequence[bool] | None) -> Signature:
    """The tensors that follow the scores have a row for each sequence, but for two directions."""
    tensors, wanted = cast("list[Spec | None]", rest[:-1]), cast("list[bool]", rest[-1])
    count = 5 if len(wanted) == 5 else len(tensors)
    inputs = _chain(0, emissions, *tensors[:count]).inputs
    scores = inputs[:4]
    directions = [None if x is None else scores[i % 4] for i, x in enumerate(tensors[count:])]
    outputs = [inputs[0], *scores][-len(wanted) :]
    return Signature([*inputs, *directions], _if_wanted(wanted, *outputs))


_RULES: dict[str, Callable[..., Signature]] = {
    "softmax": _softmax,
    "log_softmax": _softmax,
    "_softmax_backward": _softmax_backward,
    "_log_softmax_backward": _softmax_backward,
    "logsumexp": _logsumexp,
    "_logsumexp_backward": _logsumexp_backward,
    "multi_margin_loss": _multi_margin_loss,
    "_multi_margin_loss_backward": _multi_margin_loss_backward,
    "linear_combination": _linear_combination,
    "_inner_products": _inner_products,
    "log_matmul": partial(_product, 1),
    "_log_matmul_direct": partial(_product, 1),
    "_log_matmul_forward": partial(_product, 2),
    "_log_matmul_backward": _log_matmul_backward,
    "_log_matmul_marginal": _log_matmul_marginal,
    "max_matmul": partial(_product, 2),
    "_max_matmul_backward": _max_matmul_backward,
    "matrix_exp": _matrix_exp,
    "_matrix_exp_frechet": _matrix_exp,
    "chain_log_partition": partial(_chain, 1),
    "chain_marginals": partial(_chain, 1),
    "chain_viterbi": partial(_chain, 2),
    "_chain_forward": partial(_chain, 2),
    "_chain_backward": _chain_gradients,
    "_chain_derivative": _chain_gradients,
    "_chain_score": partial(_chain, 1),
    "_chain_score_backward": _chain_gradients,
}


def _register() -> None:
    from torch.distributed.tensor import DTensor, Partial, Replicate, Shard
    from torch.distributed.tensor.experimental import register_sharding

    def placements(
        rule: Callable[..., Signature], *arguments: object
    ) -> list[tuple[Placements, Placements]]:
        signature = rule(*arguments)
        inputs = [names for names in signature.inputs if names is not None]

        def split_along(name: Hashable) -> tuple[Placements, Placements]:
            def place(names: Names, otherwise: Placement) -> Placement:
                if name is None:
                    return Replicate()
                return Shard(names.index(name)) if name in names else otherwise

            partial_sum = Partial(signature.combine)
            outputs = [None if n is None else place(n, partial_sum) for n in signature.outputs]
            return outputs, [place(names, Replicate()) for names in inputs]

        return list(map(split_along, dict.fromkeys([None, *(n for each in inputs for n in each)])))

    known = DTensor._op_dispatcher.sharding_propagator.op_to_schema_info
    for name, rule in _RULES.items():
        op = getattr(ops, name).default
        register_sharding(op)(partial(placements, rule))
        # DTensor caches its choice, by default without regard to arguments that are lists or flags.
        known[op] = replace(known[op], static_argnum=1)


if torch.distributed.is_available():
    _register()
