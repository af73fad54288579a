"""Checks that the modules of several families make."""


def check_reduction(module: str, reduction: str) -> None:
    if reduction not in ("none", "sum", "mean"):
        raise ValueError(
            f"{module}: expected reduction to be 'none', 'sum' or 'mean', but got {reduction!r}"
        )
