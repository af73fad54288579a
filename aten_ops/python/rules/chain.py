"""The sequences of a batch are independent."""

from typing import Any

from ._signature import Names, Operand, Signature, if_wanted, signature_of


def _inputs(emissions: Operand, *rest: object) -> list[Names | None]:
    """The tensors come first, and those after the scores have a row for each sequence."""
    sequences = ["sequence"] if emissions.ndim == 3 and emissions.shape[0] > 1 else []
    inputs: list[Names | None] = [sequences]
    # Transitions, start and end are shared up to these ranks.
    for x, rank in zip(rest, [2, 1, 1, *[0] * len(rest)], strict=False):
        is_own = isinstance(x, Operand) and x.ndim > rank and x.shape[0] > 1
        inputs.append((sequences if is_own else []) if isinstance(x, Operand) else None)
    return inputs


@signature_of("chain_log_partition", "chain_marginals", "_chain_score", "_banded_marginals")
def _one_result(emissions: Operand, *rest: object) -> Signature:
    inputs = _inputs(emissions, *rest)
    return Signature(inputs, [inputs[0]])


@signature_of("_chain_sample")
def _sample(emissions: Operand, *rest: object) -> Signature:
    inputs = _inputs(emissions, *rest[:-1])
    return Signature([*inputs, inputs[0]], [inputs[0]])


@signature_of(
    "chain_viterbi", "_chain_forward", "_chain_filter", "_banded_forward", "_banded_viterbi"
)
def _two_results(emissions: Operand, *rest: object) -> Signature:
    inputs = _inputs(emissions, *rest)
    return Signature(inputs, [inputs[0]] * 2)


@signature_of("_chain_posterior")
def _posterior(emissions: Operand, *rest: object) -> Signature:
    inputs = _inputs(emissions, *rest)
    return Signature(inputs, [inputs[0], inputs[0], inputs[1]])


@signature_of(
    "_chain_backward",
    "_chain_derivative",
    "_chain_score_backward",
    "_chain_pull_back",
    "_banded_backward",
    "_banded_score_backward",
)
def _gradients(emissions: Operand, *rest: Any) -> Signature:  # noqa: ANN401
    """Only `_chain_derivative` has five results, and two directions."""
    tensors, wanted = rest[:-1], rest[-1]
    count = 5 if len(wanted) == 5 else len(tensors)
    inputs = _inputs(emissions, *tensors[:count])
    scores = inputs[:4]
    directions = [None if x is None else scores[i % 4] for i, x in enumerate(tensors[count:])]
    outputs = [inputs[0], *scores][-len(wanted) :]
    return Signature([*inputs, *directions], if_wanted(wanted, *outputs))
