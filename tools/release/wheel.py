"""Builds a wheel that runs wherever torch's own do."""

import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from toolchain import build, conda, environment
from toolchain.shell import copy_sources, run

GPUS = "8.0 8.9 9.0 10.0 12.0+PTX"
_GLIBC = "2.28"
_TORCHS_LIBRARIES = ("libtorch*", "libc10*", "libgomp*", "libcudart*", "libcublas*")


@dataclass(frozen=True)
class Pair:
    torch: str  # such as 2.11.0
    cuda: str | None  # such as 13.0

    def __str__(self) -> str:
        minor = ".".join(self.torch.split(".")[:2])
        return f"torch{minor}." + (f"cu{self.cuda.replace('.', '')}" if self.cuda else "cpu")


def _cmake_variables(pair: Pair) -> dict[str, str | Path]:
    compilers = conda.install("manylinux", "gxx_impl_linux-64=12", f"sysroot_linux-64={_GLIBC}")
    compiler = compilers / "bin" / "x86_64-conda-linux-gnu-g++"
    # Or the library would search this machine's folder on every other.
    for specs in compilers.glob("lib/gcc/*/*/specs"):
        specs.write_text(specs.read_text().replace(f"-rpath {compilers}/lib", ""))
    # The C++ runtime must be the one that torch uses, since streams and exceptions pass between
    # the two. Only what a system of that age lacks in it comes from the static one.
    oldest = conda.install("manylinux-runtime", "libstdcxx-ng=8.5") / "lib" / "libstdc++.so.6"
    variables: dict[str, str | Path] = {
        "CMAKE_CXX_COMPILER": compiler,
        "CMAKE_CXX_STANDARD_LIBRARIES": f"{oldest} -static-libstdc++ -pthread",
        "ATEN_OPS_CUDA": "ON" if pair.cuda else "OFF",
    }
    if pair.cuda:
        variables |= {
            "CMAKE_CUDA_COMPILER": conda.nvcc(pair.cuda),
            "CMAKE_CUDA_HOST_COMPILER": compiler,
            "CMAKE_CUDA_FLAGS": "-Xfatbin=-compress-all",
            "TORCH_CUDA_ARCH_LIST": GPUS,
        }
    return variables


def make(pair: Pair, torch: environment.Torch, python: Path, folder: Path) -> Path:
    """Works in `folder`, which is empty, and leaves the wheel there."""
    source = folder / "source"
    copy_sources(source)
    project = source / "pyproject.toml"
    project.write_text(re.sub(r'(?m)^(version = ".*)"$', rf'\1+{pair}"', project.read_text()))

    variables = {"ATEN_OPS_TORCH_ROOT": torch.root, **_cmake_variables(pair)}
    settings = [f"--config-settings=cmake.define.{name}={x}" for name, x in variables.items()]
    env = build.compiler_environment(source) | {"SKBUILD_BUILD_DIR": "build/wheel"}
    run(python, "-m", "pip", "wheel", "--verbose", f"-w{folder}/plain", *settings, source, env=env)

    # This fails if the library needs anything newer than that glibc's systems have.
    programs = environment.install("auditwheel", "patchelf")
    platform = f"manylinux_{_GLIBC.replace('.', '_')}_x86_64"
    options = [f"--plat={platform}", "--only-plat", *(f"--exclude={x}" for x in _TORCHS_LIBRARIES)]
    env["PATH"] = f"{programs}{os.pathsep}{env['PATH']}"
    (plain,) = folder.glob("plain/*.whl")
    run(programs / "auditwheel", "repair", *options, f"-w{folder}", plain, env=env)
    shutil.rmtree(source)
    (wheel,) = folder.glob("*.whl")
    return wheel
