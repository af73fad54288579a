"""The losses, as criteria."""

from typing import Any

from torch import Tensor, nn

from .._functions._arguments import Indices, Numbers
from .._functions.losses import cross_entropy, multi_margin_loss
from ._arguments import check_reduction


class _WeightedLoss(nn.Module):
    weight: Tensor | None

    def __init__(self, weight: Tensor | None, reduction: str) -> None:
        super().__init__()
        check_reduction(type(self).__name__, reduction)
        self.reduction = reduction
        if isinstance(weight, nn.Parameter):
            self.weight = weight
        else:
            self.register_buffer("weight", weight)


class CrossEntropyLoss(_WeightedLoss):
    """`cross_entropy` as a criterion, in place of `torch.nn.CrossEntropyLoss`.

    `weight` becomes a buffer, or is trained if it is an `nn.Parameter`.
    """

    def __init__(
        self,
        weight: Tensor | None = None,
        *,
        ignore_index: int = -100,
        reduction: str = "mean",
        label_smoothing: float = 0.0,
        z_loss: float = 0.0,
        softcap: float | None = None,
    ) -> None:
        super().__init__(weight, reduction)
        self.ignore_index = ignore_index
        self.label_smoothing = label_smoothing
        self.z_loss = z_loss
        self.softcap = softcap

    def _options(self) -> dict[str, Any]:
        names = ("ignore_index", "reduction", "label_smoothing", "z_loss", "softcap")
        return {name: getattr(self, name) for name in names}

    def forward(self, input: Tensor, target: Indices | Numbers) -> Tensor:
        return cross_entropy(input, target, self.weight, **self._options())

    def extra_repr(self) -> str:
        return ", ".join(f"{name}={value!r}" for name, value in self._options().items())


class MultiMarginLoss(_WeightedLoss):
    """`multi_margin_loss` as a criterion, in place of `torch.nn.MultiMarginLoss`.

    `weight` becomes a buffer, or is trained if it is an `nn.Parameter`.
    """

    def __init__(
        self,
        p: int = 1,
        margin: float = 1.0,
        weight: Tensor | None = None,
        reduction: str = "mean",
    ) -> None:
        super().__init__(weight, reduction)
        if p not in (1, 2):
            raise ValueError(f"MultiMarginLoss: expected p to be 1 or 2, but got {p}")
        self.p = p
        self.margin = margin

    def forward(self, input: Tensor, target: Indices) -> Tensor:
        return multi_margin_loss(input, target, self.p, self.margin, self.weight, self.reduction)

    def extra_repr(self) -> str:
        return f"p={self.p}, margin={self.margin}, reduction={self.reduction!r}"
