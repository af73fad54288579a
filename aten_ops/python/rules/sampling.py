"""The rows are independent, and a setting broadcasts to them."""

from torch import Tensor

from ._signature import Names, Operand, Signature, padded, signature_of


def _align(logits: Tensor, *rest: object) -> list[object]:
    return [logits, *(padded(x, logits.dim() - 2) if isinstance(x, Tensor) else x for x in rest)]


def _names(logits: Operand, *per_row: Operand | None) -> tuple[Names, list[Names | None]]:
    """Those of the rows, and those of the inputs."""
    rows = [dim if size != 1 else None for dim, size in enumerate(logits.shape[:-1])]

    def of(x: Operand) -> Names:
        own = zip(x.shape, rows[len(rows) - x.ndim :], strict=True)
        return [..., *(name if size != 1 else None for size, name in own)]

    return [..., *rows], [[..., *rows], *(None if x is None else of(x) for x in per_row)]


@signature_of("_sample", align=_align)
def _sample(logits: Operand, *rest: Operand | None) -> Signature:
    rows, inputs = _names(logits, *rest[:4], rest[8])
    return Signature(inputs, [rows, rows])


@signature_of("_filter_logits", align=_align)
def _filter(logits: Operand, *rest: Operand | None) -> Signature:
    rows, inputs = _names(logits, *rest[:4])
    return Signature(inputs, [rows])


@signature_of("_sample_backward", align=_align)
def _backward(logits: Operand, *rest: Operand | None) -> Signature:
    rows, inputs = _names(logits, *rest[:4], *rest[8:])
    return Signature(inputs, [rows])
