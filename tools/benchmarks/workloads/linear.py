"""The workloads of the linear losses: tokens × features × classes."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from benchmarks import timing
from benchmarks.timing import Call
from benchmarks.trial import Trial, Workload, bf16, expect, f32, label, ops, optional_module, random
from benchmarks.workloads import Cases, within

Layer = tuple[Tensor, Tensor, Tensor]
WIDE, NARROW = (8192, 4096, 128256), (8192, 896, 151936)
CHECKED_TOKENS = 16
THREE, ONE = "three products", "one product"


def _layer(shape: tuple[int, ...], dtype: torch.dtype, device: str) -> Layer:
    tokens, features, classes = shape
    weight = random((classes, features), dtype, device, scale=2 / features**0.5)
    target = torch.randint(classes, (tokens,), device=device)
    return random((tokens, features), dtype, device), weight, target


def _gradients(loss: Callable[..., Tensor], x: Tensor, weight: Tensor, target: Tensor) -> Tensor:
    """Computes both, and returns the input's."""
    return torch.autograd.grad(loss(x, weight, target), (x, weight))[0]


def _stock(x: Tensor, weight: Tensor, target: Tensor, softcap: float | None = None) -> Tensor:
    logits = functional.linear(x, weight).to(torch.promote_types(x.dtype, f32))
    return functional.cross_entropy(
        softcap * (logits / softcap).tanh() if softcap else logits, target
    )


def _liger(x: Tensor, weight: Tensor, target: Tensor) -> dict[str, Call]:
    module = x.is_cuda and optional_module("liger_kernel.transformers.functional")
    if not module:
        return {}
    return {
        "Liger": partial(_gradients, module.liger_fused_linear_cross_entropy, x, weight, target)
    }


def _three_products(x: Tensor, weight: Tensor) -> Call:
    x, weight = x.detach().contiguous(), weight.detach()
    gradient = random((len(x), len(weight)), x.dtype, x.device.type).exp_()
    return lambda: (x @ weight.T, gradient @ weight, gradient.T @ x)


def loss(
    *shape: int,
    dtype: torch.dtype = bf16,
    note: str = "",
    vary: Callable[..., Layer] | None = None,
    **options: Any,  # noqa: ANN401
) -> Workload:
    """With backward. A variation, of the options or by `vary`, is also timed without it."""

    def ours(*layer: Tensor, **given: object) -> Tensor:
        return _gradients(partial(ops.linear_cross_entropy.default, **given), *layer)

    def prepare(device: str) -> Trial:
        plain = _layer(shape, dtype, device)
        x, weight, target = vary(*plain) if vary else plain
        for each in (x, weight, *plain[:2]):
            each.requires_grad_()
        stock = partial(_stock, softcap=options.get("softcap"))

        def check(result: Tensor) -> None:
            some = slice(0, None, max(len(x) // CHECKED_TOKENS, 1) + 1)
            expected = _gradients(stock, x[some].double(), weight.double(), target[some])
            expected *= len(expected) / len(x)
            typical = expected.square().mean(1, keepdim=True).sqrt()
            expect(
                result[some],
                expected,
                (1e-4 if dtype == f32 else 2e-2) * typical + 1e-5 * expected.abs().max(),
            )

        return Trial(
            (x, weight, target),
            partial(ours, **options),
            None if note else partial(_gradients, stock),
            (THREE, _three_products(*plain[:2])),
            check,
            references={"plain": partial(ours, *plain)} if note else {},
            peers={} if note else _liger(x, weight, target),
        )

    return Workload(
        "linear_cross_entropy",
        ", ".join(filter(None, [label(shape, dtype), note])),
        prepare,
        clock=None if dtype == f32 else timing.at_full_power,
    )


def forward(*shape: int, has_entropy: bool = False) -> Workload:
    def losses(*layer: Tensor) -> Tensor:
        result: Tensor = ops.linear_cross_entropy.default(*layer, reduction="none")
        return result

    def entropy(*layer: Tensor) -> Tensor:
        result: Tensor = ops.linear_token_log_probs.default(*layer)[1]
        return result

    def prepare(device: str) -> Trial:
        x, weight, target = layer = _layer(shape, bf16, device)

        def check(result: Tensor) -> None:
            every = (x[:CHECKED_TOKENS].double() @ weight.double().T).log_softmax(1)
            chosen = every.gather(1, target[:CHECKED_TOKENS, None])[:, 0]
            expected = -(every.exp() * every).sum(1) if has_entropy else -chosen
            expect(result[:CHECKED_TOKENS], expected, torch.full_like(expected, 1e-4))

        limit = (ONE, lambda: x @ weight.T)
        if has_entropy:
            return Trial(
                layer, entropy, None, limit, check, references={"loss": partial(losses, *layer)}
            )
        return Trial(layer, losses, _stock, limit, check)

    operator = "linear_token_log_probs" if has_entropy else "linear_cross_entropy"
    return Workload(
        operator, f"{label(shape, bf16)}, forward alone", prepare, clock=timing.at_full_power
    )


def _one_class_less(x: Tensor, weight: Tensor, target: Tensor) -> Layer:
    return x, weight[:-1], target.clamp(max=len(weight) - 2)


def _some_far_off(x: Tensor, weight: Tensor, target: Tensor) -> Layer:
    scales = torch.where(torch.arange(len(x), device=x.device) % 10 == 0, 32, 1)
    return x * scales[:, None], weight, target


def _by_columns(x: Tensor, weight: Tensor, target: Tensor) -> Layer:
    """The fused kernel takes only dense rows."""
    return x.T.contiguous().T, weight, target


def _words(x: Tensor, weight: Tensor, target: Tensor) -> Layer:
    """By Zipf's law."""
    return x, weight, (len(weight) ** torch.rand(target.shape, device=x.device)).long() - 1


CASES: Cases = {
    "cuda": [
        (loss(*WIDE), within(1.08, THREE)),
        (loss(*NARROW), within(1.2, THREE)),
        (loss(*WIDE, note="in 256 MiB", workspace=256 << 20), within(1.45, THREE)),
        (loss(*NARROW, note="in 256 MiB", workspace=256 << 20), within(1.7, THREE)),
        (loss(32768, *WIDE[1:], note="most recomputed"), within(1.38, THREE)),
        (loss(*WIDE, note="softcap", softcap=30.0), within(1.2, "plain")),
        (loss(*WIDE, note="one class less", vary=_one_class_less), within(1.2, "plain")),
        (loss(*WIDE, note="a tenth far off", vary=_some_far_off), within(1.4, "plain")),
        (loss(*WIDE, note="portable route", vary=_by_columns), within(1.3, THREE)),
        (loss(*NARROW, note="repeated targets", vary=_words),),
        (loss(*NARROW, dtype=torch.float16),),
        (forward(*WIDE), within(1.15, ONE)),
        (forward(*NARROW), within(1.2, ONE)),
        (forward(*WIDE, has_entropy=True), within(1.05, "loss")),
        (forward(*NARROW, has_entropy=True), within(1.05, "loss")),
    ],
    "cpu": [(loss(2048, 512, 32000, dtype=f32), within(1, "stock"))],
}
