"""The workloads of the chain operators. The peers are the loops that people write."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from benchmarks import timing
from benchmarks.trial import Trial, Workload, copy, expect, f32, label, ops, random
from benchmarks.workloads import Cases, faster, microseconds, within

Chain = Callable[[Tensor, Tensor], Tensor]

_CHECKED = 2  # sequences at the end of the batch
_LOOPED_STEPS = 4096  # a loop over more takes seconds
_LOOPED_TERMS = 2**30  # and its backward keeps each of these


def _loop(
    reduce: Callable[[Tensor, int], Tensor], emissions: Tensor, transitions: Tensor
) -> Tensor:
    message, *steps = emissions.unbind(1)
    for step in steps:
        message = reduce(message.unsqueeze(2) + transitions, 1) + step
    return reduce(message, 1)


def _shifted_loop(emissions: Tensor, transitions: Tensor) -> Tensor:
    weights = transitions.exp()
    message, *steps = emissions.unbind(1)
    for step in steps:
        shift = message.detach().amax(1, keepdim=True)
        message = ((message - shift).exp() @ weights).log() + shift + step
    return message.logsumexp(1)


def _by_halving(emissions: Tensor, transitions: Tensor) -> Tensor:
    """The log-partition of long sequences with few states."""
    matrices = transitions + emissions[:, 1:].unsqueeze(2)
    while (count := matrices.shape[1]) > 1:
        paired = count // 2 * 2
        terms = matrices[:, :paired:2, :, :, None] + matrices[:, 1:paired:2, None]
        matrices = torch.cat([terms.logsumexp(3), matrices[:, paired:]], 1)
    return (emissions[:, 0].unsqueeze(2) + matrices[:, 0]).logsumexp((1, 2))


def _with_backward(chain: Chain, emissions: Tensor, transitions: Tensor, grad: Tensor) -> Tensor:
    return torch.autograd.grad(chain(emissions, transitions), (emissions, transitions), grad)[0]


def _inputs(
    shape: tuple[int, int, int], device: str, is_sharp: bool
) -> tuple[Tensor, Tensor, Tensor]:
    sequences, _, states = shape
    emissions = random(shape, f32, device, scale=100 if is_sharp else 1)
    transitions = random((states, states), f32, device)
    if is_sharp:
        stays_or_advances = torch.ones_like(transitions, dtype=torch.bool).triu().tril(1)
        transitions = transitions.where(stays_or_advances, -torch.inf)
    grad = torch.ones(sequences, device=device)
    return emissions.requires_grad_(), transitions.requires_grad_(), grad


def chain_log_partition(
    sequences: int, steps: int, states: int, is_sharp: bool = False
) -> Workload:
    shape = (sequences, steps, states)

    def prepare(device: str) -> Trial:
        emissions, transitions, grad = inputs = _inputs(shape, device, is_sharp)
        exact = partial(_loop, torch.logsumexp)

        def check(result: Tensor) -> None:
            # Stock's gradient is NaN at -inf.
            scores = (emissions[-_CHECKED:].double(), transitions.double().clamp(min=-1e9))
            reference = exact if steps <= _LOOPED_STEPS else _by_halving
            expected = _with_backward(reference, *scores, grad[-_CHECKED:].double())
            expect(result[-_CHECKED:], expected, torch.tensor(1e-4))

        has_peers = steps <= _LOOPED_STEPS and not is_sharp
        has_room = emissions.numel() * states <= _LOOPED_TERMS
        return Trial(
            inputs,
            partial(_with_backward, ops.chain_log_partition.default),
            partial(_with_backward, exact) if has_peers and has_room else None,
            copy(device, 2 * emissions.nbytes),
            check,
            shifted=partial(_with_backward, _shifted_loop) if has_peers else None,
            references={"dense": _dense(shape, device)} if is_sharp else {},
            compiles=False,  # the compiler would unroll the loop
        )

    case = label(shape, f32) + ", left-to-right and sharp" * is_sharp + ", with backward"
    return Workload("chain_log_partition", case, prepare, clock=timing.wall)


def _dense(shape: tuple[int, int, int], device: str) -> timing.Call:
    inputs = _inputs(shape, device, is_sharp=False)
    return partial(_with_backward, ops.chain_log_partition.default, *inputs)


def chain_viterbi(sequences: int, steps: int, states: int) -> Workload:
    shape = (sequences, steps, states)

    def prepare(device: str) -> Trial:
        emissions, *_ = inputs = _inputs(shape, device, is_sharp=False)
        ours = partial(_with_backward, lambda *scores: ops.chain_viterbi.default(*scores)[0])
        stock = partial(_with_backward, partial(_loop, lambda x, dim: x.max(dim).values))

        def check(result: Tensor) -> None:
            expect(result, stock(*(x.double() for x in inputs)), torch.tensor(0))

        limit = copy(device, 2 * emissions.nbytes)
        references = {"log-partition": _dense(shape, device)}
        return Trial(inputs, ours, stock, limit, check, references=references, compiles=False)

    return Workload(
        "chain_viterbi", f"{label(shape, f32)}, with backward", prepare, clock=timing.wall
    )


CASES: Cases = {
    "cuda": [
        (chain_log_partition(64, 512, 64), faster(60, "stock"), faster(60, "shifted")),
        (chain_log_partition(32, 128, 9), faster(60, "stock"), faster(60, "shifted")),
        (chain_log_partition(200, 50, 1024), faster(3, "shifted")),
        (chain_log_partition(1, 100_000, 8), microseconds(3000)),
        (chain_log_partition(64, 512, 64, is_sharp=True), within(4, "dense")),
        (chain_viterbi(64, 512, 64), within(1, "log-partition")),
        (chain_viterbi(200, 50, 512),),
    ],
    "cpu": [
        (chain_log_partition(32, 128, 64), faster(8, "stock")),
    ],
}
