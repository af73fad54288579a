"""The switch that makes stock operators run our kernels."""

from collections.abc import Iterator
from contextlib import contextmanager

from ._library import ops


def enable_overrides() -> None:
    """Makes `torch.softmax`, `nn.CrossEntropyLoss` and the like run our kernels, in every thread.

    Calls nest: the overrides stay on until each has been matched by `disable_overrides`.
    """
    ops._enable_overrides()


def disable_overrides() -> None:
    """Undoes one `enable_overrides`. With none left to undo, it does nothing."""
    ops._disable_overrides()


def overrides_enabled() -> bool:
    """Whether the overrides are on."""
    return bool(ops._overrides_enabled())


def override_counts() -> dict[str, int]:
    """For each overridden operator, such as "_softmax", how many calls have run our kernel."""
    return dict(ops._override_counts())


@contextmanager
def overrides() -> Iterator[None]:
    """The overrides are on, in every thread, within this block or decorated function."""
    enable_overrides()
    try:
        yield
    finally:
        disable_overrides()
