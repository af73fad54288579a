"""Brings arguments as users have them into the forms that the dispatcher takes."""

from collections.abc import Sequence
from typing import Any, Protocol, SupportsIndex

import torch
from torch import Tensor


class Array(Protocol):
    def __array__(self) -> object: ...


Indices = Tensor | Array | Sequence[int] | Sequence[Sequence[int]] | int


def _is_numpy(value: object) -> bool:
    return type(value).__module__ == "numpy"


def as_number(name: str, value: Any) -> Any:  # noqa: ANN401
    """A NumPy scalar or a tensor of one element, as Python's number. Others pass as they are.

    The dispatcher would cut such a 1.5 down to an integer, and drop a tensor's gradient.
    """
    if isinstance(value, Tensor) and value.requires_grad:
        raise TypeError(f"aten_ops: expected {name} to be a constant, but it requires a gradient")
    return value.item() if isinstance(value, Tensor) or _is_numpy(value) else value


def as_dims(dims: SupportsIndex | Sequence[SupportsIndex] | Array | None) -> object:
    """One dimension or several, as a list."""
    given: Any = dims
    if isinstance(given, Tensor) or _is_numpy(given):
        given = given.tolist()
    if isinstance(given, Sequence):
        return [as_number("dim", dim) for dim in given]
    return [given] if isinstance(given, int) else given


def as_indices(indices: Indices, device: torch.device | str) -> Tensor:
    """A list or a NumPy array goes to `device`. A tensor stays where it is."""
    given: Any = indices
    if isinstance(given, (Sequence, int)) or _is_numpy(given):
        given = torch.tensor(given, device=device)
        # An empty list has no dtype of its own.
        given = given if given.numel() else given.long()
    result: Tensor = given
    return result
