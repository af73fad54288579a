"""Derives the rules for DTensor: an operator may be sharded along any one name of its signature."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from ._signature import Names, Operand, Rule, dimension_of

if TYPE_CHECKING:
    from torch.distributed.tensor import Placement

    Placements = list[Placement | None]


def _placements(rule: Rule, *given: object) -> list[tuple[Placements, Placements]]:
    """Of the outputs and of the inputs, for each way to run the operator on shards."""
    from torch.distributed.tensor import Partial, Replicate, Shard
    from torch.distributed.tensor._dtensor_spec import DTensorSpec

    def operand(x: object) -> object:
        if isinstance(x, DTensorSpec) and x.tensor_meta:
            return Operand(x.shape, x.tensor_meta.dtype)
        return x

    signature = rule.describe(*map(operand, rule.with_defaults(given)))
    specs = [x for x in given if isinstance(x, DTensorSpec)]

    def place(name: Hashable, names: Names, otherwise: Placement) -> Placement:
        if name is None:
            return Replicate()
        return Shard(dimension_of(name, names)) if name in names else otherwise

    def has_equal_shards(name: Hashable) -> bool:
        return all(
            x.shape[dimension_of(name, names)] % x.mesh.size() == 0
            for x, names in zip(specs, signature.given, strict=True)
            if name in names
        )

    # A mean of means is the mean only if the shards are equal.
    choices = [n for n in signature.names if signature.combine == "sum" or has_equal_shards(n)]
    combined = Partial(signature.combine)
    return [
        (
            [
                None if names is None else place(name, names, combined)
                for names in signature.outputs
            ],
            [place(name, names, Replicate()) for names in signature.given],
        )
        for name in [None, *choices]
    ]


def register(rules: Iterable[Rule]) -> None:
    from torch.distributed.tensor import DTensor
    from torch.distributed.tensor.experimental import register_sharding

    known = DTensor._op_dispatcher.sharding_propagator.op_to_schema_info
    for rule in rules:
        register_sharding(rule.op)(partial(_placements, rule))
        # DTensor caches its choice, by default without regard to arguments that are lists or flags.
        known[rule.op] = replace(known[rule.op], static_argnum=1)
