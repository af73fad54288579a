"""Hard matrices for the exponential, with exact results from mpmath.

Run as a module, with aten_ops and SciPy importable, it prints the table in docs/matrix_exp.md.
"""

import importlib
from collections.abc import Callable

import torch
from torch import Tensor

mpmath = importlib.import_module("mpmath")  # it has no type annotations


def _matrix(rows: list[list[float]]) -> Tensor:
    return torch.tensor(rows, dtype=torch.float64)


def _rates(jumps: Tensor) -> Tensor:
    return jumps - jumps.sum(1).diag()


def _ones_above(side: int) -> Tensor:
    return torch.ones(side - 1, dtype=torch.float64).diag(1)


# From Moler and Van Loan (2003), Ward (1977), and Al-Mohy and Higham (2009).
HARD = {
    "Moler and Van Loan's hump": _matrix([[-49, 24], [-64, 31]]),
    "Their nearly defective": _matrix([[1 + 1e-5, 1], [0, 1 - 1e-5]]),
    "Ward 1": _matrix([[4, 2, 0], [1, 4, 1], [1, 1, 4]]),
    "Ward 2": _matrix(
        [
            [29.87942128909879, 0.7815750847907159, -2.289519314033932],
            [0.7815750847907159, 25.72656945571064, 8.680737820540137],
            [-2.289519314033932, 8.680737820540137, 34.39400925519054],
        ]
    ),
    "Ward 3": _matrix([[-131, 19, 18], [-390, 56, 54], [-387, 57, 52]]),
    "Ward 4": _ones_above(10) + 1e-10 * torch.ones(1, dtype=torch.float64).diag(-9),
    "Nilpotent, 6 above the diagonal": 6 * _ones_above(4),
    "Nilpotent and full": _matrix([[100, -100], [100, -100]]),
    "Jordan block of 8 at -20": _ones_above(8) - 20 * torch.eye(8),
    "[[1, 1e8], [0, -1]]": _matrix([[1, 1e8], [0, -1]]),
    "Triangular with 1e4 throughout": _matrix([[-1, 1e4, 1e4], [0, -2, 1e4], [0, 0, -3]]),
    "diag(-1e8, 1)": _matrix([[-1e8, 0], [0, 1]]),
    "Rotation by 0.5": _matrix([[0, -0.5], [0.5, 0]]),
    "Stiff rates, 1e-2 to 1e3": _rates(_matrix([[0, 1e3, 1e-2], [1, 0, 0.1], [1e-2, 10, 0]])),
    "Stiff decay chain": _rates(_matrix([[0, 1e6, 0], [0, 0, 1e-2], [0, 0, 0]])),
}


def exact(a: Tensor) -> Tensor:
    with mpmath.workdps(60):
        rows = mpmath.expm(mpmath.matrix(a.tolist())).tolist()
    return torch.tensor([[complex(x) for x in row] for row in rows], dtype=torch.complex128)


def epsilons(result: Tensor, expected: Tensor) -> float:
    """The relative error in the 1-norm."""
    error, size = (torch.linalg.matrix_norm(x, 1) for x in (result.cpu() - expected, expected))
    return float(error / size / torch.finfo(result.dtype).eps)


def condition(a: Tensor) -> float:
    """The relative condition number in the Frobenius norm."""
    side = len(a)
    wide = a.to(torch.complex128)
    blocks = torch.block_diag(wide, wide).repeat(side * side, 1, 1)
    blocks[:, :side, side:] = torch.eye(side * side).view(-1, side, side)
    both = torch.matrix_exp(blocks)
    derivative = torch.linalg.matrix_norm(both[:, :side, side:].flatten(1), 2)
    return float(derivative * wide.norm() / both[0, :side, :side].norm())


def main() -> None:
    expm = importlib.import_module("scipy.linalg").expm
    functions: list[Callable[[Tensor], Tensor]] = [
        importlib.import_module("aten_ops").matrix_exp,
        torch.matrix_exp,
        lambda a: torch.from_numpy(expm(a.numpy())),
    ]
    print("| Matrix | Condition | float32: ours | stock | SciPy | float64: ours | stock | SciPy |")
    print("|---" * 8 + "|")
    for name, matrix in HARD.items():
        errors = [epsilons(f(a), exact(a)) for a in (matrix.float(), matrix) for f in functions]
        numbers = (
            f"{x:.1f}" if x < 10 else f"{x:.0f}" if x < 1e4 else f"{x:.0e}"
            for x in [condition(matrix), *errors]
        )
        cells = " | ".join(numbers).replace("e+0", "e").replace("e+", "e").replace("nan", "NaN")
        print(f"| {name} | {cells} |")


if __name__ == "__main__":
    main()
