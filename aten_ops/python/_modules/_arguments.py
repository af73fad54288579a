"""Checks that the modules of several families make."""


def check_reduction(module: str, reduction: str, *further: str) -> None:
    *others, last = known = ("none", "sum", "mean", *further)
    if reduction not in known:
        raise ValueError(
            f"{module}: expected reduction to be {', '.join(map(repr, others))} or {last!r}, "
            f"but got {reduction!r}"
        )
