"""The sequences of a batch are independent."""

from collections.abc import Sequence
from typing import cast

from ._signature import Names, Operand, Signature, if_wanted, signature_of


def _inputs(emissions: Operand, *rest: Operand | None) -> list[Names | None]:
    sequences = ["sequence"] if emissions.ndim == 3 and emissions.shape[0] > 1 else []
    inputs: list[Names | None] = [sequences]
    # Transitions, start and end are shared up to these ranks.
    for x, rank in zip(rest, [2, 1, 1, *[0] * len(rest)], strict=False):
        inputs.append(None if x is None else sequences if x.ndim > rank and x.shape[0] > 1 else [])
    return inputs


@signature_of("chain_log_partition", "chain_marginals", "_chain_score")
def _one_result(emissions: Operand, *rest: Operand | None) -> Signature:
    inputs = _inputs(emissions, *rest)
    return Signature(inputs, [inputs[0]])


@signature_of("chain_viterbi", "_chain_forward")
def _two_results(emissions: Operand, *rest: Operand | None) -> Signature:
    inputs = _inputs(emissions, *rest)
    return Signature(inputs, [inputs[0]] * 2)


@signature_of("_chain_backward", "_chain_derivative", "_chain_score_backward")
def _gradients(emissions: Operand, *rest: Operand | Sequence[bool] | None) -> Signature:
    """The tensors that follow the scores have a row for each sequence, but for two directions."""
    tensors, wanted = cast("list[Operand | None]", rest[:-1]), cast("list[bool]", rest[-1])
    count = 5 if len(wanted) == 5 else len(tensors)
    inputs = _inputs(emissions, *tensors[:count])
    scores = inputs[:4]
    directions = [None if x is None else scores[i % 4] for i, x in enumerate(tensors[count:])]
    outputs = [inputs[0], *scores][-len(wanted) :]
    return Signature([*inputs, *directions], if_wanted(wanted, *outputs))
