"""The tests under tools that watch memory and barriers."""

import re
from argparse import Namespace
from concurrent.futures import ThreadPoolExecutor

from checks.suites import captured, covering_cases, ctest, program, selecting
from toolchain import build, environment
from toolchain.build import WITH_TESTS
from toolchain.shell import fail

_CPU_TOOLS = "address,undefined,float-cast-overflow"
_OURS = ["--kernel-name", "kns=aten_ops"]
_STRICT = ["--error-exitcode=1", "--print-limit=10"]
_OUR_RACE = re.compile(r"^=+ (Error|Warning|Internal)(?!.* at nvjet)", re.MULTILINE)
_CUDA_TOOLS = {
    "memcheck": [*_STRICT, *_OURS],
    # Told to leave out cuBLAS's kernels for Hopper, it crashes in them, in stock matmul too. So it
    # watches them, and what it says of their insides does not count.
    "racecheck": ["--print-limit=0", *_OURS, "--kernel-name", "kns=nvjet"],
    "synccheck": [*_STRICT, *_OURS],
    # It must see the stock kernels too, as they write the inputs. It misses the stores of cuBLAS's
    # 16-bit kernels on Hopper, in stock matmul as well, and would report each copy of their results
    # to the host. The other tests find an unwritten result by filling it with NaN first.
    "initcheck": [*_STRICT, "--check-api-memory-access", "no"],
}


def on_cuda(arguments: Namespace) -> None:
    """compute-sanitizer's four tools, or those that follow, over every CUDA plan"""
    sanitizer = environment.require_program("compute-sanitizer")
    tools = arguments.rest or list(_CUDA_TOOLS)
    if not set(tools) <= set(_CUDA_TOOLS):
        fail(f"the tools are {', '.join(_CUDA_TOOLS)}")
    tests = program(arguments)
    cases = covering_cases(tests, "cuda", arguments.cases or 20_000).split()

    def problems(tool: str, share: list[str]) -> str:
        result = captured(
            sanitizer,
            *["--tool", tool, *_CUDA_TOOLS[tool]],
            tests,
            *selecting("Property.*/cuda_*"),
            # Without the allocator's cache, each tensor ends where its allocation does.
            PYTORCH_NO_CUDA_MEMORY_CACHING="1",
            ATEN_OPS_NO_FILL="1",
            ATEN_OPS_ONLY=" ".join(share),
            ATEN_OPS_WORKERS="1",
        )
        summary = re.findall(r"\w+ SUMMARY.*|\d+ ms total", result.stdout)
        print(f"{tool}, {len(share)} cases: {'; '.join(summary)}", flush=True)
        return result.stdout if result.returncode or _OUR_RACE.search(result.stdout) else ""

    # The tools spend most of their time on the host.
    count = max(build.jobs() * 3 // 4, 1)
    shares = [cases[first::count] for first in range(count)]
    with ThreadPoolExecutor(count) as pool:
        runs = [pool.submit(problems, tool, share) for tool in tools for share in shares]
    if report := "".join(run.result() for run in runs):
        fail(f"compute-sanitizer found these problems:\n{report}")
    print(f"{', '.join(tools)}: clean on {len(cases)} cases, which reach every plan")


def on_cpu(arguments: Namespace) -> None:
    """AddressSanitizer and UndefinedBehaviorSanitizer, for each instruction set"""
    definitions = [
        WITH_TESTS,
        "ATEN_OPS_CUDA=OFF",
        "ATEN_OPS_BUILD_EXAMPLES=OFF",
        f"CMAKE_CXX_FLAGS=-fsanitize={_CPU_TOOLS} -fno-sanitize-recover=all",
        "CMAKE_CXX_FLAGS_RELEASE=-O1 -g1 -D_GLIBCXX_ASSERTIONS",
    ]
    configured = build.configure([*definitions, *arguments.definitions], "asan")
    ctest(configured, "-R", "^(host|cpu_)", "--timeout=7200", *arguments.rest)
