"""On seeded random calls, the overrides are never materially less accurate than stock."""

import random

import aten_ops
import torch
from support import Case, NeedsCuda
from torch.nn import functional


def logits(draw):
    x = torch.randn(draw.choice([1, 7, 40]), draw.choice([2, 3, 10, 33, 197, 1000, 5001]))
    x *= draw.choice([0.01, 1, 3, 10, 40])
    if draw.random() < 0.5:
        x[:, draw.randrange(x.size(1))] = x.amax(1) + draw.choice([2, 8, 20, 60, 90])
    return x - x.amax(1, keepdim=True) if draw.random() < 0.3 else x


def softmax(draw):
    return lambda x: x.softmax(1), logits(draw)


def log_softmax(draw):
    return lambda x: x.log_softmax(1), logits(draw)


def logsumexp(draw):
    x = logits(draw)
    return lambda x: x.logsumexp(1), x - x.amax(1, keepdim=True)


def gradient_of_the_best_class(draw):
    name = draw.choice(["softmax", "log_softmax"])

    def call(x):
        x = x.clone().requires_grad_()
        best = getattr(x, name)(1).gather(1, x.argmax(1, keepdim=True))
        return torch.autograd.grad(best.sum(), x)[0]

    return call, logits(draw)


def margin_loss(draw):
    x, p = logits(draw), draw.choice([1, 2])
    target = torch.randint(x.size(1), x.shape[:1])
    return lambda x: functional.multi_margin_loss(x, target.to(x.device), p), x


def cross_entropy(draw):
    x, smoothing = logits(draw), draw.choice([0, 0.1])
    target = x.argmax(1) if draw.random() < 0.5 else torch.randint(x.size(1), x.shape[:1])
    options = {"reduction": "none", "label_smoothing": smoothing}
    return lambda x: functional.cross_entropy(x, target.to(x.device), **options), x


def linear_combination(draw):
    weights = torch.rand(draw.choice([1, 5]), draw.choice([2, 16, 300]))
    x = torch.rand(weights.size(1), 50)
    return lambda x: torch._compute_linear_combination(x, weights.to(x)), x


def sparse_rates(draw):
    side = draw.choice([2, 4, 11, 20, 70])
    rates = torch.rand(side, side) ** 4 * (torch.rand(side, side) < 1 / side)
    rates += torch.rand(side - 1).diag(1)
    rates -= rates.sum(1).diag()
    return torch.matrix_exp, rates * draw.choice([0.01, 0.3, 3, 20])


def badly_scaled(draw):
    side = draw.choice([2, 3, 8, 70])
    units = torch.randint(draw.choice([3, 12, 40]), (side,)).float().exp2()
    return torch.matrix_exp, torch.rand(side, side) / side * units[:, None] / units


def relative_error(result, exact):
    """The worst entry's. Those below 1e-30 count as that large."""
    errors = (result.double() - exact).abs()
    return (errors / exact.abs().clamp(min=1e-30)).nan_to_num(torch.inf).max().item()


class OnCpu(Case):
    def test_relative_errors_are_never_materially_above_stocks(self):
        generators = [softmax, log_softmax, logsumexp, gradient_of_the_best_class, margin_loss]
        generators += [cross_entropy, linear_combination, sparse_rates, badly_scaled]
        for seed in range(540):
            generator = generators[seed % len(generators)]
            torch.manual_seed(seed)
            call, x = generator(random.Random(seed))
            x = x.to(self.device)
            stock = call(x)
            # The reference is our float64, which other tests check: stock's cancels at a peak too.
            with aten_ops.overrides():
                ours, exact = call(x), call(x.double())
            # Below these, a difference is a matter of luck with the roundings.
            floor = 3e-4 if generator is sparse_rates else 2e-5
            with self.subTest(generator.__name__, seed=seed, shape=x.shape):
                self.assertLessEqual(
                    relative_error(ours, exact), max(2 * relative_error(stock, exact), floor)
                )


class OnCuda(NeedsCuda, OnCpu):
    pass
