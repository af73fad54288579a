"""The workloads of sampling. Stock is the composition that transformers' generate runs."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from benchmarks import timing
from benchmarks.trial import Trial, Workload, bf16, copy, expect, f32, label, ops, random
from benchmarks.workloads import Case, Cases, faster, microseconds, within

_TOKENS = 128256
_FILTERS: dict[str, dict[str, Any]] = {
    "no filter": {},
    "top-p": {"top_p": 0.9},
    "both": {"top_k": 50, "top_p": 0.9},
    "top-k 5000 and top-p": {"top_k": 5000, "top_p": 0.9},
}
_SPREADS = {"": 3, ", flat": 0.1, ", peaked": 30, ", equal": 0}


def _by_sorting(logits: Tensor, top_k: int = 0, top_p: float = 1) -> Tensor:
    if top_k:
        logits = logits.masked_fill(logits < logits.topk(top_k).values[:, -1:], -torch.inf)
    if top_p < 1:
        ascending, order = logits.sort()
        is_tail = ascending.softmax(1).cumsum(1) <= 1 - top_p
        logits = logits.masked_fill(is_tail.scatter(1, order, is_tail), -torch.inf)
    return logits


def _exactly(logits: Tensor, top_k: int = 0, top_p: float = 1) -> list[Tensor]:
    """The probabilities after the filters, in float64, with top-p's edge at either bound."""
    values, order = logits.double().sort(descending=True, stable=True)
    p = values[:, : top_k or None].softmax(1)
    edges = (p * (p.cumsum(1) - p < top_p + error) for error in (-1e-6, 1e-6))
    return [
        torch.zeros_like(values).scatter(1, order[:, : p.size(1)], kept / kept.sum(1, keepdim=True))
        for kept in edges
    ]


def _expect_between(result: Tensor, ends: list[Tensor], bound: float) -> None:
    expect(result, (ends[0] + ends[1]) / 2, bound * result + (ends[0] - ends[1]).abs() / 2)


def _clock(call: timing.Call) -> float:
    return timing.in_graph(call) if torch.cuda.is_initialized() else timing.on_cpu(call)


def _workload(
    operator: str,
    trial: Callable[..., Trial],
    rows: int,
    filters: str,
    **shape: Any,  # noqa: ANN401
) -> Workload:
    sizes, dtype, spread = (rows, shape["tokens"]), shape["dtype"], shape["spread"]

    def prepare(device: str) -> Trial:
        return trial(random(sizes, dtype, device, _SPREADS[spread]), _FILTERS[filters])

    return Workload(operator, f"{label(sizes, dtype)}{spread}, {filters}", prepare, clock=_clock)


def sample(
    rows: int, filters: str, dtype: torch.dtype = f32, spread: str = "", tokens: int = _TOKENS
) -> Workload:
    def trial(logits: Tensor, settings: dict[str, Any]) -> Trial:
        latest: list[Tensor] = []

        def ours(x: Tensor) -> Tensor:
            latest[:] = ops.sample.default(x, **settings)
            return latest[1]

        def check(result: Tensor) -> None:
            ends = [p.gather(1, latest[0][:, None])[:, 0] for p in _exactly(logits, **settings)]
            _expect_between(result.double().exp(), ends, 1e-5)

        def stock(x: Tensor) -> Tensor:
            return _by_sorting(x.float(), **settings).softmax(1).multinomial(1)

        limit = "logsumexp", partial(ops.logsumexp.default, logits, [1])
        is_usual = dtype == f32 and not spread
        return Trial((logits,), ours, stock if is_usual else None, limit, check, compiles=False)

    return _workload("sample", trial, rows, filters, tokens=tokens, dtype=dtype, spread=spread)


def filter_logits(rows: int, filters: str, tokens: int = _TOKENS) -> Workload:
    def trial(logits: Tensor, settings: dict[str, Any]) -> Trial:
        def check(result: Tensor) -> None:
            _expect_between(result.double().softmax(1), _exactly(logits, **settings), 1e-5)

        ours, stock = (partial(f, **settings) for f in (ops.filter_logits.default, _by_sorting))
        limit = copy(logits.device.type, 2 * logits.nbytes)
        return Trial((logits,), ours, stock, limit, check, compiles=False)

    return _workload("filter_logits", trial, rows, filters, tokens=tokens, dtype=f32, spread="")


_TIMES: dict[str, dict[int, float]] = {
    "no filter": {1: 7, 8: 8.5, 64: 19, 256: 53},
    "top-p": {1: 11, 8: 14, 64: 38, 256: 110},
    "both": {1: 17, 8: 20, 64: 47, 256: 135},
}


def _on_cuda() -> list[Case]:
    cases: list[Case] = [
        (sample(rows, filters, dtype), microseconds(time))
        for dtype in (f32, bf16)
        for filters, times in _TIMES.items()
        for rows, time in times.items()
    ]
    for rows in (1, 256):
        cases += [
            (sample(rows, filters, spread=spread), microseconds(2 * _TIMES[filters][rows]))
            for spread in (", flat", ", peaked", ", equal")
            for filters in ("top-p", "both")
        ]
        cases.append((sample(rows, "top-k 5000 and top-p"), microseconds(2 * _TIMES["both"][rows])))
    return cases + [(filter_logits(256, each), within(2.5, "copy")) for each in ("top-p", "both")]


CASES: Cases = {
    "cuda": _on_cuda(),
    "cpu": [(sample(rows, "top-p"), faster(10, "stock")) for rows in (1, 8)],
}
