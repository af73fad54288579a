"""CTC, forced alignment and the RNN transducer."""

import itertools
import statistics
from typing import Any, NamedTuple

from torch import Tensor

from .._library import ops
from ._arguments import Indices, as_lengths, as_number


class LabelsAndScores(NamedTuple):
    labels: Tensor
    scores: Tensor


class TokenSpan(NamedTuple):
    token: int
    start: int
    end: int  # the frame after its last
    score: float


def ctc_loss(
    logits: Tensor,
    targets: Indices,
    input_lengths: Indices,
    target_lengths: Indices,
    blank: int = 0,
    reduction: str = "mean",
    zero_infinity: bool = False,
    *,
    normalize: bool = True,
) -> Tensor:
    """Connectionist temporal classification, with the arguments of `F.ctc_loss`.

    A target that no path spells has the loss inf and the gradient 0.

    Args:
        logits: (T, B, V), or (T, V) for one sequence.
        targets: (B, U) with any padding, or all labels in one vector. No label may be the blank.
        input_lengths: (B). These three are int64 or int32, on either device, or lists or arrays.
        target_lengths: (B).
        blank: The class that stands for no label.
        reduction: "none", "sum" or "mean", which first divides each loss by its number of labels.
        zero_infinity: Whether an infinite loss becomes 0.
        normalize: Whether to apply `log_softmax`, which leaves log-probabilities as they are.
            Otherwise the scores are used as given, and their gradient is minus the posterior.
    """
    indices = (as_lengths(each, logits) for each in (targets, input_lengths, target_lengths))
    result: Tensor = ops.ctc_loss.default(
        logits, *indices, as_number("blank", blank), reduction, zero_infinity, normalize=normalize
    )
    return result


def rnnt_loss(
    logits: Tensor,
    targets: Indices,
    logit_lengths: Indices,
    target_lengths: Indices,
    blank: int = -1,
    *,
    reduction: str = "mean",
    normalize: bool = True,
) -> Tensor:
    """The RNN transducer's loss, in torchaudio's layout. See `ctc_loss` for what they share.

    Args:
        logits: (B, T, U + 1, V).
        targets: (B, U).
        logit_lengths: (B).
        target_lengths: (B).
        blank: If it is negative, it counts from the last class.
        reduction: "none", "sum", or "mean" over the batch.
        normalize: Whether to apply `log_softmax`.
    """
    indices = (as_lengths(each, logits) for each in (targets, logit_lengths, target_lengths))
    result: Tensor = ops.rnnt_loss.default(
        logits, *indices, as_number("blank", blank), reduction=reduction, normalize=normalize
    )
    return result


def forced_align(
    log_probs: Tensor,
    targets: Indices,
    input_lengths: Indices | None = None,
    target_lengths: Indices | None = None,
    blank: int = 0,
) -> LabelsAndScores:
    """The label at each frame of the best CTC path that spells each target, and its score: (B, T).

    Padding gets -1 and 0, and a sequence that cannot be aligned -1 and -inf. In a tie, the path
    that is furthest along at the last frame where they differ wins.

    Args:
        log_probs: (B, T, V). For one sequence (T, V), and then no argument or result has B.
        targets: (B, U).
        input_lengths: (B). By default, T.
        target_lengths: (B). By default, U.
        blank: The class that stands for no label.
    """
    indices = (as_lengths(each, log_probs) for each in (targets, input_lengths, target_lengths))
    return LabelsAndScores(
        *ops.forced_align.default(log_probs, *indices, as_number("blank", blank))
    )


def _spans(labels: list[int], scores: list[float], blank: int) -> list[TokenSpan]:
    spans, start = [], 0
    for token, frames in itertools.groupby(labels):
        end = start + len(list(frames))
        if token not in (blank, -1):
            spans.append(TokenSpan(token, start, end, statistics.fmean(scores[start:end])))
        start = end
    return spans


def token_spans(labels: Tensor, scores: Tensor, blank: int = 0) -> list[Any]:
    """The frames that each token of a path takes, and the mean of their scores.

    Args:
        labels: As `forced_align` gives them. (T) gives a list of `TokenSpan`, and (B, T) a list of
            such lists. That of a sequence that could not be aligned is empty.
        scores: Of the same shape. Pass `scores.exp()` for mean probabilities.
        blank: The class that stands for no label.
    """
    if labels.dim() not in (1, 2) or labels.is_floating_point() or labels.shape != scores.shape:
        raise ValueError(
            "token_spans: expected integer labels and their scores, both (T) or (B, T), but got "
            f"{labels.dtype} {list(labels.shape)} and {scores.dtype} {list(scores.shape)}"
        )
    blank = as_number("blank", blank)
    if labels.dim() == 1:
        return _spans(labels.tolist(), scores.tolist(), blank)
    return [_spans(*each, blank) for each in zip(labels.tolist(), scores.tolist(), strict=True)]
