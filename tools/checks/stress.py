"""The release build under many cases, huge tensors and many threads."""

import os
from argparse import Namespace

from checks.suites import SKIPPED, captured, program, selecting
from toolchain import build, environment
from toolchain.shell import ROOT, fail, run


def _on_devices(arguments: Namespace, *suites: str) -> list[str]:
    return selecting(*(f"{suite}.*/{arguments.device or '*'}_*" for suite in suites))


def properties(arguments: Namespace) -> None:
    """random cases of every operator against the references, under every plan"""
    env = os.environ | {"ATEN_OPS_CASES": str(arguments.cases or 100_000)}
    if arguments.case is not None:
        env["ATEN_OPS_ONLY"] = str(arguments.case)
    run(program(arguments), *_on_devices(arguments, "Property"), env=env)


def scale(arguments: Namespace) -> None:
    """more than 2^31 elements, growth of time and memory, and running out of memory"""
    huge = captured(program(arguments, "aten_ops"), *_on_devices(arguments, "HugeTensor"))
    print(huge.stdout, flush=True)
    # The rest needs far less memory.
    if huge.returncode not in (0, SKIPPED):
        fail("the tests of huge tensors failed")
    python = environment.find_torch().python or fail("this check needs Python's torch")
    folders = [build.BUILD / "python", ROOT / "tools", ROOT / "test"]
    folders += [ROOT / "test/python", ROOT / "test/scale"]
    env = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, folders))}
    # glibc maps each block beyond 32 MB anew, and the page faults would outweigh the operator.
    env |= {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**40)}
    only = ["-k", f"On{arguments.device.title()}"] if arguments.device else []
    run(python, "-m", "unittest", *only, "test_growth", "test_limits", env=env)


def concurrency(arguments: Namespace) -> None:
    """threads, streams and CUDA graphs, many times over"""
    suites = _on_devices(arguments, "Threads", "Graphs", "OverridesDeathTest")
    run(program(arguments), *suites, "--gtest_repeat=5")
