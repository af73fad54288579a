"""Plants faults in a copy of the sources, one at a time, and expects the tests to catch each."""

import re
import shutil
from argparse import Namespace
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from checks.suites import PROGRAM, SKIPPED, captured, selecting
from toolchain import build
from toolchain.build import WITH_TESTS
from toolchain.shell import ROOT, copy_sources, fail, say

FOLDER = ROOT / "build" / "faults"


@dataclass(frozen=True)
class Fault:
    name: str  # starts with the device
    file: str
    right: str  # occurs once in the file
    wrong: str
    suites: str  # where to look, so that a miss is quick too

    @property
    def device(self) -> str:
        return self.name.partition("-")[0]


FAULTS = [
    Fault(
        "cpu-dropped-tail",
        "native/cpu/rows/Slice.h",
        "if (ragged() > 0) {",
        "if (ragged() > 1) {",
        "*Softmax*",
    ),
    Fault(
        "cpu-skipped-certificate",
        "native/products/cpu/LogMatmulKernel.cpp",
        "least_certified_sum<T>(product.shape)",
        "std::numeric_limits<T>::min()",
        "LogMatmul*",
    ),
    Fault(
        "cpu-skipped-chain-certificate",
        "native/chain/SumProduct.h",
        "least_certified_sum<double>({1, states, 1})",
        "std::numeric_limits<double>::denorm_min()",
        "*Chain*",
    ),
    Fault(
        "cpu-32-bit-offset",
        "native/cpu/Strided.h",
        "source[std::min(Lane, count - 1) * stride]",
        "source[static_cast<int32_t>(std::min(Lane, count - 1) * stride)]",
        "*Matmul*",
    ),
    Fault(
        "cpu-last-tie-wins",
        "native/products/cpu/MaxMatmulKernel.cpp",
        "max > greatest",
        "max >= greatest",
        "MaxMatmul*",
    ),
    Fault(
        "cuda-dropped-tail",
        "native/combination/cuda/InnerProducts.cu",
        "rest > 0;",
        "rest > 1;",
        "LinearCombination*",
    ),
    Fault(
        "cuda-skipped-certificate",
        "native/products/cuda/LogMatmul.cu",
        "least_certified_sum<T>(products.shape)",
        "std::numeric_limits<T>::min()",
        "LogMatmul*",
    ),
    Fault(
        "cuda-32-bit-offset",
        "native/cuda/rows/Chunk.cuh",
        "+= distance * steps[1 + i]",
        "+= static_cast<int32_t>(distance * steps[1 + i])",
        "Softmax",
    ),
    Fault(
        "cuda-missing-barrier",
        "native/products/cuda/Factors.cu",
        "  __syncthreads();\n  if (threadIdx.x < kBlock) {\n    Range",
        "  if (threadIdx.x < kBlock) {\n    Range",
        "LogMatmul*",
    ),
]


def _program(name: str) -> Path:
    return FOLDER / "bin" / name


def _build(faults: list[Fault], definitions: list[str]) -> None:
    source = FOLDER / "source"
    copy_sources(source)
    configured = build.configure([WITH_TESTS, *definitions], source=source)

    def keep_as(name: str) -> None:
        configured.make(PROGRAM)
        _program(name).parent.mkdir(exist_ok=True)
        shutil.copy(configured.folder / "bin" / PROGRAM, _program(name))

    keep_as("sound")
    for fault in faults:
        say(f"planting {fault.name}")
        text = (source / fault.file).read_text()
        if text.count(fault.right) != 1:
            fail(f"{fault.name} needs `{fault.right}` once in {fault.file}")
        (source / fault.file).write_text(text.replace(fault.right, fault.wrong))
        keep_as(fault.name)
        (source / fault.file).write_text(text)


def _is_missed(fault: Fault) -> bool:
    options = [f"--gtest_filter={fault.suites}.*/{fault.device}_*", "--gtest_fail_fast"]
    result = captured(_program(fault.name), *options)
    if result.returncode in (0, SKIPPED):
        print(f"{fault.name}: {'skipped' if result.returncode else 'MISSED'}", flush=True)
        return result.returncode == 0
    started = re.findall(r"\[ RUN +\] (\S+)", result.stdout)
    failed = re.findall(r"\[ +FAILED +\] (\S+?),? ", result.stdout) or started[-1:]
    # The failure must be the fault's doing.
    if not failed or captured(_program("sound"), *selecting(failed[0])).returncode != 0:
        fail(f"this fails without {fault.name} too:\n{result.stdout[-2000:]}")
    print(f"{fault.name}: caught by {failed[0]}", flush=True)
    return False


def planted(arguments: Namespace) -> None:
    """planted faults, all or those that follow, each of which a test must catch"""
    names = [fault.name for fault in FAULTS]
    if unknown := set(arguments.rest) - set(names):
        fail(f"there is no fault {', '.join(unknown)}; there are {', '.join(names)}")
    faults = [
        fault
        for fault in FAULTS
        if fault.name in (arguments.rest or names) and arguments.device in (None, fault.device)
    ]
    if not arguments.no_build:
        _build(faults, arguments.definitions)
    with ThreadPoolExecutor(build.jobs()) as pool:
        verdicts = dict(zip(faults, pool.map(_is_missed, faults), strict=True))
    if missed := [fault.name for fault, is_missed in verdicts.items() if is_missed]:
        fail(f"no test caught {', '.join(missed)}")
