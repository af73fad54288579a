"""The sequences of a batch are independent, unless their targets are concatenated."""

from ._signature import Names, Operand, Signature, signature_of


def _names(logits: Operand, targets: Operand) -> tuple[Names, Names]:
    """Those of the logits and the record, and those of every other tensor."""
    if targets.ndim == 1:
        return [], []
    return ["sequence"] if logits.ndim == 4 else [None, "sequence"], ["sequence"]


@signature_of("_lattice_loss")
def _loss(logits: Operand, targets: Operand, *_: object) -> Signature:
    nodes, rest = _names(logits, targets)
    return Signature([nodes, *[rest] * 3], [rest])


@signature_of("_lattice_forward")
def _forward(logits: Operand, targets: Operand, *_: object) -> Signature:
    nodes, rest = _names(logits, targets)
    return Signature([nodes, *[rest] * 3], [rest, rest, nodes, rest])


@signature_of("_lattice_backward")
def _backward(*arguments: Operand) -> Signature:
    nodes, rest = _names(*arguments[4:6])
    return Signature([rest, rest, nodes, rest, nodes, *[rest] * 3], [nodes])


@signature_of("_forced_align")
def _forced_align(*arguments: object) -> Signature:
    inputs = [None if x is None else ["sequence"] for x in arguments[:4]]
    return Signature(inputs, [["sequence"]] * 2)
