import torch
from torch import Tensor

from .._functions.products import log_matmul, max_matmul
from . import Case, Function


def _terms(a: Tensor, b: Tensor) -> Tensor:
    return a.unsqueeze(-1) + b.unsqueeze(-3)


def cases(random: Function, scale: int) -> list[Case]:
    matrices = (random(scale, 128, 256), random(scale, 256, 128))
    return [
        Case("log_matmul", log_matmul, lambda a, b: torch.logsumexp(_terms(a, b), -2), matrices),
        Case(
            "max_matmul",
            lambda a, b: max_matmul(a, b).values,
            lambda a, b: torch.amax(_terms(a, b), -2),
            matrices,
        ),
    ]
