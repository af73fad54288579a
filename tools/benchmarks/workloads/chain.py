"""The workloads of the chain operators. The peers are the loops that people write."""

import importlib
import importlib.util
import itertools
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from benchmarks import timing
from benchmarks.trial import Trial, Workload, copy, expect, f32, label, ops, random
from benchmarks.workloads import Case, Cases, faster, microseconds, within

Chain = Callable[[Tensor, Tensor], Tensor]

_CHECKED = 2  # sequences at the end of the batch
_LOOPED_STEPS = 4096  # a loop over more takes seconds
_LOOPED_TERMS = 2**30  # and its backward keeps each of these


def _loop(
    reduce: Callable[[Tensor, int], Tensor], emissions: Tensor, transitions: Tensor
) -> Tensor:
    message, *steps = emissions.unbind(1)
    matrices = transitions.unbind(1) if transitions.dim() == 4 else [transitions] * len(steps)
    for step, matrix in zip(steps, matrices, strict=True):
        message = reduce(message.unsqueeze(2) + matrix, 1) + step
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


def _banded_loop(emissions: Tensor, bands: Tensor) -> Tensor:
    message, *steps = emissions.unbind(1)
    for step in steps:
        moved = [
            functional.pad(message + band, (k, -k), value=-1e9) for k, band in enumerate(bands)
        ]
        message = torch.stack(moved).logsumexp(0) + step
    return message.logsumexp(1)


def _against_loop(
    case: str, shapes: list[tuple[int, ...]], ours: Chain, loop: Chain, sweep: str = ""
) -> Workload:
    def prepare(device: str) -> Trial:
        emissions, transitions = (random(shape, f32, device).requires_grad_() for shape in shapes)
        grad = torch.ones(len(emissions), device=device)

        def check(result: Tensor) -> None:
            own = transitions[-1:] if transitions.dim() == 4 else transitions
            expected = _with_backward(
                loop, emissions[-1:].double(), own.double(), grad[-1:].double()
            )
            expect(result[-1:], expected, torch.tensor(1e-4))

        inputs, stock = (emissions, transitions, grad), partial(_with_backward, loop)
        if sweep:
            return Trial(
                inputs,
                partial(_with_backward, ours),
                None,
                ("stock", partial(stock, *inputs)),
                check,
            )
        limit = copy(device, 2 * (emissions.nbytes + transitions.nbytes))
        return Trial(inputs, partial(_with_backward, ours), stock, limit, check, compiles=False)

    return Workload(
        "chain_log_partition", case, prepare, sweep, timing.briefly if sweep else timing.wall
    )


def with_bands(sequences: int, steps: int, states: int, bands: int = 3) -> Workload:
    def ours(emissions: Tensor, scores: Tensor) -> Tensor:
        result: Tensor = ops.chain_log_partition.banded(emissions, scores, list(range(bands)))
        return result

    shape = (sequences, steps, states)
    case = f"{label(shape, f32)}, {bands} bands, with backward"
    return _against_loop(case, [shape, (bands, states)], ours, _banded_loop)


def with_matrices(
    sequences: int, steps: int, states: int, per_step: bool, sweep: str = ""
) -> Workload:
    shape, leading = (sequences, steps, states), (sequences, steps - 1) if per_step else ()
    case = (
        label(shape, f32) + ", a matrix for each step" * per_step + ", with backward" * (not sweep)
    )
    shapes = [shape, (*leading, states, states)]
    loop = partial(_loop, torch.logsumexp)
    return _against_loop(case, shapes, lambda *x: ops.chain_log_partition.default(*x), loop, sweep)


def _sweep(most_terms: int) -> list[Case]:
    sizes = itertools.product([1, 8, 64], [2, 6, 40], [3, 20, 100, 300, 1000], [False, True])
    return [
        (with_matrices(*each, sweep="with backward"), within(1, "stock"))
        for each in sizes
        if each[0] * each[1] * each[2] ** 2 <= most_terms
    ]


def _hmmlearn(emissions: Tensor, transitions: Tensor) -> dict[str, timing.Call]:
    """Its E-step, on given log-likelihoods."""
    if not emissions.is_cpu or not importlib.util.find_spec("hmmlearn"):
        return {}
    base = importlib.import_module("hmmlearn.base").BaseHMM
    model_type = type("Model", (base,), {"_compute_log_likelihood": lambda _, scores: scores})
    sequences, steps, states = emissions.shape
    model = model_type(states, params="st", implementation="scaling")
    model.transmat_ = transitions.double().softmax(1).numpy()
    model.startprob_ = model.transmat_[0]
    scores = emissions.flatten(0, 1).double().numpy()
    return {"hmmlearn": partial(model._do_estep, scores, [steps] * sequences)}


def _beside_partition(
    operator: str, ours: Chain, check: Callable[..., None], *shape: int
) -> Workload:
    sequences, steps, states = shape

    def prepare(device: str) -> Trial:
        scores = tuple(x.detach() for x in _inputs((sequences, steps, states), device, False)[:2])
        return Trial(
            scores,
            ours,
            None,
            copy(device, 2 * scores[0].nbytes),
            partial(check, *scores),
            references={"log-partition": _dense((sequences, steps, states), device)},
            peers=_hmmlearn(*scores),
        )

    return Workload(operator, label(shape, f32), prepare, clock=timing.wall)


def chain_posterior(*shape: int) -> Workload:
    def check(emissions: Tensor, transitions: Tensor, result: Tensor) -> None:
        last = (x.double().requires_grad_() for x in (emissions[-1:], transitions))
        reference = partial(_loop, torch.logsumexp) if shape[1] <= _LOOPED_STEPS else _by_halving
        expected = _with_backward(reference, next(last), next(last), result.new_ones(1))
        expect(result[-1:].exp(), expected, torch.tensor(1e-4))

    return _beside_partition(
        "chain_posterior", lambda *x: ops.chain_posterior.default(*x)[1], check, *shape
    )


def chain_sample(*shape: int) -> Workload:
    def check(emissions: Tensor, transitions: Tensor, result: Tensor) -> None:
        """The mean emission of the drawn states is its expectation."""
        marginals = ops.chain_marginals.default(emissions, transitions)
        drawn = emissions.gather(2, result[0, ..., None])
        expect(
            drawn.mean(),
            (marginals * emissions).sum(2).mean(),
            torch.tensor(6 / drawn.numel() ** 0.5),
        )

    return _beside_partition("chain_sample", lambda *x: ops.chain_sample.default(*x), check, *shape)


CASES: Cases = {
    "cuda": [
        (chain_log_partition(64, 512, 64), faster(60, "stock"), faster(60, "shifted")),
        (chain_log_partition(32, 128, 9), faster(60, "stock"), faster(60, "shifted")),
        (chain_log_partition(200, 50, 1024), faster(3, "shifted")),
        (chain_log_partition(1, 100_000, 8), microseconds(3000)),
        (chain_log_partition(64, 512, 64, is_sharp=True), within(4, "dense")),
        (chain_viterbi(64, 512, 64), within(1, "log-partition")),
        (chain_viterbi(200, 50, 512),),
        (chain_viterbi(200, 50, 1024), microseconds(4000)),
        (with_bands(32, 800, 401), microseconds(700)),
        (with_bands(8, 1000, 2048), microseconds(2000)),
        (chain_posterior(64, 512, 64), within(1.3, "log-partition")),
        (chain_sample(64, 512, 64), within(1.3, "log-partition")),
        *_sweep(2**28),
    ],
    "cpu": [
        (chain_log_partition(32, 128, 64), faster(8, "stock")),
        *(
            (chain_posterior(*sizes, states), within(1, "hmmlearn"))
            for sizes in [(1, 100_000), (500, 200)]
            for states in (2, 5, 8)
        ),
        (with_matrices(8, 64, 64, per_step=True), within(1, "stock")),
        (with_matrices(1, 2, 1000, per_step=False), within(1, "stock")),
        (with_bands(8, 100, 4096), faster(3, "stock")),
        *_sweep(2**25),
    ],
}
