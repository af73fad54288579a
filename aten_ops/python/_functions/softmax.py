"""softmax, log_softmax and logsumexp."""

from collections.abc import Sequence
from typing import SupportsIndex

import torch
from torch import Tensor

from .._library import ops
from ._arguments import Array, as_dims, as_number


def softmax(input: Tensor, dim: SupportsIndex | None, dtype: torch.dtype | None = None) -> Tensor:
    """`exp(input) / sum(exp(input))` along `dim`.

    Args:
        input: Scores of any shape.
        dim: None normalises over the whole tensor. That is not `F.softmax`'s implicit dim.
        dtype: If given, the input is converted to it first.
    """
    result: Tensor = ops.softmax.default(input, as_number("dim", dim), dtype)
    return result


def log_softmax(
    input: Tensor, dim: SupportsIndex | None, dtype: torch.dtype | None = None
) -> Tensor:
    """The logarithm of `softmax`, with the same arguments."""
    result: Tensor = ops.log_softmax.default(input, as_number("dim", dim), dtype)
    return result


def logsumexp(
    input: Tensor,
    dim: SupportsIndex | Sequence[SupportsIndex] | Array | None,
    keepdim: bool = False,
) -> Tensor:
    """`log(sum(exp(input)))`. An empty row, or one of only -inf, gives -inf and gradient 0.

    Args:
        input: Scores of any shape. Integers give the default floating dtype.
        dim: One or more dimensions, or None for all.
        keepdim: Whether those stay, with size 1.
    """
    result: Tensor = ops.logsumexp.default(input, as_dims(dim), as_number("keepdim", keepdim))
    return result
