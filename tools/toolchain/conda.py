"""Installs what PyPI does not have from conda-forge, into the cache."""

from pathlib import Path

from toolchain import environment
from toolchain.shell import run


def install(name: str, *packages: str) -> Path:
    """Makes sure of the environment `name`, and returns its folder."""
    folder = environment.cache_folder() / name
    done = folder / "packages.txt"
    if not done.exists() or done.read_text() != " ".join(packages):
        conda = environment.require_program("micromamba", "mamba", "conda")
        channel = ["--override-channels", "--channel", "conda-forge"]
        run(conda, "create", "--yes", "--quiet", "--prefix", folder, *channel, *packages)
        done.write_text(" ".join(packages))
    return folder


def nvcc(version: str) -> Path:
    """With the headers that libtorch includes."""
    libraries = ("cuda-cudart", "cuda-driver", "libcublas", "libcusolver", "libcusparse")
    packages = [f"cuda-version={version}", "cuda-nvcc-impl", *(f"{x}-dev" for x in libraries)]
    return install(f"cuda-{version}", *packages) / "bin" / "nvcc"
