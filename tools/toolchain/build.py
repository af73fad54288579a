"""Configures and builds the release preset."""

import argparse
import os
from dataclasses import dataclass
from pathlib import Path

from toolchain import environment
from toolchain.shell import ROOT, run, say

BUILD = ROOT / "build" / "release"
LIBRARY = BUILD / "lib" / "libaten_ops.so"


def add_cmake_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-D",
        dest="definitions",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="set a CMake variable, such as ATEN_OPS_CUDA=OFF; the build folder remembers it",
    )


def jobs() -> int:
    """A compiler that reads libtorch's headers takes up to 2 GB."""
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    default = max(1, min(len(os.sched_getaffinity(0)), memory // 2**31))
    return int(os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or default)


@dataclass(frozen=True)
class Build:
    torch: environment.Torch
    cmake: Path
    env: dict[str, str]

    def make(self, target: str) -> None:
        say(f"building {target}")
        run(self.cmake, "--build", BUILD, "--target", target, f"-j{jobs()}", env=self.env)


def configure(definitions: list[str]) -> Build:
    environment.require_compiler()
    torch = environment.find_torch()
    cmake = environment.find_cmake()
    env = {"CMAKE_BUILD_PARALLEL_LEVEL": str(jobs()), **os.environ}
    arguments = [
        f"-DATEN_OPS_TORCH_ROOT={torch.root}",
        f"-DATEN_OPS_TORCH_PYTHON:INTERNAL={torch.python or ''}",
    ]
    if not (BUILD / "CMakeCache.txt").exists():
        arguments += environment.generator_arguments()
    if ccache := environment.find_program("ccache"):
        env.setdefault("CMAKE_CXX_COMPILER_LAUNCHER", str(ccache))
        env.setdefault("CMAKE_CUDA_COMPILER_LAUNCHER", str(ccache))
        env.setdefault("CCACHE_BASEDIR", str(ROOT))  # so that all checkouts share the cache
    say(f"configuring {BUILD.relative_to(ROOT)}")
    run(cmake, "--preset", "release", *arguments, *(f"-D{d}" for d in definitions), env=env)
    return Build(torch, cmake, env)
