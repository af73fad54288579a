"""Builds the tests and runs them, through ctest or as the GoogleTest program."""

import os
import re
import subprocess
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from toolchain import build, environment
from toolchain.build import WITH_TESTS
from toolchain.shell import ROOT, fail, run

PROGRAM = "aten_ops_test"
SKIPPED = 77  # its exit status when no test could run
WITHOUT_PACKAGING = ["--label-exclude", "packaging"]


def ctest(configured: build.Build, *arguments: str, targets: Sequence[str] = ("all",)) -> None:
    configured.make(*targets)
    # Suites run side by side, where threads that spin would take the cores from each other.
    env = {"OMP_WAIT_POLICY": "passive", **configured.env}
    if python := configured.torch.python:
        folders = [env.get("PYTHONPATH"), *map(str, environment.test_packages(python))]
        env["PYTHONPATH"] = os.pathsep.join(filter(None, folders))
    options = ["--output-on-failure", "--no-tests=error", f"-j{build.jobs()}", *arguments]
    run(configured.cmake.with_name("ctest"), "--test-dir", configured.folder, *options, env=env)


def program(arguments: Namespace, *other_targets: str) -> Path:
    """The GoogleTest program of the release build."""
    if not arguments.no_build:
        build.configure([WITH_TESTS, *arguments.definitions]).make(PROGRAM, *other_targets)
    return build.BUILD / "bin" / PROGRAM


def covering_cases(tests: Path, device: str, among: int) -> str:
    """For ATEN_OPS_ONLY: the few random cases that it takes to run each plan in each dtype."""
    only = selecting(f"Property.*/{device}_*")
    result = captured(tests, *only, ATEN_OPS_CASES=str(among), ATEN_OPS_PRINT_COVER="1")
    if result.returncode == SKIPPED:
        fail(f"this check needs a {device} device, and a build with its kernels")
    cover = re.search(r"Cover: (.*)", result.stdout)
    return cover[1] if cover and result.returncode == 0 else fail(result.stdout)


def selecting(*patterns: str) -> list[str]:
    return ["--gtest_brief=1", f"--gtest_filter={':'.join(patterns)}"]


def captured(*command: str | Path, **variables: str) -> subprocess.CompletedProcess[str]:
    """Runs a command that may fail, with both of its streams in `stdout`."""
    if not Path(command[0]).exists():
        fail(f"there is no {command[0]}")
    return subprocess.run(
        command,
        cwd=ROOT,
        env=os.environ | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        check=False,
    )


def usual(arguments: Namespace) -> None:
    """every suite but those of `packaging`; other arguments go to ctest"""
    configured = build.configure([WITH_TESTS, *arguments.definitions])
    ctest(configured, *WITHOUT_PACKAGING, *arguments.rest)


def of_family(arguments: Namespace) -> None:
    """such as softmax: its own tests, and its share of those that every operator must pass"""
    family, definitions = arguments.mode, [WITH_TESTS, *arguments.definitions]
    configured = build.configure(definitions, variables={"ATEN_OPS_FAMILY": family})
    shared = "python/test_(autograd|features|limits|overrides|sharding)"
    suites = f"^(host|cpu_|cuda|{family}/|{shared})"
    ctest(configured, "-R", suites, *arguments.rest, targets=["aten_ops", PROGRAM])


def packaging(arguments: Namespace) -> None:
    """pip, add_subdirectory and the docs' snippets, which each build the library again"""
    configured = build.configure([WITH_TESTS, *arguments.definitions])
    ctest(configured, "--label-regex", "packaging", *arguments.rest, targets=["unlinked"])
