"""See test/python/tables.py."""

import torch
from support import Growth, Row

from benchmarks.workloads import losses as timed

ops = torch.ops.aten_ops


def margin_loss(x, target, p=1, margin=1.0, weight=None, reduction="mean"):
    """Stock has no second derivative, and none for the weight."""
    is_target = target.unsqueeze(-1) == torch.arange(x.shape[-1], device=x.device)
    hinges = (margin - (x * is_target).sum(-1, keepdim=True) + x).relu() ** p
    losses = (hinges * ~is_target).mean(-1) * (1 if weight is None else weight[target])
    return losses if reduction == "none" else getattr(losses, reduction)()


def margin_losses(p, reduction, is_weighted):
    def arguments(x):
        target = torch.tensor([2, 0, 2], device=x.device)
        return x.view(4, 3)[:3], target, p, 0.7, x.view(4, 3)[3] if is_weighted else None, reduction

    name = f"multi_margin_loss, p {p}, {reduction}, weighted {is_weighted}"
    return {
        name: (lambda x: ops.multi_margin_loss(*arguments(x)), lambda x: margin_loss(*arguments(x)))
    }


def with_targets(x):
    return x, torch.randint(x.shape[1], x.shape[:1], device=x.device)


ROWS = [
    Row("multi_margin_loss", "n×3 labels", lambda x, y: (x, y), margin_loss, (0, 0)),
    *(
        Row(
            "multi_margin_loss",
            "n×3 labels 3",
            lambda x, y, weight, how=reduction: (x, y, 2, 0.7, weight, how),
            margin_loss,
            (0, 0, None),
        )
        for reduction in ("none", "sum", "mean")
    ),
]

FUNCTIONS = {
    **margin_losses(1, "mean", is_weighted=False),
    **margin_losses(1, "none", is_weighted=True),
    **margin_losses(2, "none", is_weighted=False),
    **margin_losses(2, "sum", is_weighted=True),
    **margin_losses(2, "mean", is_weighted=True),
}

EXPANDED = {
    "multi_margin_loss": lambda x, labels: (x(4), labels, 1, 1.0, None, "none"),
    "chain_marginals": lambda x, _: (x(4, 4), x(4)[:4]),
}

GROWTH = {"multi_margin_loss": Growth({"r": 512, "c": 4096}, "rc", "rc", with_targets)}

OUT_OF_MEMORY = {}

OP_INFOS = {
    "nn.functional.multi_margin_loss": {"multi_margin_loss", "multi_margin_loss_backward"},
}

WORKLOADS = [
    timed.multi_margin_loss(4, 9),
    timed.multi_margin_loss_backward(4, 9),
]
