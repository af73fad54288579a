from functools import partial

import torch

from .._functions.softmax import log_softmax, logsumexp, softmax
from . import Case, Function


def cases(random: Function, scale: int) -> list[Case]:
    scores = (random(64 * scale, 32768),)
    return [
        Case(
            ours.__name__,
            partial(ours, dim=1),
            partial(getattr(torch, ours.__name__), dim=1),
            scores,
        )
        for ours in (softmax, log_softmax, logsumexp)
    ]
