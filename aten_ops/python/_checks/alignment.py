import torch
from torch import Tensor
from torch.nn import functional

from .._functions.alignment import ctc_loss, forced_align, rnnt_loss
from . import Case, Function

_LABELS = 50


def _targets(sequences: int, scores: Tensor) -> Tensor:
    """The same for each sequence. The blank is 0, and no label follows itself."""
    target = torch.arange(_LABELS, device=scores.device) % (scores.size(-1) - 1) + 1
    return target.expand(sequences, -1)


def _ctc(loss: Function, logits: Tensor) -> Tensor:
    frames, sequences, _ = logits.shape
    lengths = [frames] * sequences, [_LABELS] * sequences
    return loss(logits, _targets(sequences, logits), *lengths, reduction="none")


def _stock_ctc(logits: Tensor, *rest: object, reduction: str) -> Tensor:
    loss: Function = functional.ctc_loss
    return loss(logits.log_softmax(2), *rest, reduction=reduction)


def _rnnt(logits: Tensor) -> Tensor:
    sequences, frames = logits.shape[:2]
    lengths = [frames] * sequences, [_LABELS] * sequences
    return rnnt_loss(logits, _targets(sequences, logits), *lengths, 0, reduction="none")


def _rnnt_by_loop(logits: Tensor) -> Tensor:
    log_probs = logits.log_softmax(3)
    of_labels = log_probs[:, :, torch.arange(_LABELS), _targets(1, logits)[0]]
    spelled = functional.pad(of_labels.cumsum(2), (1, 0))
    message = torch.full_like(spelled[:, 0], -torch.inf)
    message[:, 0] = 0
    for sums, blanks in zip(spelled.unbind(1), log_probs[..., 0].unbind(1), strict=True):
        message = (message - sums).logcumsumexp(1) + sums + blanks
    return -message[:, -1]


def _best_score(scores: Tensor) -> Tensor:
    return forced_align(scores, _targets(len(scores), scores)).scores.sum(1)


def _best_score_by_loop(scores: Tensor) -> Tensor:
    at_blanks = scores.new_full((len(scores), _LABELS + 1), -torch.inf)
    at_blanks[:, 0] = 0
    after_labels = torch.full_like(at_blanks, -torch.inf)
    of_labels = scores[..., _targets(1, scores)[0]]
    for blank, labels in zip(scores[..., :1].unbind(1), of_labels.unbind(1), strict=True):
        passed = at_blanks.maximum(after_labels)
        after_labels[:, 1:] = after_labels[:, 1:].maximum(passed[:, :-1]) + labels
        at_blanks = passed + blank
    return at_blanks[:, -1].maximum(after_labels[:, -1])


def cases(random: Function, _scale: int) -> list[Case]:
    return [
        Case(
            "ctc_loss",
            lambda x: _ctc(ctc_loss, x),
            lambda x: _ctc(_stock_ctc, x),
            (random(200, 32, 32),),
        ),
        Case("forced_align", _best_score, _best_score_by_loop, (random(32, 200, 32),)),
        Case("rnnt_loss", _rnnt, _rnnt_by_loop, (random(4, 100, _LABELS + 1, 128),)),
    ]
