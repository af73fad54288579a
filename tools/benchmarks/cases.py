"""What is timed on each device, one line a case: a workload and its targets."""

from collections.abc import Callable

from benchmarks.chains import chain_log_partition, chain_viterbi
from benchmarks.combination import coefficients_gradient, linear_combination
from benchmarks.exponential import matrix_exp
from benchmarks.margin import multi_margin_loss, multi_margin_loss_backward
from benchmarks.products import log_matmul, log_matmul_with_backward, max_matmul
from benchmarks.programs import pixel_cross_entropy, sampling, softmax_time, training_step
from benchmarks.results import MICROSECOND, Target
from benchmarks.rows import (
    host_time,
    log_softmax,
    log_softmax_backward,
    logsumexp,
    row_length_sweep,
    softmax,
    softmax_backward,
)
from benchmarks.trial import Workload, bf16, c64, f32

# A case without a target is a known weak spot, timed so that the page shows it.
Case = tuple[Workload] | tuple[Workload, Target] | tuple[Workload, Target, Target]
Family = Callable[..., Workload]


def within(ratio: float, reference: str) -> Target:
    return Target(reference, ratio)


def faster(factor: float, reference: str) -> Target:
    return Target(reference, 1 / factor)


def microseconds(time: float) -> Target:
    return Target(MICROSECOND, time)


def _softmax_on_gpu(name: str, forward: Family, backward: Family) -> list[Case]:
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


def _softmax_on_cpu(name: str, forward: Family, backward: Family) -> list[Case]:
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


def _matrix_exp_on_gpu() -> list[Case]:
    factors = {(2**20, 3): 100, (2**20, 4): 100, (65536, 8): 15, (16384, 20): 6, (4096, 32): 6}
    factors |= {(1024, 64): 3, (1, 4): 15}
    return [
        (matrix_exp(*size, backward), faster(factor, "stock"))
        for size, factor in [*factors.items(), ((64, 256), 1.5), ((1, 1024), 1.5)]
        for backward in (False, True)
    ]


CASES: dict[str, list[Case]] = {
    "cuda": [
        *_softmax_on_gpu("softmax", softmax, softmax_backward),
        *_softmax_on_gpu("log_softmax", log_softmax, log_softmax_backward),
        (logsumexp(4096, 65536), within(1.08, "sum")),
        (host_time("logsumexp"), within(1.25, "stock")),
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
        (linear_combination(5, 5, 2**24), within(1.08, "copy")),
        (linear_combination(1, 8, 2**24), within(1.05, "copy")),
        (linear_combination(16, 16, 2**22), within(1.15, "copy")),
        (linear_combination(5, 5, 2**24, bf16), within(1.10, "copy")),
        (linear_combination(5, 5, 2**24 + 1, bf16), within(1.10, "copy")),
        (linear_combination(5, 5, 2**22, c64), within(1.10, "copy")),
        (linear_combination(17, 17, 2**22 + 1),),
        (coefficients_gradient(5, 5, 2**24), within(1.10, "sum")),
        (log_matmul(8, 1024, 1024, 1024), within(0.9, "bmm"), faster(3, "compiled")),
        (log_matmul(1, 4096, 4096, 4096), within(0.6, "bmm")),
        (log_matmul(32, 256, 256, 256), within(1.8, "bmm")),
        (log_matmul(1024, 64, 64, 64), within(1.6, "bmm")),
        (log_matmul(16384, 16, 16, 16), within(1, "bmm")),
        (log_matmul(2**18, 4, 4, 4), within(1.15, "copy")),
        (log_matmul(1, 64, 1024, 1024), within(2.5, "bmm")),
        (log_matmul(64, 1, 512, 512), within(1.3, "copy")),
        (log_matmul(1, 8, 2**20, 8),),
        (log_matmul(2**18, 3, 3, 3),),
        (log_matmul_with_backward(8, 1024, 1024, 1024), within(3.5, "forward")),
        (log_matmul_with_backward(1, 4096, 4096, 4096), within(3.5, "forward")),
        (log_matmul_with_backward(32, 256, 256, 256), within(3.5, "forward")),
        (log_matmul_with_backward(1024, 64, 64, 64), within(3.5, "forward")),
        (log_matmul(8, 1024, 1024, 1024, "sharp"), within(1.25, "direct")),
        (log_matmul(64, 1, 512, 512, "sharp"), within(2, "dense")),
        (log_matmul_with_backward(8, 1024, 1024, 1024, "sharp"), within(4, "forward")),
        (log_matmul_with_backward(64, 1, 512, 512, "sharp"), within(4, "forward")),
        (log_matmul(8, 1024, 1024, 1024, "banded"), within(1.5, "dense")),
        (log_matmul(1024, 64, 64, 64, "banded"), within(1.5, "dense")),
        (max_matmul(8, 1024, 1024, 1024), faster(5, "compiled")),
        *_matrix_exp_on_gpu(),
        (chain_log_partition(64, 512, 64), faster(60, "stock"), faster(60, "shifted")),
        (chain_log_partition(32, 128, 9), faster(60, "stock"), faster(60, "shifted")),
        (chain_log_partition(200, 50, 1024), faster(3, "shifted")),
        (chain_log_partition(1, 100_000, 8), microseconds(3000)),
        (chain_log_partition(64, 512, 64, is_sharp=True), within(4, "dense")),
        (chain_viterbi(64, 512, 64), within(1, "log-partition")),
        (chain_viterbi(200, 50, 512),),
        (training_step(8, 512), within(1, "stock")),
        *((sampling(batch), within(1, "stock")) for batch in (1, 2, 4, 8)),
        *((softmax_time(sampling(batch)), faster(2, "stock")) for batch in (1, 2, 4, 8)),
        (pixel_cross_entropy(16, 21, 512), within(1, "stock")),
        (softmax_time(pixel_cross_entropy(16, 21, 512)), faster(2, "stock")),
    ],
    "cpu": [
        *_softmax_on_cpu("softmax", softmax, softmax_backward),
        *_softmax_on_cpu("log_softmax", log_softmax, log_softmax_backward),
        (logsumexp(1024, 1024), faster(2, "stock")),
        (host_time("logsumexp"), within(1.25, "stock")),
        (multi_margin_loss(4096, 1000), faster(10, "stock")),
        (multi_margin_loss(2**18, 10), faster(3, "stock")),
        (multi_margin_loss_backward(4096, 1000), faster(8, "stock")),
        (multi_margin_loss_backward(2**18, 10), faster(3, "stock")),
        (linear_combination(5, 5, 2**20), faster(6, "stock")),
        (log_matmul(1, 512, 512, 512), within(1.5, "bmm"), faster(8, "stock")),
        (log_matmul(64, 64, 64, 64), faster(1.5, "shifted")),
        (log_matmul(1024, 16, 16, 16), faster(1.5, "shifted")),
        (log_matmul(65536, 4, 4, 4), faster(1.5, "shifted")),
        (log_matmul(1, 1, 2**20, 1), faster(2, "stock")),
        (matrix_exp(65536, 4), faster(10, "stock")),
        (matrix_exp(1024, 20), faster(2, "stock")),
        (matrix_exp(1, 4), faster(15, "stock")),
        (matrix_exp(1, 256), within(1, "stock")),
        (chain_log_partition(32, 128, 64), faster(8, "stock")),
        (sampling(1), within(1, "stock")),
        (pixel_cross_entropy(1, 21, 512), within(1, "stock")),
    ],
}
