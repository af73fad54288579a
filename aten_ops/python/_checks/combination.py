import torch

from .._functions.combination import linear_combination
from . import Case, Function


def cases(random: Function, scale: int) -> list[Case]:
    inputs = (random(5, scale << 19), random(5, 5))
    return [Case("linear_combination", linear_combination, lambda x, c: torch.mm(c, x), inputs)]
