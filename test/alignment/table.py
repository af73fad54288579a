"""See test/python/tables.py. The definitions enumerate every path."""

import itertools

import torch
from support import Growth, Row

from benchmarks.workloads import alignment as timed


def ctc_paths(log_probs, targets, frames, labels, blank):
    """The score of each string of classes, which is -inf unless it spells the target: (B, V^T)."""
    _, steps, classes = log_probs.shape
    strings = list(itertools.product(range(classes), repeat=steps))

    def spells(string, target, length):
        is_padded = any(each != blank for each in string[length:])
        spelt = [each for each, _ in itertools.groupby(string) if each != blank]
        return not is_padded and spelt == target

    device = log_probs.device
    given = zip(targets.tolist(), frames.tolist(), labels.tolist(), strict=True)
    allowed = [[spells(each, target[:u], t) for each in strings] for target, t, u in given]
    visits = torch.eye(classes).to(log_probs)[torch.tensor(strings, device=device)]
    is_frame = torch.arange(steps, device=device) < frames[:, None]
    scores = (log_probs * is_frame[..., None]).flatten(1) @ visits.flatten(1).T
    return scores.where(torch.tensor(allowed, device=device), -torch.inf), visits


def reduced(losses, reduction):
    return losses if reduction == "none" else getattr(losses, reduction)()


def ctc_loss(x, targets, frames, labels, blank=0, reduction="mean", *, normalize=True):
    if x.dim() == 2:
        batch = (x[:, None], targets[None], frames[None], labels[None])
        return ctc_loss(*batch, blank, reduction, normalize=normalize).squeeze()
    if targets.dim() == 1:
        targets = torch.nn.utils.rnn.pad_sequence(targets.split(labels.tolist()), batch_first=True)
    log_probs = (x.log_softmax(2) if normalize else x).transpose(0, 1)
    losses = -ctc_paths(log_probs, targets, frames, labels, blank)[0].logsumexp(1)
    return reduced(losses / labels.clamp(min=1) if reduction == "mean" else losses, reduction)


def forced_align(x, targets, frames=None, labels=None, blank=0):
    frames = torch.full_like(targets[:, 0], x.size(1)) if frames is None else frames
    labels = torch.full_like(frames, targets.size(1)) if labels is None else labels
    scores, visits = ctc_paths(x, targets, frames, labels, blank)
    is_frame = torch.arange(x.size(1), device=x.device) < frames[:, None]
    return (x * visits[scores.argmax(1)]).sum(2) * is_frame


def rnnt_loss(x, targets, frames, labels, blank=-1, *, reduction="mean", normalize=True):
    def paths(scores, target, t, u, last):
        """The scores of those from node (t, u) on."""
        if (t, u) == last:
            return [scores[t, u, blank]]
        moves = [(blank, t + 1, u)] * (t < last[0])
        moves += [(target[u], t, u + 1)] if u < last[1] else []
        return [
            scores[t, u, label] + rest
            for label, *node in moves
            for rest in paths(scores, target, *node, last)
        ]

    given = (
        x.log_softmax(3) if normalize else x,
        targets.tolist(),
        frames.tolist(),
        labels.tolist(),
    )
    losses = [
        -torch.stack(paths(scores, target, 0, 0, (t - 1, u))).logsumexp(0)
        for scores, target, t, u in zip(*given, strict=True)
    ]
    return reduced(torch.stack(losses), reduction)


def indices(y, first=1):
    """Targets of up to 2 labels out of 3, 2 to 4 frames, and the labels' numbers."""
    return torch.stack([y, 1 + y.div(2, rounding_mode="floor")], 1) + first, y + 2, y


def loss_row(operator, shapes, arguments, split=(), **options):
    definition = globals()[operator]
    return Row(operator, shapes, arguments, definition, split, options=options, is_first_order=True)


ROWS = [
    loss_row("ctc_loss", "4×n×4 labels", lambda x, y: (x, *indices(y), 0, "none"), (1, 0)),
    loss_row(
        "ctc_loss",
        "n×4×4 labels",
        lambda x, y: (x.transpose(0, 1), *indices(y, 0), 3),
        normalize=False,
    ),
    loss_row(
        "ctc_loss", "4×n×4 labels", lambda x, y: (x, y + 1, y + 2, torch.ones_like(y), 0, "sum")
    ),
    loss_row(
        "rnnt_loss", "n×4×3×4 labels", lambda x, y: (x, *indices(y, 0)), (0, 0), reduction="none"
    ),
    loss_row("rnnt_loss", "n×4×3×4 labels", lambda x, y: (x, *indices(y), 0), normalize=False),
    Row(
        "forced_align",
        "n×4×4 labels",
        lambda x, y: (x, *indices(y), 0),
        forced_align,
        (0, 0),
        opchecked="_forced_align",
    ),
]

FUNCTIONS = {}  # test_alignment.py checks the derivatives

EXPANDED = {"forced_align": lambda x, labels: (x(4, 4), labels[:, None], None, None, 1)}


def with_lengths(x, targets, frames):
    """`targets` gives only a shape."""
    labels = torch.randint_like(targets, 1, x.size(-1), dtype=torch.int64)
    return x, labels, [frames] * len(labels), [labels.size(1)] * len(labels), 0


GROWTH = {
    "ctc_loss": Growth(
        {"b": 8, "t": 800, "u": 50, "v": 64},
        "tbv bu",
        "btuv",
        lambda x, y: with_lengths(x, y, len(x)),
    ),
    "forced_align": Growth(
        {"b": 8, "t": 800, "u": 50, "v": 64},
        "btv bu",
        "btuv",
        lambda x, y: with_lengths(x, y, x.size(1)),
    ),
    "rnnt_loss": Growth(
        {"b": 4, "t": 100, "u": 30, "v": 64},
        "btuv",
        "btuv",
        lambda x: with_lengths(x, x[:, 0, 1:, 0], x.size(1)),
    ),
}

OUT_OF_MEMORY = {"ctc_loss": ([(2000, 16, 64)], [[[1, 2] * 50] * 16, [2000] * 16, [100] * 16])}

OP_INFOS = {"nn.functional.ctc_loss": {"ctc_loss.Tensor", "ctc_loss.IntList"}}

WORKLOADS = [timed.ctc_loss(2, 9, 5, 3), timed.forced_align(2, 9, 3), timed.rnnt_loss(2, 9, 4, 5)]
