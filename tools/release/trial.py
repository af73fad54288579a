"""Installs a wheel as a user would."""

import os
import time
from pathlib import Path

from toolchain.environment import Torch
from toolchain.shell import fail, run, say

MOST_MEGABYTES = 100
MOST_SECONDS = 30


def install_and_run(index: Path, torch: Torch, python: Path, folder: Path) -> None:
    """In a new environment in `folder`, which sees that torch, and has no compiler on its PATH."""
    (wheel,) = index.glob("*/*.whl")
    run(python, "-m", "venv", folder)
    (packages,) = folder.glob("lib/*/site-packages")
    (packages / "torch.pth").write_text(str(torch.root.parent))
    env = os.environ | {"PATH": str(folder / "bin"), "PYTHONPATH": ""}
    start = time.monotonic()
    pip = [
        "-m",
        "pip",
        "--isolated",
        "--disable-pip-version-check",
        "install",
        f"--index-url={index.as_uri()}",
    ]
    run(folder / "bin" / "python", *pip, "aten_ops", env=env)
    seconds, megabytes = time.monotonic() - start, wheel.stat().st_size / 1e6
    say(f"{wheel.name} has {megabytes:.1f} MB, and installs in {seconds:.1f} s")
    if megabytes >= MOST_MEGABYTES or seconds >= MOST_SECONDS:
        fail(f"a wheel must stay under {MOST_MEGABYTES} MB and {MOST_SECONDS} s")
    # -I keeps the checkout's folder of the same name off the path.
    run(folder / "bin" / "python", "-I", "-m", "aten_ops", env=env)
