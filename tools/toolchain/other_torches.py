"""Installs the builds of torch, other than the pinned one, that the library is checked against."""

import re
import sys
from pathlib import Path

from toolchain import conda, environment
from toolchain.environment import Torch
from toolchain.shell import fail, output_of, run, say

OLDEST = "2.10.0"
CPU_ONLY = f"libtorch={OLDEST}=cpu_generic*"


def newest_version() -> str:
    listing = output_of(sys.executable, "-m", "pip", "index", "versions", "torch")
    match = re.match(r"torch \((.+)\)", listing)
    return match[1] if match else fail("pip cannot list the versions of torch")


def from_pip(version: str, index: str | None = None) -> Torch:
    """In an environment of its own, unless it is the pinned one."""
    if version == environment.PINS["torch"] and not index:
        python = environment.install("torch", "numpy") / "python"
    else:
        variant = f"-{Path(index).name}" if index else ""
        python = environment.cache_folder() / f"torch-{version}{variant}" / "bin" / "python"
        if not python.exists():
            run(sys.executable, "-m", "venv", python.parents[1])
        source = [f"--index-url={index}"] if index else []
        run(python, "-m", "pip", "install", "--quiet", *source, f"torch=={version}", "numpy")
    return environment.importable_torch(python) or fail(f"{python} cannot find torch")


def cpu_only() -> Torch:
    """A libtorch without CUDA or Python."""
    return Torch(conda.install("libtorch-cpu", CPU_ONLY), None)


def for_aarch64() -> Torch:
    """The oldest version's wheel for that platform needs no CUDA libraries."""
    folder: Path = environment.cache_folder() / f"torch-{OLDEST}-aarch64"
    if not (folder / "torch").exists():
        say(f"installing torch {OLDEST} for aarch64 into {folder}")
        options = ["--no-deps", "--platform=manylinux_2_28_aarch64", f"--target={folder}"]
        run(sys.executable, "-m", "pip", "install", "--no-compile", *options, f"torch=={OLDEST}")
    return Torch(folder / "torch", None)
