"""Other versions of torch, other GPUs and other processors."""

import os
from argparse import Namespace
from pathlib import Path

from checks.suites import WITHOUT_PACKAGING, captured, covering_cases, ctest, program, selecting
from release.wheel import GPUS
from toolchain import build, conda, environment, other_torches
from toolchain.build import WITH_TESTS
from toolchain.shell import ROOT, fail, run

_STRICT = "ATEN_OPS_WERROR=ON"


def versions(arguments: Namespace) -> None:
    """the tests with the oldest and the newest torch, or with the versions that follow"""
    for version in arguments.rest or [other_torches.OLDEST, other_torches.newest_version()]:
        torch = other_torches.from_pip(version)
        definitions = [WITH_TESTS, _STRICT, "ATEN_OPS_CUDA=AUTO", *arguments.definitions]
        ctest(build.configure(definitions, f"torch-{version}", torch=torch), *WITHOUT_PACKAGING)


def cpu_only(arguments: Namespace) -> None:
    """the tests with a libtorch that has no CUDA, and without nvcc"""
    torch = other_torches.cpu_only()
    folders = os.environ["PATH"].split(os.pathsep)
    variables = {"PATH": os.pathsep.join(f for f in folders if not (Path(f) / "nvcc").exists())}
    definitions = [WITH_TESTS, _STRICT, "ATEN_OPS_CUDA=AUTO", *arguments.definitions]
    configured = build.configure(definitions, "cpu-only", torch=torch, variables=variables)
    if "nvcc" in (configured.folder / "CMakeCache.txt").read_text():
        fail("the build has looked for nvcc")
    ctest(configured, *WITHOUT_PACKAGING, *arguments.rest)


def _make_with_gpu_code(configured: build.Build, target: str) -> None:
    """Fails if ptxas serialises Hopper's products, which to it is not even a warning."""
    for stale in configured.folder.glob("CMakeFiles/aten_ops_hopper.dir/**/*.o"):
        stale.unlink()
    command = (configured.cmake, "--build", configured.folder, "--target", "aten_ops_hopper")
    output = captured(*command, **configured.env).stdout
    if "Building CUDA object" not in output:
        fail(f"Hopper's products were not compiled again, so ptxas said nothing:\n{output}")
    if "Performance Loss" in output:
        fail(output)
    configured.make(target)


def gpus(arguments: Namespace) -> None:
    """compiles for sm_80, sm_89, sm_90, sm_100 and sm_120"""
    definitions = ["ATEN_OPS_CUDA=ON", f"TORCH_CUDA_ARCH_LIST={GPUS}", _STRICT]
    _make_with_gpu_code(build.configure([*definitions, *arguments.definitions], "gpus"), "aten_ops")


def clang(arguments: Namespace) -> None:
    """the CPU's tests, built with clang"""
    compiler = f"CMAKE_CXX_COMPILER={environment.require_program('clang++')}"
    definitions = [WITH_TESTS, _STRICT, compiler, "ATEN_OPS_CUDA=OFF", *arguments.definitions]
    ctest(build.configure(definitions, "clang"), *WITHOUT_PACKAGING, *arguments.rest)


def cuda_12(arguments: Namespace) -> None:
    """compiles with nvcc 12.6 and 12.8, or with the versions that follow"""
    torch = other_torches.from_pip(other_torches.OLDEST)  # which is built with CUDA 12
    for version in arguments.rest or ["12.6", "12.8"]:
        definitions = [_STRICT, "ATEN_OPS_CUDA=ON", f"CMAKE_CUDA_COMPILER={conda.nvcc(version)}"]
        definitions += ["TORCH_CUDA_ARCH_LIST=8.0 9.0+PTX", *arguments.definitions]
        configured = build.configure(definitions, f"cuda-{version}", torch=torch)
        _make_with_gpu_code(configured, "example_tour")
        run(configured.folder / "bin" / "example_tour")


def workflows(arguments: Namespace) -> None:
    """checks the release workflow with actionlint"""
    actionlint = conda.install("actionlint", "actionlint") / "bin" / "actionlint"
    run(actionlint, *ROOT.glob(".github/workflows/*.yml"))


def _examples() -> list[str]:
    return [f"example_{name}" for name in build.examples()]


def aarch64(arguments: Namespace) -> None:
    """cross-compiles for aarch64, and runs the examples in QEMU"""
    compiler = environment.require_program("aarch64-linux-gnu-g++")
    emulator = environment.require_program("qemu-aarch64")
    target = ["CMAKE_SYSTEM_NAME=Linux", "CMAKE_SYSTEM_PROCESSOR=aarch64"]
    definitions = [*target, f"CMAKE_CXX_COMPILER={compiler}", _STRICT, *arguments.definitions]
    configured = build.configure(definitions, "aarch64", torch=other_torches.for_aarch64())
    configured.make(*_examples())
    for example in _examples():
        run(emulator, "-L", "/usr/aarch64-linux-gnu", configured.folder / "bin" / example)


def no_avx(arguments: Namespace) -> None:
    """every CPU plan, and the shared library's tour, on an emulated processor without AVX"""
    emulator = (environment.require_program("qemu-x86_64"), "-cpu", "Nehalem")
    tests = program(arguments, "example_tour")
    env = os.environ | {"ATEN_OPS_ONLY": covering_cases(tests, "cpu", arguments.cases or 20_000)}
    run(*emulator, tests, *selecting("Property.*/cpu_*"), env=env)
    run(*emulator, tests.with_name("example_tour"))
