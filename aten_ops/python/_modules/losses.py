"""The losses, as criteria."""

from torch import Tensor, nn

from .._functions._arguments import Indices
from .._functions.losses import multi_margin_loss
from ._arguments import check_reduction


class MultiMarginLoss(nn.Module):
    """`multi_margin_loss` as a criterion, in place of `torch.nn.MultiMarginLoss`.

    `weight` becomes a buffer, or is trained if it is an `nn.Parameter`.
    """

    weight: Tensor | None

    def __init__(
        self,
        p: int = 1,
        margin: float = 1.0,
        weight: Tensor | None = None,
        reduction: str = "mean",
    ) -> None:
        super().__init__()
        if p not in (1, 2):
            raise ValueError(f"MultiMarginLoss: expected p to be 1 or 2, but got {p}")
        check_reduction("MultiMarginLoss", reduction)
        self.p = p
        self.margin = margin
        self.reduction = reduction
        if isinstance(weight, nn.Parameter):
            self.weight = weight
        else:
            self.register_buffer("weight", weight)

    def forward(self, input: Tensor, target: Indices) -> Tensor:
        return multi_margin_loss(input, target, self.p, self.margin, self.weight, self.reduction)

    def extra_repr(self) -> str:
        return f"p={self.p}, margin={self.margin}, reduction={self.reduction!r}"
