"""The workloads of linear_combination."""

from functools import partial

import torch
from torch import Tensor

from benchmarks.trial import Trial, Workload, bf16, c64, copy, expect, f32, label, ops, random
from benchmarks.workloads import Cases, faster, within


def _check_product(a: Tensor, b: Tensor, relative: float, result: Tensor) -> None:
    wide = torch.promote_types(a.dtype, torch.float64)
    a, b = a.to(wide), b.to(wide)
    expect(result, a @ b, relative * (a.abs() @ b.abs()))


def linear_combination(m: int, n: int, elements: int, dtype: torch.dtype = f32) -> Workload:
    def prepare(device: str) -> Trial:
        x, c = random((n, elements), dtype, device), random((m, n), dtype, device)
        limit = copy(device, (m + n) * x[0].nbytes)
        check = partial(_check_product, c, x, 1e-6 * max(1, n / 16))
        real = c.real.contiguous()  # stock reads complex coefficients as real ones
        return Trial(
            (x, c),
            ops.linear_combination,
            lambda x, _: torch._compute_linear_combination(x, real),
            limit,
            check,
            references={"matmul": partial(torch.matmul, c, x)},
        )

    return Workload("linear_combination", f"{m}×{n} over {label((elements,), dtype)}", prepare)


def coefficients_gradient(m: int, n: int, elements: int, dtype: torch.dtype = f32) -> Workload:
    """The input's gradient is a linear combination itself."""

    def prepare(device: str) -> Trial:
        both = random((m + n, elements), dtype, device)
        g, x = both[:m], both[m:]
        check = partial(_check_product, g, x.mH, 1e-4)
        return Trial((g, x), ops._inner_products, lambda g, x: g @ x.mH, ("sum", both.sum), check)

    case = f"coefficients' gradient, {m}×{n} over {label((elements,), dtype)}"
    return Workload("linear_combination", case, prepare)


CASES: Cases = {
    "cuda": [
        (linear_combination(5, 5, 2**24), within(1.08, "copy")),
        (linear_combination(1, 8, 2**24), within(1.05, "copy")),
        (linear_combination(16, 16, 2**22), within(1.15, "copy")),
        (linear_combination(5, 5, 2**24, bf16), within(1.10, "copy")),
        (linear_combination(5, 5, 2**24 + 1, bf16), within(1.10, "copy")),
        (linear_combination(5, 5, 2**22, c64), within(1.10, "copy")),
        (linear_combination(17, 17, 2**22 + 1),),
        (coefficients_gradient(5, 5, 2**24), within(1.10, "sum")),
    ],
    "cpu": [
        (linear_combination(5, 5, 2**20), faster(6, "stock")),
    ],
}
