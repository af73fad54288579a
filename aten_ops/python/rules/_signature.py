"""How a family states which dimensions of an operator are independent.

A signature names the dimensions of the operator's tensors, as einsum does. The work can be cut
along any one name: tensors that have it are cut, other inputs serve each piece whole, and other
outputs are partial results. A dimension that is reduced or broadcast has the name None, and so
have those after the last name. `...` marks where the operator takes one more such dimension.

DTensor cuts a call along a name. vmap does the reverse, and joins calls along one.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch._ops import OpOverload

from .._library import ops

Names = Sequence[Hashable]


@dataclass(frozen=True)
class Operand:
    """What a signature may know of a tensor argument."""

    shape: Sequence[int]
    dtype: torch.dtype

    @property
    def ndim(self) -> int:
        return len(self.shape)


@dataclass(frozen=True)
class Signature:
    inputs: Sequence[Names | None]  # for each tensor parameter; None if the tensor is absent
    outputs: Sequence[Names | None]
    combine: str = "sum"  # the partial results, or "avg"
    broadcasts: bool = False  # whether a size of 1 at `...` serves all

    @property
    def given(self) -> list[Names]:
        return [names for names in self.inputs if names is not None]

    @property
    def names(self) -> list[Hashable]:
        found = dict.fromkeys(name for names in self.given for name in names)
        return [name for name in found if name not in (None, ...)]


Describe = Callable[..., Signature]
Align = Callable[..., Sequence[object]]


@dataclass(frozen=True)
class Rule:
    op: OpOverload
    describe: Describe
    align: Align

    def with_defaults(self, given: Sequence[Any]) -> list[Any]:
        return [*given, *(each.default_value for each in self.op._schema.arguments[len(given) :])]


RULES: list[Rule] = []


def signature_of(
    *names: str, align: Align = lambda *arguments: arguments
) -> Callable[[Describe], Describe]:
    """Decorates a function from all of an operator's arguments, with Operands for its tensors.

    Args:
        names: The operators that it describes.
        align: Adjusts the arguments once each tensor has a new first dimension for `...`. It shifts
            an argument that counts dimensions, for instance.
    """

    def add(describe: Describe) -> Describe:
        RULES.extend(Rule(getattr(ops, name).default, describe, align) for name in names)
        return describe

    return add


def dimension_of(name: Hashable, names: Names) -> int:
    """For `...`, the place of the new dimension."""
    return names.index(name) if name is ... else [n for n in names if n is not ...].index(name)


def if_wanted(wanted: Sequence[bool], *gradients: Names | None) -> list[Names | None]:
    return [names if flag else None for flag, names in zip(wanted, gradients, strict=True)]


def padded(stack: Tensor, rank: int) -> Tensor:
    """With ones after the first size, so that at least `rank` sizes follow it."""
    return stack[(slice(None), *[None] * (rank + 1 - stack.dim()))]
