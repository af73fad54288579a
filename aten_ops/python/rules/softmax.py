"""The rows of softmax, log_softmax and logsumexp are independent."""

from collections.abc import Sequence

from torch import Tensor

from ._signature import Names, Operand, Signature, padded, signature_of


def _rows(x: Operand, dims: Sequence[int] | None) -> Names:
    reduced = range(x.ndim) if dims is None else [dim % max(x.ndim, 1) for dim in dims]
    return [..., *(None if dim in reduced else dim for dim in range(x.ndim))]


def _shifted(dim: int) -> int:
    return dim + 1 if dim >= 0 else dim


def _align_dim(stacks: Sequence[Tensor], dim: int | None) -> list[object]:
    if dim is None:
        return [*(padded(x, 1).flatten(1) for x in stacks), 1]
    return [*(padded(x, 1) for x in stacks), _shifted(dim)]


def _align_dims(stacks: Sequence[Tensor], dims: Sequence[int] | None) -> list[object]:
    rows = [padded(x, 1) for x in stacks]
    return [*rows, [_shifted(dim) for dim in dims or range(rows[0].dim() - 1)]]


@signature_of("softmax", "log_softmax", align=lambda x, dim, dtype: [*_align_dim([x], dim), dtype])
def _softmax(x: Operand, dim: int | None, _dtype: object) -> Signature:
    names = _rows(x, None if dim is None else [dim])
    return Signature([names], [names])


@signature_of(
    "_softmax_backward",
    "_log_softmax_backward",
    align=lambda g, y, dim, dtype: [*_align_dim([g, y], dim), dtype],
)
def _softmax_backward(g: Operand, y: Operand, dim: int | None, _dtype: object) -> Signature:
    return _logsumexp_backward(g, y, None if dim is None else [dim])


@signature_of("logsumexp", align=lambda x, dims, _keepdim: _align_dims([x], dims))
def _logsumexp(x: Operand, dims: Sequence[int] | None, keepdim: bool) -> Signature:
    names = _rows(x, dims)
    return Signature([names], [[name for name in names if keepdim or name is not None]])


@signature_of("_logsumexp_backward", align=lambda g, x, dims: _align_dims([g, x], dims))
def _logsumexp_backward(_g: Operand, x: Operand, dims: Sequence[int] | None) -> Signature:
    names = _rows(x, dims)
    return Signature([names, names], [names])
