"""The losses."""

from torch import Tensor

from .._library import ops
from ._arguments import Indices, as_indices, as_number


def multi_margin_loss(
    input: Tensor,
    target: Indices,
    p: int = 1,
    margin: float = 1.0,
    weight: Tensor | None = None,
    reduction: str = "mean",
) -> Tensor:
    """The multi-class hinge loss, differentiable in `input` and `weight`.

    A sample with scores x and class y loses `weight[y] / C` times the sum over j != y of
    `max(0, margin - x[y] + x[j]) ** p`.

    Args:
        input: Scores (N, C), or (C) for one sample.
        target: Classes (N), int64 or int32, or a list or NumPy array of them.
        p: 1 or 2.
        margin: By how much the target's score should lead.
        weight: A factor for each class, (C).
        reduction: "none", "sum" or "mean", which divides by N.
    """
    power = as_number("p", p)
    # Stock takes 2.0 too.
    p = int(power) if isinstance(power, float) and power.is_integer() else power
    result: Tensor = ops.multi_margin_loss.default(
        input, as_indices(target, input.device), p, as_number("margin", margin), weight, reduction
    )
    return result
