"""The losses."""

from torch import Tensor

from .._library import ops


def multi_margin_loss(
    input: Tensor,
    target: Tensor,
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
        target: Classes (N), int64 or int32.
        p: 1 or 2.
        margin: By how much the target's score should lead.
        weight: A factor for each class, (C).
        reduction: "none", "sum" or "mean", which divides by N.
    """
    result: Tensor = ops.multi_margin_loss.default(input, target, p, margin, weight, reduction)
    return result
