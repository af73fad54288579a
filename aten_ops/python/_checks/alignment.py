import torch
from torch import Tensor
from torch.nn import functional

from .._functions.alignment import ctc_loss, forced_align, rnnt_loss
from . import Case, Function


def _ctc(loss: Function, logits: Tensor) -> Tensor:
    frames, sequences, classes = logits.shape
    targets = torch.arange(frames // 4, device=logits.device) % (classes - 1) + 1
    lengths = [frames] * sequences, [frames // 4] * sequences
    return loss(logits, targets.expand(sequences, -1), *lengths, reduction="none")


def _stock_ctc(logits: Tensor, *rest: object, reduction: str) -> Tensor:
    loss: Function = functional.ctc_loss
    return loss(logits.log_softmax(2), *rest, reduction=reduction)


def _one_label(scores: Tensor) -> list[list[int]]:
    return [[1]] * scores.size(0)


def _rnnt(logits: Tensor) -> Tensor:
    lengths = [logits.size(1)] * len(logits), [1] * len(logits)
    return rnnt_loss(logits, _one_label(logits), *lengths, 0, reduction="none")


def _rnnt_by_formula(logits: Tensor) -> Tensor:
    """A path is the frame at which it takes its one label."""
    log_probs = logits.log_softmax(3)
    before, after = log_probs[..., 0].unbind(2)
    blanks = before.cumsum(1) - before + after.flip(1).cumsum(1).flip(1)
    return -(blanks + log_probs[:, :, 0, 1]).logsumexp(1)


def _best_score(scores: Tensor) -> Tensor:
    return forced_align(scores, _one_label(scores)).scores.sum(1)


def _best_score_by_formula(scores: Tensor) -> Tensor:
    """A path is the run of frames that its one label takes."""
    gains = scores[..., 1] - scores[..., 0]
    sums = gains.cumsum(1)
    return scores[..., 0].sum(1) + (sums - (sums - gains).cummin(1).values).amax(1)


def cases(random: Function, _scale: int) -> list[Case]:
    return [
        Case(
            "ctc_loss",
            lambda x: _ctc(ctc_loss, x),
            lambda x: _ctc(_stock_ctc, x),
            (random(200, 32, 32),),
        ),
        Case("forced_align", _best_score, _best_score_by_formula, (random(32, 200, 32),)),
        Case("rnnt_loss", _rnnt, _rnnt_by_formula, (random(32, 200, 2, 256),)),
    ]
