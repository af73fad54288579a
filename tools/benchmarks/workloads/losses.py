"""The workloads of multi_margin_loss."""

import torch
from torch import Tensor

from benchmarks.trial import Trial, Workload, copy, expect, f32, label, ops, random
from benchmarks.workloads import Cases, faster, within

_MEAN = 1  # stock's code for the reduction


def _inputs(samples: int, classes: int, device: str) -> tuple[Tensor, Tensor]:
    return random((samples, classes), f32, device), torch.randint(
        classes, (samples,), device=device
    )


def multi_margin_loss(samples: int, classes: int) -> Workload:
    def prepare(device: str) -> Trial:
        x, target = _inputs(samples, classes, device)
        stock = torch.nn.functional.multi_margin_loss

        def check(result: Tensor) -> None:
            expected = stock(x.double(), target)
            expect(result, expected, 1e-6 + 1e-5 * expected)

        return Trial((x, target), ops.multi_margin_loss, stock, ("sum", x.sum), check)

    return Workload("multi_margin_loss", label((samples, classes), f32), prepare)


def multi_margin_loss_backward(samples: int, classes: int) -> Workload:
    def ours(g: Tensor, x: Tensor, target: Tensor) -> Tensor:
        gradients: tuple[Tensor, Tensor] = ops._multi_margin_loss_backward(
            g, x, target, 1, 1.0, None, samples, [True, False]
        )
        return gradients[0]

    def stock(g: Tensor, x: Tensor, target: Tensor) -> Tensor:
        gradient: Tensor = torch.ops.aten.multi_margin_loss_backward(
            g, x, target, 1, 1, None, _MEAN
        )
        return gradient

    def prepare(device: str) -> Trial:
        x, target = _inputs(samples, classes, device)
        g = random((), f32, device)

        def check(result: Tensor) -> None:
            expected = stock(g.double(), x.double(), target)
            expect(result, expected, 1e-4 * expected.abs())

        return Trial((g, x, target), ours, stock, copy(device, 2 * x.nbytes), check)

    return Workload("multi_margin_loss", f"backward, {label((samples, classes), f32)}", prepare)


CASES: Cases = {
    "cuda": [
        (multi_margin_loss(4096, 32768), within(1.05, "sum")),
        (multi_margin_loss(65536, 1000), within(1.15, "sum")),
        (multi_margin_loss(2**20, 10), within(1.25, "sum")),
        (multi_margin_loss(8, 2**20), within(1.15, "sum")),
        (multi_margin_loss(256, 1000), within(1, "stock")),
        (multi_margin_loss_backward(4096, 32768), within(1.10, "copy")),
        (multi_margin_loss_backward(65536, 1000), within(1.10, "copy")),
        (multi_margin_loss_backward(2**20, 10), within(1.35, "copy")),
        (multi_margin_loss_backward(8, 2**20), within(1.35, "copy")),
        (multi_margin_loss_backward(256, 1000), within(1, "stock")),
    ],
    "cpu": [
        (multi_margin_loss(4096, 1000), faster(10, "stock")),
        (multi_margin_loss(2**18, 10), faster(3, "stock")),
        (multi_margin_loss_backward(4096, 1000), faster(8, "stock")),
        (multi_margin_loss_backward(2**18, 10), faster(3, "stock")),
    ],
}
