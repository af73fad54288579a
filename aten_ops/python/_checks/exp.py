import torch

from .._functions.exp import matrix_exp
from . import Case, Function


def cases(random: Function, scale: int) -> list[Case]:
    return [Case("matrix_exp", matrix_exp, torch.matrix_exp, (random(4096 * scale, 4, 4),))]
