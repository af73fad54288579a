"""HMMs and linear-chain CRFs."""

from typing import NamedTuple

from torch import Tensor

from .._library import ops
from ._arguments import Indices, as_lengths


class ScoresAndPaths(NamedTuple):
    scores: Tensor
    paths: Tensor


def chain_log_partition(
    emissions: Tensor,
    transitions: Tensor,
    start: Tensor | None = None,
    end: Tensor | None = None,
    lengths: Indices | None = None,
) -> Tensor:
    """The logarithm of the sum of `exp(score)` over all paths of an HMM or CRF, (B).

    A path y scores `start[y[0]] + end[y[-1]]`, plus `emissions[b, t, y[t]]` for each step, plus
    `transitions[y[t - 1], y[t]]` for each step but the first. -inf means impossible.

    Args:
        emissions: (B, T, S). For one sequence (T, S), and then no argument or result has B.
        transitions: (S, S), (B, S, S) or (B, T - 1, S, S). B and T - 1 may be 1.
        start: (S) or (B, S).
        end: The same.
        lengths: (B), int64 or int32, or a list or NumPy array, each from 1 to T. Later steps are
            padding, and affect nothing.
    """
    lengths = as_lengths(lengths, emissions)
    result: Tensor = ops.chain_log_partition.default(emissions, transitions, start, end, lengths)
    return result


def chain_marginals(
    emissions: Tensor,
    transitions: Tensor,
    start: Tensor | None = None,
    end: Tensor | None = None,
    lengths: Indices | None = None,
) -> Tensor:
    """The probability of each state at each step, (B, T, S). See `chain_log_partition`.

    Padding and impossible sequences get 0.
    """
    lengths = as_lengths(lengths, emissions)
    result: Tensor = ops.chain_marginals.default(emissions, transitions, start, end, lengths)
    return result


def chain_viterbi(
    emissions: Tensor,
    transitions: Tensor,
    start: Tensor | None = None,
    end: Tensor | None = None,
    lengths: Indices | None = None,
) -> ScoresAndPaths:
    """The best score (B) and its path (B, T). See `chain_log_partition`.

    Padding and impossible sequences get the state -1. In a tie the lowest last state wins, and
    then the lowest predecessor.
    """
    lengths = as_lengths(lengths, emissions)
    scores, paths = ops.chain_viterbi.default(emissions, transitions, start, end, lengths)
    return ScoresAndPaths(scores, paths)
