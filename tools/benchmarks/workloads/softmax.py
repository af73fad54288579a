"""The workloads of softmax, log_softmax and logsumexp."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

from benchmarks import timing
from benchmarks.trial import (
    DTYPE_NAMES,
    Trial,
    Workload,
    bf16,
    copy,
    expect,
    f32,
    label,
    ops,
    random,
)
from benchmarks.workloads import Case, Cases, faster, microseconds, within


def _exact_log_softmax(x: Tensor, dim: int) -> Tensor:
    return x.double() - x.double().logsumexp(dim, keepdim=True)


def _check_rows(name: str, x: Tensor, dim: int, result: Tensor) -> None:
    if name == "softmax":
        expected = _exact_log_softmax(x, dim).exp_()
        expect(result, expected, 2e-5 * expected)
    else:
        expected = x.double().logsumexp(dim) if name == "logsumexp" else _exact_log_softmax(x, dim)
        expect(result, expected, 2e-6 + 2**-21 * expected.abs())


def _row_operator(name: str, *shape: int, dim: int = -1, dtype: torch.dtype = f32) -> Workload:
    def prepare(device: str) -> Trial:
        x = random(shape, dtype, device, scale=3)
        limit = ("sum", x.sum) if name == "logsumexp" else copy(device, 2 * x.nbytes)
        ours, stock = getattr(ops, name), getattr(torch, name)
        check = partial(_check_rows, name, x, dim)
        return Trial((x,), lambda x: ours(x, dim), lambda x: stock(x, dim), limit, check)

    return Workload(name, label(shape, dtype) + ("" if dim == -1 else f", dim {dim}"), prepare)


softmax = partial(_row_operator, "softmax")
log_softmax = partial(_row_operator, "log_softmax")
logsumexp = partial(_row_operator, "logsumexp")


def _row_backward(name: str, *shape: int, dtype: torch.dtype = f32) -> Workload:
    def prepare(device: str) -> Trial:
        g = random(shape, dtype, device)
        y = getattr(ops, name)(random(shape, dtype, device, scale=3), -1)
        ours, stock = getattr(ops, f"_{name}_backward"), getattr(torch, f"_{name}_backward_data")

        def check(result: Tensor) -> None:
            weights = y.double() if name == "softmax" else y.double().exp()
            terms = g.double() * weights if name == "softmax" else g.double()
            scale = terms.abs() + weights * terms.abs().sum(-1, keepdim=True)
            expect(result, terms - weights * terms.sum(-1, keepdim=True), 1e-4 * scale)

        limit = copy(device, 3 * g.nbytes)
        return Trial(
            (g, y),
            lambda g, y: ours(g, y, -1, dtype),
            lambda g, y: stock(g, y, -1, dtype),
            limit,
            check,
        )

    return Workload(name, f"backward, {label(shape, dtype)}", prepare)


softmax_backward = partial(_row_backward, "softmax")
log_softmax_backward = partial(_row_backward, "log_softmax")


def host_time(name: str) -> Workload:
    """What a call on a tiny tensor costs the host, in C++. Stock is the limit here."""

    def prepare(device: str) -> Trial:
        x = random((4, 8), f32, device)
        repeat = partial(torch.ops.aten_ops_bench.repeat, x, name)
        limit = ("stock", partial(repeat, False, timing.CALLS_PER_REPEAT))
        ours = partial(repeat, True, timing.CALLS_PER_REPEAT)
        return Trial((), ours, None, limit, partial(_check_rows, name, x, -1))

    return Workload(name, "host time, 4×8 f32", prepare, clock=timing.on_host)


def _next_prime(n: int) -> int:
    return n if all(n % d for d in range(2, math.isqrt(n) + 1)) else _next_prime(n + 1)


def row_length_sweep(name: str, dtype: torch.dtype) -> list[Workload]:
    """2^26 elements, in rows of each power of two, its neighbours and a prime between."""
    near = (n for p in range(1, 19) for n in (2**p - 1, 2**p, 2**p + 1, _next_prime(3 * 2**p // 2)))
    return [
        replace(
            _row_operator(name, 2**26 // n, n, dtype=dtype), case=str(n), sweep=DTYPE_NAMES[dtype]
        )
        for n in sorted({n for n in near if 2 <= n <= 2**18})
    ]


def _softmax_on_gpu(
    name: str, forward: Callable[..., Workload], backward: Callable[..., Workload]
) -> list[Case]:
    sweep = row_length_sweep(name, f32) + row_length_sweep(name, bf16)
    return [
        (forward(4096, 65536), within(1.05, "copy")),
        (forward(4096, 65536, dtype=bf16), within(1.08, "copy")),
        (forward(1024, 2**18, dtype=bf16), within(1.10, "copy")),
        (forward(2048, 131072), within(1.05, "copy")),
        (forward(8192, 50257, dtype=bf16), within(1.12, "copy")),
        (forward(32768, 4096, dtype=bf16), within(1.05, "copy")),
        (forward(65536, 1024), within(1.03, "copy")),
        (forward(2**20, 128, dtype=bf16), within(1.05, "copy")),
        (forward(2**22, 10), within(1.10, "copy")),
        (forward(1, 131072), microseconds(6.5)),
        (forward(8, 131072), microseconds(6.5)),
        (forward(1, 2**24), within(1.6, "copy")),
        (forward(1, 2**28), within(1.6, "copy")),
        (forward(16, 21, 512, 512, dim=1), within(1.10, "copy")),
        (forward(16, 21, 512, 512, dim=1, dtype=bf16),),
        (forward(4096, 4096, dim=0), within(1.6, "copy")),
        (forward(65536, 64, dim=0), within(2, "copy")),
        (backward(4096, 65536), within(1.10, "copy")),
        (backward(4096, 65536, dtype=bf16), within(1.10, "copy")),
        (backward(1024, 32),),
        (host_time(name), within(1.25, "stock")),
        *((point, within(1.25, "copy"), within(1.03, "stock")) for point in sweep),
    ]


def _softmax_on_cpu(
    name: str, forward: Callable[..., Workload], backward: Callable[..., Workload]
) -> list[Case]:
    return [
        (forward(2**18, 10), faster(3, "stock")),
        (forward(1024, 1024), within(1, "stock")),
        (forward(1024, 1024, dtype=bf16), within(1, "stock")),
        (forward(1, 2**22), faster(2, "stock")),
        (forward(2048, 2048, dim=0), faster(2.5, "stock")),
        (backward(1024, 1024, dtype=bf16),),
        (backward(2**16, 16),),
        (host_time(name), within(1.25, "stock")),
    ]


CASES: Cases = {
    "cuda": [
        *_softmax_on_gpu("softmax", softmax, softmax_backward),
        *_softmax_on_gpu("log_softmax", log_softmax, log_softmax_backward),
        (logsumexp(4096, 65536), within(1.08, "sum")),
        (host_time("logsumexp"), within(1.25, "stock")),
    ],
    "cpu": [
        *_softmax_on_cpu("softmax", softmax, softmax_backward),
        *_softmax_on_cpu("log_softmax", log_softmax, log_softmax_backward),
        (logsumexp(1024, 1024), faster(2, "stock")),
        (host_time("logsumexp"), within(1.25, "stock")),
    ],
}
