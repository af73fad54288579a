"""Prints what is installed, and checks and times each operator on this machine."""

import platform
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from . import __version__, built_with_cuda
from . import _functions as ours

Function = Callable[..., Tensor]


@dataclass(frozen=True)
class Case:
    name: str
    ours: Function
    stock: Function
    inputs: tuple[Tensor, ...]


def _loop(reduce: Function, emissions: Tensor, transitions: Tensor) -> Tensor:
    message, *steps = emissions.unbind(1)
    for step in steps:
        message = reduce(message.unsqueeze(2) + transitions, 1) + step
    return reduce(message, 1)


def _marginals_by_loop(emissions: Tensor, transitions: Tensor) -> Tensor:
    leaf = emissions.detach().requires_grad_()
    return torch.autograd.grad(_loop(torch.logsumexp, leaf, transitions).sum(), leaf)[0]


def _cases(device: str) -> list[Case]:
    def random(*shape: int) -> Tensor:
        return torch.randn(shape, device=device)

    def terms(a: Tensor, b: Tensor) -> Tensor:
        return a.unsqueeze(-1) + b.unsqueeze(-3)

    def along_rows(name: str) -> Case:
        mine, stock = getattr(ours, name), getattr(torch, name)
        return Case(name, lambda x: mine(x, 1), lambda x: stock(x, 1), (scores,))

    scale = 16 if device == "cuda" else 1
    scores = random(64 * scale, 32768)
    target = torch.randint(32768, (64 * scale,), device=device)
    matrices = (random(scale, 128, 256), random(scale, 256, 128))
    chain = (random(32, 128, 32), random(32, 32))
    return [
        *map(along_rows, ["softmax", "log_softmax", "logsumexp"]),
        Case(
            "multi_margin_loss",
            ours.multi_margin_loss,
            torch.nn.functional.multi_margin_loss,
            (scores, target),
        ),
        Case(
            "linear_combination",
            ours.linear_combination,
            lambda x, coefficients: coefficients @ x,
            (random(5, scale << 19), random(5, 5)),
        ),
        Case("log_matmul", ours.log_matmul, lambda a, b: terms(a, b).logsumexp(-2), matrices),
        Case(
            "max_matmul",
            lambda a, b: ours.max_matmul(a, b).values,
            lambda a, b: terms(a, b).amax(-2),
            matrices,
        ),
        Case("matrix_exp", ours.matrix_exp, torch.matrix_exp, (random(4096 * scale, 4, 4),)),
        Case(
            "chain_log_partition", ours.chain_log_partition, partial(_loop, torch.logsumexp), chain
        ),
        Case("chain_marginals", ours.chain_marginals, _marginals_by_loop, chain),
        Case(
            "chain_viterbi",
            lambda *x: ours.chain_viterbi(*x).scores,
            partial(_loop, torch.amax),
            chain,
        ),
    ]


def _milliseconds(function: Function, inputs: tuple[Tensor, ...]) -> float:
    def once() -> float:
        start = time.perf_counter()
        if function(*inputs).is_cuda:
            torch.cuda.synchronize()
        return time.perf_counter() - start

    return statistics.median(once() for _ in range(9)) * 1e3


def _check(case: Case) -> bool:
    expected = case.stock(*(x.double() if x.is_floating_point() else x for x in case.inputs))
    error = (case.ours(*case.inputs) - expected).abs().max() / expected.abs().max()
    is_right = bool(error < 1e-5)
    times = "".join(f"{_milliseconds(f, case.inputs):>10.3f} ms" for f in (case.ours, case.stock))
    print(f"{case.name:<20}{times}   {'ok' if is_right else 'WRONG'}")
    return is_right


def main() -> int:
    has_gpu = torch.cuda.is_available()
    kernels = "CPU and CUDA kernels" if built_with_cuda() else "CPU kernels only"
    print(f"aten_ops {__version__} ({kernels})")
    print(f"torch {torch.__version__}, Python {platform.python_version()}")
    print(f"CPU: {torch.backends.cpu.get_cpu_capability()}, {torch.get_num_threads()} threads")
    print(f"GPU: {torch.cuda.get_device_name() if has_gpu else 'none'}")
    verdicts = []
    for device in ["cpu", "cuda"] if has_gpu and built_with_cuda() else ["cpu"]:
        print(f"\n{device + ', float32':<20}{'aten_ops':>13}{'stock':>13}   against float64")
        verdicts += [_check(case) for case in _cases(device)]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
