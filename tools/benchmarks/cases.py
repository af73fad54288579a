"""What is timed on each device, one line a case."""

from benchmarks.results import Target
from benchmarks.workloads import (
    Workload,
    linear_combination,
    log_matmul,
    multi_margin_loss,
    softmax,
)


def within(ratio: float, reference: str) -> Target:
    return Target(reference, ratio)


def faster(factor: float, reference: str) -> Target:
    return Target(reference, 1 / factor)


CASES: dict[str, list[tuple[Workload, Target | None]]] = {
    "cuda": [
        (softmax(4096, 65536), within(1.05, "copy")),
        (softmax(1, 2**24), within(1.6, "copy")),
        (multi_margin_loss(4096, 32768), within(1.05, "sum")),
        (linear_combination(5, 5, 2**24), within(1.08, "copy")),
        (log_matmul(8, 1024, 1024, 1024), faster(3, "compiled")),
    ],
    "cpu": [
        (softmax(2**18, 10), faster(3, "stock")),
        (multi_margin_loss(4096, 1000), faster(10, "stock")),
        (linear_combination(5, 5, 2**20), faster(6, "stock")),
        (log_matmul(1, 512, 512, 512), faster(8, "stock")),
    ],
}
