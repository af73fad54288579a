"""Builds the tests and runs them, through ctest or as the GoogleTest program."""

import os
import re
import subprocess
from argparse import Namespace
from pathlib import Path

from toolchain import build, environment
from toolchain.shell import ROOT, fail, run

WITH_TESTS = "ATEN_OPS_BUILD_TESTS=ON"
PROGRAM = "aten_ops_test"
SKIPPED = 77  # its exit status when no test could run


def ctest(configured: build.Build, *arguments: str) -> None:
    configured.make("all")
    env = dict(configured.env)
    if python := configured.torch.python:
        folders = [env.get("PYTHONPATH"), str(environment.test_packages(python))]
        env["PYTHONPATH"] = os.pathsep.join(filter(None, folders))
    options = ["--output-on-failure", "--no-tests=error", *arguments]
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
    """every suite; other arguments go to ctest"""
    ctest(build.configure([WITH_TESTS, *arguments.definitions]), *arguments.rest)
