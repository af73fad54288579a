"""Linear combinations."""

from torch import Tensor

from .._library import ops


def linear_combination(input: Tensor, coefficients: Tensor) -> Tensor:
    """`out[i, ...] = sum over j of coefficients[i, j] * input[j, ...]`.

    Args:
        input: (n, ...), floating, complex, integer or bool.
        coefficients: (m, n), of the input's dtype or, if that is complex, the matching real one.
    """
    result: Tensor = ops.linear_combination.default(input, coefficients)
    return result
