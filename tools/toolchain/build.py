"""Configures and builds the release preset."""

import argparse
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from toolchain import environment
from toolchain.shell import ROOT, output_of, run, say

BUILD = ROOT / "build" / "release"
LIBRARY = BUILD / "lib" / "libaten_ops.so"
WITH_TESTS = "ATEN_OPS_BUILD_TESTS=ON"


def add_cmake_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-D",
        dest="definitions",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="set a CMake variable, such as ATEN_OPS_CUDA=OFF; the build folder remembers it",
    )


def examples() -> list[str]:
    return sorted(path.stem for path in (ROOT / "tools" / "examples").glob("*.cpp"))


def families() -> list[str]:
    folders = (path.parent.name for path in ROOT.glob("native/*/Sources.cmake"))
    return sorted(name for name in folders if name != "core")


def jobs() -> int:
    """A compiler that reads libtorch's headers takes up to 2 GB."""
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    default = max(1, min(len(os.sched_getaffinity(0)), memory // 2**31))
    return int(os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or default)


def compiler_environment(source: Path) -> dict[str, str]:
    defaults = {"CMAKE_BUILD_PARALLEL_LEVEL": str(jobs())}
    if ccache := environment.find_program("ccache"):
        defaults |= {
            "CMAKE_CXX_COMPILER_LAUNCHER": str(ccache),
            "CMAKE_CUDA_COMPILER_LAUNCHER": str(ccache),
            "CCACHE_BASEDIR": str(source),  # so that all checkouts share the cache
            "CCACHE_SLOPPINESS": "pch_defines,time_macros",  # for precompiled headers
        }
    return {**defaults, **os.environ}


def _wants_cuda() -> bool:
    """Whether there is a GPU to run the kernels, or one has been named."""
    gpus = output_of("nvidia-smi", "--list-gpus")
    return bool(os.environ.get("TORCH_CUDA_ARCH_LIST")) or gpus.startswith("GPU")


@dataclass(frozen=True)
class Build:
    folder: Path
    torch: environment.Torch
    cmake: Path
    env: dict[str, str]

    def make(self, *targets: str) -> None:
        say(f"building {', '.join(targets)}")
        run(self.cmake, "--build", self.folder, f"-j{jobs()}", "--target", *targets, env=self.env)


def configure(
    definitions: list[str],
    name: str = BUILD.name,
    *,
    torch: environment.Torch | None = None,
    source: Path = ROOT,
    variables: Mapping[str, str] | None = None,
) -> Build:
    """In the folder build/`name` of `source`, with `variables` added to the environment."""
    environment.require_compiler()
    folder = source / "build" / name
    torch = torch or environment.find_torch()
    cmake = environment.find_cmake()
    env = {**compiler_environment(source), **(variables or {})}
    if WITH_TESTS in definitions:
        definitions = [f"ATEN_OPS_TORCH_PYTHON:INTERNAL={torch.python or ''}", *definitions]
    arguments = [f"-D{each}" for each in [f"ATEN_OPS_TORCH_ROOT={torch.root}", *definitions]]
    if not (folder / "CMakeCache.txt").exists():
        arguments += environment.generator_arguments()
        if not _wants_cuda() and not any("CUDA" in each for each in definitions):
            say("this machine has no GPU, so CUDA is left out. -DATEN_OPS_CUDA=ON adds it")
            arguments.append("-DATEN_OPS_CUDA=OFF")
    say(f"configuring {folder.relative_to(ROOT)}")
    run(cmake, "--preset", "release", "-S", source, "-B", folder, *arguments, env=env)
    return Build(folder, torch, cmake, env)
