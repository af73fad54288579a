import torch
from torch.nn import functional

from .._functions.losses import (
    cross_entropy,
    linear_cross_entropy,
    linear_token_log_probs,
    multi_margin_loss,
    token_log_probs,
)
from . import Case, Function


def cases(random: Function, scale: int) -> list[Case]:
    scores = random(64 * scale, 32768)
    inputs = (scores, torch.randint(32768, (64 * scale,), device=scores.device))

    layer = (random(64 * scale, 64), random(32768, 64) / 8, inputs[1])
    return [
        Case("multi_margin_loss", multi_margin_loss, functional.multi_margin_loss, inputs),
        Case("cross_entropy", cross_entropy, functional.cross_entropy, inputs),
        Case(
            "token_log_probs",
            lambda x, index: token_log_probs(x, index).log_probs,
            lambda x, index: x.log_softmax(1).gather(1, index[:, None])[:, 0],
            inputs,
        ),
        Case(
            "linear_cross_entropy",
            linear_cross_entropy,
            lambda x, w, target: functional.cross_entropy(x @ w.T, target),
            layer,
        ),
        Case(
            "linear_token_log_probs",
            lambda *given: linear_token_log_probs(*given).log_probs,
            lambda x, w, index: -functional.cross_entropy(x @ w.T, index, reduction="none"),
            layer,
        ),
    ]
