"""In a product, batch dimensions are independent, and so are rows of a and columns of b."""

from collections.abc import Hashable, Sequence

from torch import Tensor

from ._signature import Names, Operand, Signature, if_wanted, padded, signature_of

_AS_IN_GRAD = -1  # kAsInGrad in native/products/MaxMatmul.h


def _names(a: Sequence[int], b: Sequence[int]) -> tuple[Names, Names, Names]:
    """Of the result, a and b. Batch dimensions are named by their distance from the end."""

    def batch(shape: Sequence[int]) -> list[Hashable]:
        return [None if shape[dim] == 1 else dim for dim in range(-len(shape), -2)]

    rows, columns = ["m"] * (len(a) > 1), ["n"] * (len(b) > 1)
    in_a, in_b = batch(a), batch(b)
    out = [dim if dim in in_a + in_b else None for dim in range(-max(len(a), len(b)), -2)]
    return [..., *out, *rows, *columns], [..., *in_a, *rows, None], [..., *in_b, None, *columns]


def _align_ranks(*arguments: object) -> list[object]:
    rank = max(x.dim() - 1 for x in arguments if isinstance(x, Tensor))
    return [padded(x, rank) if isinstance(x, Tensor) else x for x in arguments]


def _align_operands(a: Tensor, b: Tensor) -> list[object]:
    """A vector b becomes a column."""
    return _align_ranks(a, b.unsqueeze(2) if b.dim() == 2 else b)


def _align_sizes(
    g: Tensor, indices: Tensor, a: list[int], b: list[int], wanted: list[bool]
) -> list[object]:
    sizes = ([_AS_IN_GRAD, *[1] * (g.dim() - 1 - len(each)), *each] for each in (a, b))
    return [g, indices, *sizes, wanted]


@signature_of("log_matmul", "_log_matmul_direct", align=_align_operands)
def _log_matmul(a: Operand, b: Operand) -> Signature:
    out, *operands = _names(a.shape, b.shape)
    return Signature(operands, [out], broadcasts=True)


@signature_of("max_matmul", align=_align_operands)
def _max_matmul(a: Operand, b: Operand) -> Signature:
    out, *operands = _names(a.shape, b.shape)
    return Signature(operands, [out, out], broadcasts=True)


@signature_of("_log_matmul_forward", align=_align_ranks)
def _log_matmul_forward(a: Operand, b: Operand) -> Signature:
    """It must see the shapes that backward will, where each piece has a gradient of its own."""
    out, *operands = _names(a.shape, b.shape)
    return Signature(operands, [out, out])


@signature_of("_log_matmul_backward", align=_align_ranks)
def _log_matmul_backward(
    _g: Operand, a: Operand, b: Operand, _out: Operand, _record: Operand, wanted: Sequence[bool]
) -> Signature:
    out, *operands = _names(a.shape, b.shape)
    return Signature([out, *operands, out, out], if_wanted(wanted, *operands))


@signature_of("_log_matmul_tangent", align=_align_ranks)
def _log_matmul_tangent(a: Operand, b: Operand, *_: Operand) -> Signature:
    out, *operands = _names(a.shape, b.shape)
    return Signature([*operands, out, out, *operands], [out])


@signature_of("_log_matmul_marginal", align=_align_ranks)
def _log_matmul_marginal(
    a: Operand,
    b: Operand,
    on_out: Operand | None,
    on_a: Operand | None,
    on_b: Operand | None,
    kept: int,
) -> Signature:
    names = _names(a.shape, b.shape)
    factors = if_wanted([factor is not None for factor in (on_out, on_a, on_b)], *names)
    return Signature([*names[1:], *factors], [names[kept]])


@signature_of("_max_matmul_backward", align=_align_sizes)
def _max_matmul_backward(
    _g: Operand, _indices: Operand, a: Sequence[int], b: Sequence[int], wanted: Sequence[bool]
) -> Signature:
    out, *operands = _names(a, b)
    return Signature([out, out], if_wanted(wanted, *operands))
