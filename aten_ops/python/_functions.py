"""The operators, as typed functions."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from ._library import ops


class ValuesAndIndices(NamedTuple):
    values: Tensor
    indices: Tensor


class ScoresAndPaths(NamedTuple):
    scores: Tensor
    paths: Tensor


def softmax(input: Tensor, dim: int | None, dtype: torch.dtype | None = None) -> Tensor:
    """`exp(input) / sum(exp(input))` along `dim`.

    Args:
        input: Scores of any shape.
        dim: None normalises over the whole tensor. That is not `F.softmax`'s implicit dim.
        dtype: If given, the input is converted to it first.
    """
    result: Tensor = ops.softmax.default(input, dim, dtype)
    return result


def log_softmax(input: Tensor, dim: int | None, dtype: torch.dtype | None = None) -> Tensor:
    """The logarithm of `softmax`, with the same arguments."""
    result: Tensor = ops.log_softmax.default(input, dim, dtype)
    return result


def logsumexp(input: Tensor, dim: int | Sequence[int] | None, keepdim: bool = False) -> Tensor:
    """`log(sum(exp(input)))`. An empty row, or one of only -inf, gives -inf and gradient 0.

    Args:
        input: Scores of any shape. Integers give the default floating dtype.
        dim: One or more dimensions, or None for all.
        keepdim: Whether those stay, with size 1.
    """
    result: Tensor = ops.logsumexp.default(input, [dim] if isinstance(dim, int) else dim, keepdim)
    return result


def multi_margin_loss(
    input: Tensor,
    target: Tensor,
    p: int = 1,
    margin: float = 1.0,
    weight: Tensor | None = None,
    reduction: str = "mean",
) -> Tensor:
    """The multi-class hinge loss, differentiable in `input` and `weight`.

    A sample with scores x and class y loses `weight[y] / C` times the sum over j != y of
    `max(0, margin - x[y] + x[j]) ** p`.

    Args:
        input: Scores (N, C), or (C) for one sample.
        target: Classes (N), int64 or int32.
        p: 1 or 2.
        margin: By how much the target's score should lead.
        weight: A factor for each class, (C).
        reduction: "none", "sum" or "mean", which divides by N.
    """
    result: Tensor = ops.multi_margin_loss.default(input, target, p, margin, weight, reduction)
    return result


def linear_combination(input: Tensor, coefficients: Tensor) -> Tensor:
    """`out[i, ...] = sum over j of coefficients[i, j] * input[j, ...]`.

    Args:
        input: (n, ...), floating, complex, integer or bool.
        coefficients: (m, n), of the input's dtype or, if that is complex, the matching real one.
    """
    result: Tensor = ops.linear_combination.default(input, coefficients)
    return result


def log_matmul(a: Tensor, b: Tensor) -> Tensor:
    """`out[i, j] = log of the sum over k of exp(a[i, k] + b[k, j])`, at any spread of the scores.

    Vectors and batch dimensions follow `torch.matmul`. -inf is the zero of the sum.
    """
    result: Tensor = ops.log_matmul.default(a, b)
    return result


def max_matmul(a: Tensor, b: Tensor) -> ValuesAndIndices:
    """`values[i, j] = max over k of a[i, k] + b[k, j]`, and in `indices` the lowest such k.

    Vectors and batch dimensions follow `torch.matmul`.
    """
    values, indices = ops.max_matmul.default(a, b)
    return ValuesAndIndices(values, indices)


def matrix_exp(input: Tensor) -> Tensor:
    """The exponential of each square matrix in `input` (..., n, n), which is floating or complex.

    On CUDA, matrices larger than 64 x 64 (32 x 32 for float64 and complex types) wait for the GPU
    once, and cannot be captured in a graph.
    """
    result: Tensor = ops.matrix_exp.default(input)
    return result


def widened(tensor: Tensor) -> Tensor:
    """In float32, if it is a 16-bit floating tensor."""
    return tensor.float() if tensor.dtype in (torch.float16, torch.bfloat16) else tensor


def traceable_lengths(lengths: Tensor | None, emissions: Tensor) -> Tensor | None:
    """The compiler takes an operator's tensors on one device only."""
    if lengths is not None and torch.compiler.is_compiling():
        return lengths.to(emissions.device)
    return lengths


def chain_log_partition(
    emissions: Tensor,
    transitions: Tensor,
    start: Tensor | None = None,
    end: Tensor | None = None,
    lengths: Tensor | None = None,
) -> Tensor:
    """The logarithm of the sum of `exp(score)` over all paths of an HMM or CRF, (B).

    A path y scores `start[y[0]] + end[y[-1]]`, plus `emissions[b, t, y[t]]` for each step, plus
    `transitions[y[t - 1], y[t]]` for each step but the first. -inf means impossible.

    Args:
        emissions: (B, T, S). For one sequence (T, S), and then no argument or result has B.
        transitions: (S, S), (B, S, S) or (B, T - 1, S, S). B and T - 1 may be 1.
        start: (S) or (B, S).
        end: The same.
        lengths: (B), int64 or int32, each from 1 to T. Later steps are padding, and affect nothing.
    """
    lengths = traceable_lengths(lengths, emissions)
    result: Tensor = ops.chain_log_partition.default(emissions, transitions, start, end, lengths)
    return result


def chain_marginals(
    emissions: Tensor,
    transitions: Tensor,
    start: Tensor | None = None,
    end: Tensor | None = None,
    lengths: Tensor | None = None,
) -> Tensor:
    """The probability of each state at each step, (B, T, S). See `chain_log_partition`.

    Padding and impossible sequences get 0.
    """
    lengths = traceable_lengths(lengths, emissions)
    result: Tensor = ops.chain_marginals.default(emissions, transitions, start, end, lengths)
    return result


def chain_viterbi(
    emissions: Tensor,
    transitions: Tensor,
    start: Tensor | None = None,
    end: Tensor | None = None,
    lengths: Tensor | None = None,
) -> ScoresAndPaths:
    """The best score (B) and its path (B, T). See `chain_log_partition`.

    Padding and impossible sequences get the state -1. In a tie the lowest last state wins, and
    then the lowest predecessor.
    """
    lengths = traceable_lengths(lengths, emissions)
    scores, paths = ops.chain_viterbi.default(emissions, transitions, start, end, lengths)
    return ScoresAndPaths(scores, paths)
