"""The tests under tools that watch memory and barriers."""

import re
from argparse import Namespace
from concurrent.futures import ThreadPoolExecutor

from checks.suites import WITH_TESTS, captured, covering_cases, ctest, program, selecting
from toolchain import build, environment
from toolchain.shell import fail

_OURS = ["--kernel-name", "kns=aten_ops"]
# initcheck must see the stock kernels too, as they write the inputs.
_CUDA_TOOLS = {"memcheck": _OURS, "racecheck": _OURS, "synccheck": _OURS, "initcheck": []}


def on_cuda(arguments: Namespace) -> None:
    """compute-sanitizer's four tools, or those that follow, over every CUDA plan"""
    sanitizer = environment.require_program("compute-sanitizer")
    tools = arguments.rest or list(_CUDA_TOOLS)
    if not set(tools) <= set(_CUDA_TOOLS):
        fail(f"the tools are {', '.join(_CUDA_TOOLS)}")
    tests = program(arguments)
    cases = covering_cases(tests, "cuda", arguments.cases or 20_000)

    def is_clean(tool: str) -> bool:
        options = ["--tool", tool, "--error-exitcode=1", "--print-limit=10", *_CUDA_TOOLS[tool]]
        result = captured(
            sanitizer,
            *options,
            tests,
            *selecting("Property.*/cuda_*"),
            # Without the allocator's cache, each tensor ends where its allocation does.
            PYTORCH_NO_CUDA_MEMORY_CACHING="1",
            ATEN_OPS_ONLY=cases,
            ATEN_OPS_NO_FILL="1",
            ATEN_OPS_WORKERS="2",
        )
        summary = re.findall(r"Reached .*|\w+ SUMMARY.*|\d+ ms total", result.stdout)
        print(f"{tool}:", result.stdout if result.returncode else "; ".join(summary), flush=True)
        return result.returncode == 0

    with ThreadPoolExecutor(len(tools)) as pool:
        if not all(list(pool.map(is_clean, tools))):
            fail("compute-sanitizer found the problems above")


def on_cpu(arguments: Namespace) -> None:
    """AddressSanitizer and UndefinedBehaviorSanitizer, for each instruction set"""
    definitions = [
        WITH_TESTS,
        "ATEN_OPS_CUDA=OFF",
        "ATEN_OPS_BUILD_EXAMPLES=OFF",
        "CMAKE_CXX_FLAGS=-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all",
        "CMAKE_CXX_FLAGS_RELEASE=-O1 -g1 -D_GLIBCXX_ASSERTIONS",
    ]
    configured = build.configure([*definitions, *arguments.definitions], "asan")
    ctest(configured, "-R", "^(host|cpu_)", f"-j{build.jobs()}", "--timeout=7200", *arguments.rest)
