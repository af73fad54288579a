"""CTC, as a criterion."""

from typing import Any

from torch import Tensor, nn

from .._functions._arguments import Indices
from .._functions.alignment import ctc_loss
from ._arguments import check_reduction


class CTCLoss(nn.Module):
    """`ctc_loss` as a criterion, in place of `torch.nn.CTCLoss`."""

    def __init__(
        self,
        blank: int = 0,
        reduction: str = "mean",
        zero_infinity: bool = False,
        *,
        normalize: bool = True,
    ) -> None:
        super().__init__()
        check_reduction("CTCLoss", reduction)
        self.blank = blank
        self.reduction = reduction
        self.zero_infinity = zero_infinity
        self.normalize = normalize

    def _options(self) -> dict[str, Any]:
        names = ("blank", "reduction", "zero_infinity", "normalize")
        return {name: getattr(self, name) for name in names}

    def forward(
        self, logits: Tensor, targets: Indices, input_lengths: Indices, target_lengths: Indices
    ) -> Tensor:
        return ctc_loss(logits, targets, input_lengths, target_lengths, **self._options())

    def extra_repr(self) -> str:
        return ", ".join(f"{name}={value!r}" for name, value in self._options().items())
