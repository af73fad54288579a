import torch

from .._functions.losses import multi_margin_loss
from . import Case, Function


def cases(random: Function, scale: int) -> list[Case]:
    scores = random(64 * scale, 32768)
    inputs = (scores, torch.randint(32768, (64 * scale,), device=scores.device))
    return [
        Case("multi_margin_loss", multi_margin_loss, torch.nn.functional.multi_margin_loss, inputs)
    ]
