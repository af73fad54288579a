"""A linear combination is a matrix product, whose columns are the positions in a slice."""

from ._signature import Operand, Signature, signature_of


@signature_of("linear_combination")
def _linear_combination(x: Operand, _coefficients: Operand) -> Signature:
    positions = [..., *range(1, x.ndim)]
    # Partial sums in a narrow type would be rounded twice.
    terms = "n" if x.dtype.itemsize >= 4 else None
    return Signature([[terms, *positions], ["m", terms]], [["m", *positions]])


@signature_of("_inner_products")
def _inner_products(a: Operand, _b: Operand) -> Signature:
    positions = range(1, a.ndim)
    return Signature([["m", *positions], ["n", *positions]], [["m", "n"]])
