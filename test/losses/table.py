"""See test/python/tables.py."""

import torch
from support import Growth, Row

from benchmarks.workloads import cross_entropy as timed_logits
from benchmarks.workloads import linear as timed_linear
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


def capped(x, softcap):
    return x if softcap is None else softcap * (x / softcap).tanh()


def cross_entropy(x, target, weight=None, *, ignore_index=-100, reduction="mean", **more):
    """Stock has no gradient for the weight of indices."""
    x, smoothing = capped(x, more.get("softcap")), more.get("label_smoothing", 0)
    x = x.movedim(min(x.dim() - 1, 1), -1)
    weight = 1 if weight is None else weight
    if target.is_floating_point():
        chosen, counted = target.movedim(min(x.dim() - 1, 1), -1), 1
        count = x[..., 0].numel()
    else:
        counted = target != ignore_index
        chosen = (target.unsqueeze(-1) == torch.arange(x.shape[-1], device=x.device)).to(x.dtype)
        count = ((chosen * weight).sum(-1) * counted).sum()
    shares = weight * (chosen * (1 - smoothing) + smoothing / x.shape[-1])
    z_loss = more.get("z_loss", 0) * x.logsumexp(-1) ** 2
    losses = (z_loss - (shares * x.log_softmax(-1)).sum(-1)) * counted
    return losses if reduction == "none" else losses.sum() / (count if reduction == "mean" else 1)


def token_log_probs(x, index, *, ignore_index=-100, temperature=1, softcap=None):
    x = capped(x, softcap) / temperature
    every = x.log_softmax(-1)
    picked = every.gather(-1, index.unsqueeze(-1)).squeeze(-1) * (index != ignore_index)
    return picked, -(every.exp() * every).sum(-1), x.logsumexp(-1)


def linear_cross_entropy(x, w, target, *, linear_bias=None, temperature=1, softcap=None, **options):
    logits = capped(torch.nn.functional.linear(x, w, linear_bias), softcap) / temperature
    return cross_entropy(logits.movedim(-1, min(x.dim() - 1, 1)), target, **options)


def linear_token_log_probs(x, w, index, *, linear_bias=None, **options):
    return token_log_probs(torch.nn.functional.linear(x, w, linear_bias), index, **options)


def linear_losses(name, definition, is_weighted=False, **options):
    def both(function):
        def call(x):
            x, index = x.view(6, 2), torch.tensor([1, 0, 1], device=x.device)
            weights = {"weight": x[0].abs()} if is_weighted else {}
            results = function(x[:3], x[3:5], index, linear_bias=x[5], **weights, **options)
            return results if torch.is_tensor(results) else torch.stack(results)

        return call

    return {f"{name}, {options}": (both(getattr(ops, name)), both(definition))}


def cross_entropies(name, arguments, **options):
    def both(function):
        return lambda x: function(
            *arguments(x, torch.tensor([2, 0, 1], device=x.device)), **options
        )

    return {f"cross_entropy of {name}, {options}": (both(ops.cross_entropy), both(cross_entropy))}


def weighted_indices(x, labels):
    return x.view(4, 3)[:3], labels, x.view(4, 3)[3].abs()


def token_results(**options):
    def both(function):
        def stacked(x):
            index = torch.tensor([2, 0, 1, 2], device=x.device)
            return torch.stack(function(x.view(4, 3), index, **options))

        return stacked

    return {f"token_log_probs, {options}": (both(ops.token_log_probs), both(token_log_probs))}


EVERYTHING = {"label_smoothing": 0.2, "z_loss": 0.1, "softcap": 2.0}


def with_targets(x):
    return x, torch.randint(x.shape[1], x.shape[:1], device=x.device)


def with_layer_targets(x, w):
    return x, w, torch.randint(len(w), x.shape[:1], device=x.device)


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
    Row("cross_entropy", "n×3 labels", lambda x, y: (x, y), cross_entropy),
    *(
        Row(
            "cross_entropy",
            "n×3 labels 3",
            # A mean would divide by about 0.
            lambda x, y, w, how=reduction: (x, y, w.clamp(min=0.5) if how == "mean" else w),
            cross_entropy,
            () if reduction == "mean" else (0, 0, None),
            options={"reduction": reduction, "ignore_index": 1, **EVERYTHING},
        )
        for reduction in ("none", "sum", "mean")
    ),
    Row(
        "cross_entropy",
        "2×3×n 2×3×n",
        lambda x, y: (x, y),
        cross_entropy,
        (2, 2),
        options={"reduction": "sum"},
    ),
    Row("cross_entropy", "n n", lambda x, y: (x, y), cross_entropy, options=EVERYTHING),
    Row(
        "token_log_probs",
        "n×3 labels",
        lambda x, y: (x, y),
        lambda *arguments, **options: token_log_probs(*arguments, **options)[0],
        (0, 0),
        options={"ignore_index": 1, "temperature": 0.7},
    ),
    Row("linear_cross_entropy", "n×4 3×4 labels", lambda *xs: xs, linear_cross_entropy),
    Row(
        "linear_cross_entropy",
        "n×4 3×4 labels",
        lambda *xs: xs,
        linear_cross_entropy,
        (0, None, 0),
        options={"reduction": "none", "ignore_index": 1, "temperature": 0.7, **EVERYTHING},
    ),
    Row(
        "linear_token_log_probs",
        "n×4 3×4 labels",
        lambda *xs: xs,
        lambda *arguments: linear_token_log_probs(*arguments)[0],
        (0, None, 0),
    ),
]

FUNCTIONS = {
    **margin_losses(1, "mean", is_weighted=False),
    **margin_losses(1, "none", is_weighted=True),
    **margin_losses(2, "none", is_weighted=False),
    **margin_losses(2, "sum", is_weighted=True),
    **margin_losses(2, "mean", is_weighted=True),
    **cross_entropies("indices", lambda x, labels: (x, labels[:2].expand(2, 2)), ignore_index=0),
    **cross_entropies("weighted indices", weighted_indices, ignore_index=1, **EVERYTHING),
    **cross_entropies("weighted indices", weighted_indices, reduction="none"),
    **cross_entropies("probabilities", lambda x, _: (x[0], x[1]), reduction="none"),
    **cross_entropies("weighted probabilities", lambda x, _: x.view(4, 3)[:3], **EVERYTHING),
    **token_results(),
    **token_results(ignore_index=1, temperature=0.7, softcap=2.0),
    **linear_losses("linear_cross_entropy", linear_cross_entropy, ignore_index=0),
    **linear_losses("linear_cross_entropy", linear_cross_entropy, is_weighted=True, **EVERYTHING),
    **linear_losses("linear_token_log_probs", linear_token_log_probs, ignore_index=0, softcap=2.0),
}

EXPANDED = {
    "multi_margin_loss": lambda x, labels: (x(4), labels, 1, 1.0, None, "none"),
    "cross_entropy": lambda x, labels: (x(4), labels),
    "token_log_probs": lambda x, labels: (x(4), labels),
    "linear_cross_entropy": lambda x, labels: (x(4), x(4)[:3], labels),
    "linear_token_log_probs": lambda x, labels: (x(4), x(4)[:3], labels),
    "chain_marginals": lambda x, _: (x(4, 4), x(4)[:4]),
}

GROWTH = dict.fromkeys(
    ["multi_margin_loss", "cross_entropy", "token_log_probs"],
    Growth({"r": 512, "c": 4096}, "rc", "rc", with_targets),
) | dict.fromkeys(
    ["linear_cross_entropy", "linear_token_log_probs"],
    Growth({"r": 128, "h": 128, "c": 4096}, "rh ch", "rhc", with_layer_targets),
)

OUT_OF_MEMORY = {}

OP_INFOS = {
    "nn.functional.multi_margin_loss": {"multi_margin_loss", "multi_margin_loss_backward"},
    "nn.functional.cross_entropy": {"cross_entropy_loss"},
}

WORKLOADS = [
    timed.multi_margin_loss(4, 9),
    timed.multi_margin_loss_backward(4, 9),
    timed_logits.cross_entropy(2, 9, 3),
    timed_logits.cross_entropy(4, 9, note="probabilities"),
    timed_logits.smoothed(4, 9),
    timed_logits.capped(4, 9),
    timed_logits.token_log_probs(4, 9),
    timed_linear.loss(4, 8, 9, dtype=torch.float32),
    timed_linear.forward(4, 8, 9, has_entropy=True),
]
