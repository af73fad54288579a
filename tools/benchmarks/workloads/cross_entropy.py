"""The workloads of cross_entropy and token_log_probs, each with its backward."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from benchmarks import timing
from benchmarks.trial import Trial, Workload, bf16, copy, expect, f32, label, ops, random
from benchmarks.workloads import Cases, faster, within

Loss = Callable[[Tensor, Tensor], Tensor]
LARGE = (8192, 128256)


def _ours(x: Tensor, target: Tensor, **options: float) -> Tensor:
    # The cases are listed before the library is loaded.
    loss: Tensor = ops.cross_entropy.default(x, target, **options)
    return loss


def _gradient(loss: Loss, x: Tensor, target: Tensor) -> Tensor:
    return torch.autograd.grad(loss(x, target), x)[0]


def _workload(
    operator: str, shape: tuple[int, ...], dtype: torch.dtype, note: str, ours: Loss, stock: Loss
) -> Workload:
    """Both losses are means over the rows."""

    def prepare(device: str) -> Trial:
        x = random(shape, dtype, device, scale=3).requires_grad_()
        target = torch.randint(shape[1], (shape[0], *shape[2:]), device=device)
        if "probabilities" in note:
            target = random(shape, dtype, device).softmax(1)

        def check(result: Tensor) -> None:
            count = min(max(2**22 // x[0].numel(), 1), len(x))
            for end in (slice(count), slice(-count, None)):
                wide = target[end].double() if target.is_floating_point() else target[end]
                expected = _gradient(stock, x[end].double(), wide) * (count / len(x))
                sizes = expected.abs()
                expect(result[end], expected, 1e-4 * (sizes + sizes.mean()))

        _, write = copy(device, 2 * x.nbytes + 2 * target.nbytes * target.is_floating_point())
        read = x.detach().sum
        limit = ("sum and copy", lambda: (read(), write()))
        return Trial((x, target), partial(_gradient, ours), partial(_gradient, stock), limit, check)

    return Workload(operator, ", ".join(filter(None, [label(shape, dtype), note])), prepare)


def cross_entropy(*shape: int, dtype: torch.dtype = f32, note: str = "") -> Workload:
    return _workload("cross_entropy", shape, dtype, note, _ours, functional.cross_entropy)


def on_the_wall(*shape: int) -> Workload:
    return replace(cross_entropy(*shape, note="wall time"), clock=timing.wall)


def smoothed(*shape: int, dtype: torch.dtype = bf16) -> Workload:
    def stock(x: Tensor, target: Tensor) -> Tensor:
        z_loss = 1e-4 * x.logsumexp(1).square().mean()
        return functional.cross_entropy(x, target, label_smoothing=0.1) + z_loss

    ours = partial(_ours, label_smoothing=0.1, z_loss=1e-4)
    return _workload("cross_entropy", shape, dtype, "smoothing and z-loss", ours, stock)


def capped(*shape: int, dtype: torch.dtype = bf16) -> Workload:
    def stock(x: Tensor, target: Tensor) -> Tensor:
        return functional.cross_entropy(30 * (x / 30).tanh(), target)

    ours = partial(_ours, softcap=30.0)
    return _workload("cross_entropy", shape, dtype, "softcap", ours, stock)


def token_log_probs(*shape: int, dtype: torch.dtype = bf16) -> Workload:
    def ours(x: Tensor, index: Tensor) -> Tensor:
        results: tuple[Tensor, ...] = ops.token_log_probs.default(x, index)
        return (results[0] + results[1]).mean()

    def stock(x: Tensor, index: Tensor) -> Tensor:
        every = x.log_softmax(1)
        return (every.gather(1, index[:, None])[:, 0] - (every.exp() * every).sum(1)).mean()

    return _workload("token_log_probs", shape, dtype, "with the entropy's gradient", ours, stock)


CASES: Cases = {
    "cuda": [
        (cross_entropy(*LARGE, dtype=bf16), within(1.08, "sum and copy")),
        (cross_entropy(16384, 50257, dtype=bf16), within(1.10, "sum and copy")),
        (cross_entropy(65536, 1000), within(1.15, "sum and copy")),
        (cross_entropy(16, 21, 512, 512), within(1.25, "sum and copy")),
        (smoothed(*LARGE), within(1.2, "sum and copy")),
        (capped(*LARGE), within(1.4, "sum and copy")),
        (cross_entropy(4096, 32000, dtype=bf16, note="probabilities"),),
        (on_the_wall(256, 1000), within(1, "stock")),
        (on_the_wall(128, 10), within(1, "stock")),
        (token_log_probs(*LARGE), within(1.2, "sum and copy")),
    ],
    "cpu": [
        (cross_entropy(2048, 32000), faster(2, "stock")),
        (cross_entropy(2048, 32000, dtype=bf16), faster(2, "stock")),
        (token_log_probs(2048, 32000),),
    ],
}
