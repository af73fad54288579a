"""Matrix products in the log and the max-plus semiring."""

from typing import NamedTuple

from torch import Tensor

from .._library import ops


class ValuesAndIndices(NamedTuple):
    values: Tensor
    indices: Tensor


def log_matmul(a: Tensor, b: Tensor) -> Tensor:
    """`out[i, j] = log of the sum over k of exp(a[i, k] + b[k, j])`, at any spread of the scores.

    Vectors and batch dimensions follow `torch.matmul`. -inf is the zero of the sum.
    """
    result: Tensor = ops.log_matmul.default(a, b)
    return result


def max_matmul(a: Tensor, b: Tensor) -> ValuesAndIndices:
    """`values[i, j] = max over k of a[i, k] + b[k, j]`, and in `indices` the lowest such k.

    Vectors and batch dimensions follow `torch.matmul`.
    """
    values, indices = ops.max_matmul.default(a, b)
    return ValuesAndIndices(values, indices)
