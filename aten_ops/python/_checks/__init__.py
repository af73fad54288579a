"""What `python -m aten_ops` runs. Each family's module has `cases(random, scale)`."""

from collections.abc import Callable
from dataclasses import dataclass

from torch import Tensor

Function = Callable[..., Tensor]


@dataclass(frozen=True)
class Case:
    name: str
    ours: Function
    stock: Function
    inputs: tuple[Tensor, ...]
