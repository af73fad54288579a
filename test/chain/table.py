"""See test/python/tables.py."""

import torch
from aten_ops import Bands
from support import Growth, Row


def path_scores(emissions, transitions, start=None, end=None, lengths=None):
    """The score of every path, and which state it is in at each step. Padding has state 0."""
    *batch, steps, states = emissions.shape
    device = emissions.device
    positions = torch.arange(steps, device=device)
    paths = torch.arange(states**steps, device=device).unsqueeze(1) // states**positions % states
    visits = (paths.unsqueeze(2) == torch.arange(states, device=device)).to(emissions.dtype)
    lengths = torch.full(batch, steps, device=device) if lengths is None else lengths
    is_live = (positions < lengths[..., None, None]).unsqueeze(-1)
    visits = visits * is_live
    if transitions.dim() < emissions.dim() + 1:
        transitions = transitions.unsqueeze(-3)
    moves = visits[..., :-1, :, None] * visits[..., 1:, None, :]
    scores = (visits * emissions.unsqueeze(-3)).sum((-2, -1))
    scores = scores + (moves * transitions.unsqueeze(-4)).sum((-3, -2, -1))
    for extra, step in [(start, 0), (end, lengths[..., None, None] - 1)]:
        if extra is not None:
            is_there = (positions == step).unsqueeze(-1)
            scores = scores + (visits * is_there * extra[..., None, None, :]).sum((-2, -1))
    is_repeat = ((paths != 0) & ~is_live.squeeze(-1)).any(-1)
    return scores.masked_fill(is_repeat, -1e4), visits


def marginals(*arguments):
    scores, visits = path_scores(*arguments)
    return (scores.softmax(-1)[..., None, None] * visits).sum(-3)


CHAINS = {
    "chain_log_partition": lambda *arguments: path_scores(*arguments)[0].logsumexp(-1),
    "chain_marginals": marginals,
    "chain_viterbi": lambda *arguments: path_scores(*arguments)[0].amax(-1),
}


def chains(name):
    return [
        Row(name, shapes, arguments, CHAINS[name], split)
        for shapes, arguments, split in [
            ("n×3×2 2×2 labels", lambda e, a, y: (e, a, None, None, y + 1), (0, None, 0)),
            ("n×3×2 n×2×2×2 n×2", lambda e, a, s: (e, a, s), (0, 0, 0)),
            ("n×3×2 1×2×2 2", lambda e, a, f: (e, a, None, f), (0, None, None)),
            ("3×2 2×2×2", lambda e, a: (e, a), ()),
        ]
    ]


def as_matrices(bands):
    """Impossible moves get a score that no definition minds."""
    states = torch.arange(bands.scores.size(-1), device=bands.scores.device)
    matrices = torch.full_like(states - states[:, None], -1e3, dtype=bands.scores.dtype)
    for band, offset in zip(bands.scores.unbind(-2), bands.offsets, strict=True):
        matrices = band[..., None].where(states - states[:, None] == offset, matrices)
    return matrices


def banded(name):
    return Row(
        name,
        "n×3×3 2×3 n×3 labels",
        lambda e, a, s, y: (e, Bands(a, [1, 0]), s, None, y + 1),
        lambda e, a, *rest: CHAINS[name](e, as_matrices(a), *rest),
        (0, None, 0, 0),
        is_first_order=True,
    )


def filtered(emissions, transitions, start):
    steps = range(1, emissions.size(1) + 1)
    return torch.stack(
        [marginals(emissions[:, :t], transitions, start)[:, -1].log() for t in steps], 1
    )


ROWS = [
    *(row for name in CHAINS for row in chains(name)),
    *map(banded, CHAINS),
    Row(
        "chain_posterior",
        "n×3×2 2×2 labels",
        lambda e, a, y: (e, a, None, None, y + 1),
        CHAINS["chain_log_partition"],
        (0, None, 0),
        is_first_order=True,
    ),
    Row(
        "chain_filter",
        "n×3×2 2×2 n×2",
        lambda e, a, s: (e, a, s),
        filtered,
        (0, None, 0),
        is_first_order=True,
    ),
]

DRAWS = {"chain_sample"}  # test_posterior.py takes it through the features

FUNCTIONS = {}  # test_chains.py checks the derivatives, which end at the third

EXPANDED = {
    "chain_log_partition": lambda x, _: (x(4, 4), x(4)[:4]),
    "chain_marginals": lambda x, _: (x(4, 4), x(4)[:4]),
    "chain_viterbi": lambda x, _: (x(4, 4), x(4)[:4]),
    "chain_posterior": lambda x, _: (x(4, 4), x(4)[:4]),
    "chain_filter": lambda x, _: (x(4, 4), x(4)[:4]),
}

GROWTH = dict.fromkeys(EXPANDED, Growth({"b": 32, "t": 256, "s": 32}, "bts ss", "btss"))
GROWTH |= {
    f"{name} with bands": Growth(
        {"b": 8, "t": 128, "s": 256},
        "bts s",
        "bts",
        lambda x, s: (x, Bands(s.repeat(2, 1), [0, 1])),
    )
    for name in ("chain_log_partition", "chain_marginals", "chain_viterbi")
}

OUT_OF_MEMORY = {
    "chain_log_partition": ([(64, 256, 300), (300, 300)], []),
    "chain_viterbi": ([(256, 512, 32), (32, 32)], []),
}

OP_INFOS = {}

WORKLOADS = []
