"""Brings arguments as users have them into the forms that the dispatcher takes."""

from collections.abc import Sequence
from typing import Any, Protocol, SupportsIndex

import torch
from torch import Tensor


class Array(Protocol):
    def __array__(self) -> object: ...


Indices = Tensor | Array | Sequence[int] | Sequence[Sequence[int]] | int
Mask = Tensor | Array | Sequence[bool] | Sequence[Sequence[bool]]
Numbers = Tensor | Array | Sequence[float] | Sequence[Sequence[float]]


def _is_numpy(value: object) -> bool:
    return type(value).__module__ == "numpy"


def _is_list_or_array(value: object) -> bool:
    return not isinstance(value, Tensor) and (
        isinstance(value, (Sequence, int)) or _is_numpy(value)
    )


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
    if _is_list_or_array(given):
        given = torch.tensor(given, device=device)
        # An empty list has no dtype of its own.
        given = given if given.numel() else given.long()
    result: Tensor = given
    return result


def as_lengths(lengths: Indices | None, scores: Tensor) -> Tensor | None:
    if lengths is None:
        return None
    # On the CPU, a length that is out of range throws and does not trip a device assert.
    tensor = as_indices(lengths, "cpu")
    # The compiler takes an operator's tensors on one device only.
    return tensor.to(scores.device) if torch.compiler.is_compiling() else tensor


def as_numbers(numbers: Numbers | None, logits: Tensor) -> Any:  # noqa: ANN401
    """A list or a NumPy array takes the device of `logits`, and the dtype they are computed in."""
    if not _is_list_or_array(numbers):
        return numbers
    dtype = torch.promote_types(logits.dtype, torch.float32)
    return torch.tensor(numbers, dtype=dtype, device=logits.device)


def as_target(target: Indices | Numbers, logits: Tensor) -> Any:  # noqa: ANN401
    """Integers are indices, and floats are probabilities."""
    given: Any = target
    converted = as_indices(given, logits.device)
    is_soft = _is_list_or_array(given) and converted.is_floating_point()
    return as_numbers(given, logits) if is_soft else converted
