"""The samples of a loss are independent."""

from collections.abc import Sequence
from typing import Any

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


def _logits(
    x: Operand, target: Operand, weight: Operand | None
) -> tuple[Names, list[Names | None]]:
    """The names of a cross-entropy's rows, and those of its logits, target and weight."""
    rows = [dim for dim in range(x.ndim) if dim != 1 and x.ndim > 1]
    logits = [*rows[:1], None, *rows[1:]]
    targets = logits if target.dtype.is_floating_point else rows
    return rows, [logits, targets, None if weight is None else []]


@signature_of("_cross_entropy")
def _cross_entropy(
    x: Operand, target: Operand, weight: Operand | None, _ignored: int, reduction: str, *_: object
) -> Signature:
    rows, inputs = _logits(x, target, weight)
    if reduction == "mean":
        # The public operator divides a sum instead.
        return Signature([None if names is None else [] for names in inputs], [[], [], []])
    losses = rows if reduction == "none" else []
    return Signature(inputs, [losses, losses, [None, *rows]])


@signature_of("_cross_entropy_backward")
def _cross_entropy_backward(
    g: Operand,
    divisor: Operand | None,
    _record: Operand,
    x: Operand,
    target: Operand,
    weight: Operand | None,
    *_: object,
) -> Signature:
    rows, inputs = _logits(x, target, weight)
    incoming = [rows if g.ndim else [], None if divisor is None else []]
    return Signature([*incoming, [None, *rows], *inputs], [inputs[0]])


@signature_of("_token_log_probs")
def _token_log_probs(_x: Operand, index: Operand, *_: object) -> Signature:
    rows = [..., *range(index.ndim)]
    return Signature([rows, rows], [rows, rows, rows, [None, *rows]])


@signature_of("_token_log_probs_backward")
def _token_log_probs_backward(
    g_log_probs: Operand | None,
    g_entropy: Operand | None,
    g_logsumexp: Operand | None,
    _record: Operand,
    _x: Operand,
    index: Operand,
    *_: object,
) -> Signature:
    rows = [..., *range(index.ndim)]
    incoming = [None if g is None else rows for g in (g_log_probs, g_entropy, g_logsumexp)]
    return Signature([*incoming, [None, *rows], rows, rows], [rows])


def _linear(index: Operand, bias: Operand | None, shares: Operand | None) -> list[Names | None]:
    """The names of the input, the weight, the bias, the index and the shares."""
    tokens = [..., *range(index.ndim)]
    return [tokens, [], None if bias is None else [], tokens, None if shares is None else []]


@signature_of("_linear_logits")
def _linear_logits(
    _x: Operand,
    _w: Operand,
    bias: Operand | None,
    index: Operand,
    shares: Operand | None,
    *_: object,
) -> Signature:
    inputs = _linear(index, bias, shares)
    return Signature(inputs, [inputs[0]] * 6)


@signature_of("_linear_logits_backward")
def _linear_logits_backward(*arguments: Any) -> Signature:  # noqa: ANN401
    grads, (bias, index, shares), wanted = arguments[:4], arguments[8:11], arguments[-1]
    inputs = _linear(index, bias, shares)
    tokens = inputs[0]
    incoming = [None if g is None else tokens for g in grads]
    return Signature([*incoming, tokens, tokens, *inputs], if_wanted(wanted, tokens, [], []))
