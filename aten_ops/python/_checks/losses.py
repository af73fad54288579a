import torch
from torch.nn import functional

from .._functions.losses import cross_entropy, multi_margin_loss, token_log_probs
from . import Case, Function


def cases(random: Function, scale: int) -> list[Case]:
    scores = random(64 * scale, 32768)
    inputs = (scores, torch.randint(32768, (64 * scale,), device=scores.device))
    return [
        Case("multi_margin_loss", multi_margin_loss, functional.multi_margin_loss, inputs),
        Case("cross_entropy", cross_entropy, functional.cross_entropy, inputs),
        Case(
            "token_log_probs",
            lambda x, index: token_log_probs(x, index).log_probs,
            lambda x, index: x.log_softmax(1).gather(1, index[:, None])[:, 0],
            inputs,
        ),
    ]
