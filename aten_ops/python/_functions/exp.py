"""The matrix exponential."""

from torch import Tensor

from .._library import ops


def matrix_exp(input: Tensor) -> Tensor:
    """The exponential of each square matrix in `input` (..., n, n), which is floating or complex.

    On CUDA, matrices larger than 64 x 64 (32 x 32 for float64 and complex types) wait for the GPU
    once, and cannot be captured in a graph.
    """
    result: Tensor = ops.matrix_exp.default(input)
    return result
