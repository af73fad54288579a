"""The table of operators, from which several tests are driven, and what runs a test on CUDA."""

import itertools
import os
from collections.abc import Callable
from dataclasses import dataclass

import aten_ops
import torch


class NeedsCuda:
    """Comes first among the bases of a test case that has a `device`."""

    device = "cuda"

    def setUp(self):
        is_required = os.environ.get("ATEN_OPS_REQUIRE_CUDA") == "1"
        if not (is_required or (aten_ops.built_with_cuda() and torch.cuda.is_available())):
            self.skipTest("there is no GPU, or this build has no CUDA kernels")
        super().setUp()


def first(result):
    return result if isinstance(result, torch.Tensor) else result[0]


def differentiated(name, *arguments):
    """A call that gives an operator's first result, and the gradients of its floating arguments."""
    leaves = [x.requires_grad_() for x in arguments if torch.is_tensor(x) and x.is_floating_point()]

    def call():
        result = first(getattr(aten_ops, name)(*arguments))
        return result.detach(), *torch.autograd.grad(result, leaves, result.detach())

    return call


def peak_bytes(call):
    with torch.profiler.profile(
        activities=[torch.profiler.ProfilerActivity.CPU], profile_memory=True
    ) as profile:
        call()
    events = [e for e in profile.profiler.kineto_results.events() if e.name() == "[memory]"]
    return max(itertools.accumulate(e.nbytes() for e in sorted(events, key=lambda e: e.start_ns())))


@dataclass(frozen=True)
class Row:
    operator: str
    shapes: str  # of the tensors, in a size n that varies; "labels" are n classes out of 3
    arguments: Callable  # all of them, from the tensors
    definition: Callable  # the first result in stock operators, from the same arguments
    split: tuple = ()  # for each tensor a dim, or None, along which shards need no communication
    keeps_16_bits: bool = False  # under autocast

    def __str__(self):
        return f"{self.operator} of {self.shapes}, line {self.arguments.__code__.co_firstlineno}"

    def tensors(self, n=6, dtype=torch.float64, device="cpu"):
        def make(shape):
            if shape == "labels":
                return torch.randint(3, (n,), device=device)
            sizes = [n if size == "n" else int(size) for size in shape.split("×") if size != "()"]
            return torch.randn(sizes, device=device).to(dtype)

        return tuple(map(make, self.shapes.split()))

    def ours(self, *tensors):
        return getattr(aten_ops, self.operator)(*self.arguments(*tensors))

    def defined(self, *tensors):
        return self.definition(*self.arguments(*tensors))


def over_all(function):
    return lambda x, _: function(x.flatten(), 0).view_as(x)


def margin_loss(x, target, p=1, margin=1.0, weight=None, reduction="mean"):
    """Stock has no second derivative, and none for the weight."""
    is_target = target.unsqueeze(-1) == torch.arange(x.shape[-1], device=x.device)
    hinges = (margin - (x * is_target).sum(-1, keepdim=True) + x).relu() ** p
    losses = (hinges * ~is_target).mean(-1) * (1 if weight is None else weight[target])
    return losses if reduction == "none" else getattr(losses, reduction)()


def combination(x, coefficients):
    return (coefficients.unsqueeze(-1) * x.reshape(len(x), -1)).sum(1).view(-1, *x.shape[1:])


def product(reduce):
    def definition(a, b):
        columns = b if b.dim() > 1 else b.unsqueeze(1)
        out = reduce(torch.atleast_2d(a).unsqueeze(-1) + columns.unsqueeze(-3), -2)
        out = out if a.dim() > 1 else out.squeeze(-2)
        return out if b.dim() > 1 else out.squeeze(-1)

    return definition


def products(name, reduce):
    return [
        Row(name, shapes, lambda a, b: (a, b), product(reduce), split)
        for shapes, split in [
            ("n×2×3 n×3×2", (0, 0)),
            ("n×1×2×3 2×3×2", (0, None)),
            ("3 2×3×n", (None, 2)),
            ("n×3 3", (0, None)),
        ]
    ]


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


TABLE = [
    Row("softmax", "n×3", lambda x: (x, -1), torch.softmax, (0,)),
    Row("softmax", "n×3", lambda x: (x, 0), torch.softmax, (1,)),
    Row("softmax", "n×3", lambda x: (x, None), over_all(torch.softmax)),
    Row("log_softmax", "2×3×n", lambda x: (x, 1), torch.log_softmax, (2,)),
    Row("log_softmax", "()", lambda x: (x, -1), torch.log_softmax),
    Row("logsumexp", "2×n×3", lambda x: (x, [0, -1]), torch.logsumexp, (1,)),
    Row("logsumexp", "2×n×3", lambda x: (x, [1], True), torch.logsumexp, (2,)),
    Row("logsumexp", "n×3", lambda x: (x, None), lambda x, _: x.logsumexp([0, 1])),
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
    Row("linear_combination", "3×2×n 4×3", lambda x, c: (x, c), combination, (2, None), True),
    Row("linear_combination", "3 n×3", lambda x, c: (x, c), combination, (None, 0), True),
    Row("matrix_exp", "n×3×3", lambda x: (x,), torch.matrix_exp, (0,)),
    *products("log_matmul", torch.logsumexp),
    *products("max_matmul", torch.amax),
    *(row for name in CHAINS for row in chains(name)),
]
