"""HMMs and linear-chain CRFs."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from torch import Generator, Tensor

from .._library import ops
from ._arguments import Indices, as_dims, as_lengths, as_number


class ScoresAndPaths(NamedTuple):
    scores: Tensor
    paths: Tensor


class Posterior(NamedTuple):
    log_partition: Tensor
    log_marginals: Tensor
    transition_counts: Tensor


class Filtered(NamedTuple):
    log_filtered: Tensor
    log_normalizers: Tensor


class Bands(NamedTuple):
    """Transitions of which only some diagonals are possible.

    `scores[k, i]`, or `scores[b, k, i]`, scores the move from state i to i + `offsets[k]`. Entries
    of moves that would leave the states are ignored.
    """

    scores: Tensor
    offsets: Sequence[int]


def _call(name: str, emissions: Tensor, transitions: Tensor | Bands, *rest: object) -> Any:  # noqa: ANN401
    op = getattr(ops, name)
    if isinstance(transitions, Bands):
        return op.banded(emissions, transitions.scores, as_dims(transitions.offsets), *rest)
    return op.default(emissions, transitions, *rest)


def _matrices(name: str, transitions: Tensor) -> Tensor:
    if isinstance(transitions, Bands):
        raise TypeError(f"{name}: expected transitions to be a tensor of matrices, but got Bands")
    return transitions


def chain_log_partition(
    emissions: Tensor,
    transitions: Tensor | Bands,
    start: Tensor | None = None,
    end: Tensor | None = None,
    lengths: Indices | None = None,
) -> Tensor:
    """The logarithm of the sum of `exp(score)` over all paths of an HMM or CRF, (B).

    A path y scores `start[y[0]] + end[y[-1]]`, plus `emissions[b, t, y[t]]` for each step, plus
    `transitions[y[t - 1], y[t]]` for each step but the first. -inf means impossible.

    Args:
        emissions: (B, T, S). For one sequence (T, S), and then no argument or result has B.
        transitions: (S, S), (B, S, S) or (B, T - 1, S, S). B and T - 1 may be 1. Or `Bands`.
        start: (S) or (B, S).
        end: The same.
        lengths: (B), int64 or int32, or a list or NumPy array, each from 0 to T. Later steps are
            padding, and affect nothing.
    """
    lengths = as_lengths(lengths, emissions)
    result: Tensor = _call("chain_log_partition", emissions, transitions, start, end, lengths)
    return result


def chain_marginals(
    emissions: Tensor,
    transitions: Tensor | Bands,
    start: Tensor | None = None,
    end: Tensor | None = None,
    lengths: Indices | None = None,
) -> Tensor:
    """The probability of each state at each step, (B, T, S). See `chain_log_partition`.

    Padding and impossible sequences get 0.
    """
    lengths = as_lengths(lengths, emissions)
    result: Tensor = _call("chain_marginals", emissions, transitions, start, end, lengths)
    return result


def chain_viterbi(
    emissions: Tensor,
    transitions: Tensor | Bands,
    start: Tensor | None = None,
    end: Tensor | None = None,
    lengths: Indices | None = None,
) -> ScoresAndPaths:
    """The best score (B) and its path (B, T). See `chain_log_partition`.

    Padding and impossible sequences get the state -1. In a tie the lowest last state wins, and
    then the lowest predecessor.
    """
    lengths = as_lengths(lengths, emissions)
    scores, paths = _call("chain_viterbi", emissions, transitions, start, end, lengths)
    return ScoresAndPaths(scores, paths)


def chain_posterior(
    emissions: Tensor,
    transitions: Tensor,
    start: Tensor | None = None,
    end: Tensor | None = None,
    lengths: Indices | None = None,
) -> Posterior:
    """An E-step. See `chain_log_partition`.

    It gives the log-partition (B), the logarithms of the marginals (B, T, S), which are -inf in the
    padding, and the expected number of each transition, in the shape of `transitions`.
    """
    transitions, lengths = _matrices("chain_posterior", transitions), as_lengths(lengths, emissions)
    return Posterior(*ops.chain_posterior.default(emissions, transitions, start, end, lengths))


def chain_filter(
    emissions: Tensor,
    transitions: Tensor,
    start: Tensor | None = None,
    lengths: Indices | None = None,
) -> Filtered:
    """log p(state at t | steps up to t), (B, T, S), and each step's log-normaliser, (B, T).

    The normalisers add up to `chain_log_partition`. Padding gets -inf and 0. In a stream, the next
    chunk starts from `log_matmul(log_filtered[:, -1], transitions)`.
    """
    transitions, lengths = _matrices("chain_filter", transitions), as_lengths(lengths, emissions)
    return Filtered(*ops.chain_filter.default(emissions, transitions, start, lengths))


def chain_sample(
    emissions: Tensor,
    transitions: Tensor,
    start: Tensor | None = None,
    end: Tensor | None = None,
    lengths: Indices | None = None,
    *,
    num_samples: int = 1,
    generator: Generator | None = None,
) -> Tensor:
    """Paths drawn from the posterior, (num_samples, B, T). See `chain_log_partition`.

    Padding and impossible sequences get the state -1.
    """
    transitions, lengths = _matrices("chain_sample", transitions), as_lengths(lengths, emissions)
    options = {"num_samples": as_number("num_samples", num_samples), "generator": generator}
    result: Tensor = ops.chain_sample.default(
        emissions, transitions, start, end, lengths, **options
    )
    return result
