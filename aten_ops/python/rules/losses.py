"""The samples of a loss are independent."""

from collections.abc import Sequence

from ._signature import Names, Operand, Signature, if_wanted, signature_of


def _inputs(x: Operand, weight: Operand | None) -> list[Names | None]:
    samples = ["sample"] if x.ndim == 2 and x.shape[0] > 1 else []
    return [samples, samples, None if weight is None else []]


@signature_of("multi_margin_loss")
def _multi_margin_loss(
    x: Operand, _target: Operand, _p: int, _margin: float, weight: Operand | None, reduction: str
) -> Signature:
    inputs = _inputs(x, weight)
    output = inputs[1] if reduction == "none" else []
    return Signature(inputs, [output], "avg" if reduction == "mean" else "sum")


@signature_of("_multi_margin_loss_backward")
def _multi_margin_loss_backward(
    g: Operand,
    x: Operand,
    _target: Operand,
    _p: int,
    _margin: float,
    weight: Operand | None,
    _divisor: int,
    wanted: Sequence[bool],
) -> Signature:
    inputs = _inputs(x, weight)
    return Signature([inputs[1] if g.ndim else [], *inputs], if_wanted(wanted, inputs[0], []))
