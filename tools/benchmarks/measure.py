"""Runs the cases and writes a results file. tools/bench starts this in a Python with torch."""

import argparse
import importlib
import pkgutil
import platform
import re
import statistics
import sys
from collections import defaultdict
from contextlib import nullcontext
from functools import partial
from pathlib import Path

import torch

from benchmarks import results, timing, workloads
from benchmarks.results import Result, Target
from benchmarks.trial import Workload
from toolchain.shell import fail, say


def load_libraries(library: Path) -> None:
    for path in (library, library.with_name("libaten_ops_bench.so")):
        if not path.exists():
            fail(f"cannot find {path}")
        torch.ops.load_library(str(path))


def cases_on(device: str) -> list[workloads.Case]:
    modules = pkgutil.iter_modules(workloads.__path__, f"{workloads.__name__}.")
    return [case for each in modules for case in importlib.import_module(each.name).CASES[device]]


def describe_machine(device: str) -> str:
    if device == "cuda":
        return f"{torch.cuda.get_device_name()}, torch {torch.__version__}"
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    threads = f"{torch.get_num_threads()} threads, {torch.backends.cpu.get_cpu_capability()}"
    return f"{model[1] if model else platform.machine()}, {threads}, torch {torch.__version__}"


def measure(workload: Workload, targets: list[Target], device: str, with_compiled: bool) -> Result:
    torch.manual_seed(0)
    trial = workload.prepare(device)
    with trial.context():
        result = trial.ours(*trial.inputs)
    trial.check(result)
    del result

    limit_name, limit = trial.limit
    calls: dict[str, timing.Call] = {"ours": partial(trial.ours, *trial.inputs), limit_name: limit}
    calls |= trial.references | trial.peers
    peers = [("stock", "compiled", trial.stock), ("shifted", "compiled shifted", trial.shifted)]
    torch.compiler.reset()
    for eager, compiled, peer in peers:
        if peer:
            calls[eager] = partial(peer, *trial.inputs)
            # A sweep would take a compilation for each point.
            if with_compiled and trial.compiles and not workload.sweep:
                calls[compiled] = partial(torch.compile(peer, dynamic=False), *trial.inputs)

    clock = workload.clock or timing.clock_for(device, max(x.numel() for x in trial.inputs))
    # A host's speed drifts, so there the calls take turns.
    rounds = 7 if device == "cpu" or workload.clock else 1
    samples = defaultdict(list)
    for name, call in [*calls.items()] * rounds:
        try:
            with trial.context() if name == "ours" else nullcontext():
                time = clock(call)
        except torch.OutOfMemoryError:
            if name in ("ours", limit_name):
                raise
            say(f"the peer '{name}' runs out of memory")
        else:
            samples[name].append(time)
    times = {name: round(statistics.median(values), 3) for name, values in samples.items()}
    machine = describe_machine(device)
    return Result(
        workload.operator,
        workload.case,
        device,
        machine,
        limit_name,
        times,
        targets,
        workload.sweep,
        list(trial.references),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("operators", nargs="*")
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--no-compile", action="store_true")
    arguments = parser.parse_args()

    device = arguments.device
    if device == "cuda" and not torch.cuda.is_available():
        fail("--device cuda needs a GPU, and torch finds none")
    known = sorted({workload.operator for workload, *_ in cases_on(device)})
    if unknown := [name for name in arguments.operators if name not in known]:
        fail(f"no {device} cases for {', '.join(unknown)}; there are some for {', '.join(known)}")
    load_libraries(arguments.library)

    cases = [
        case for case in cases_on(device) if case[0].operator in (arguments.operators or known)
    ]
    measured = []
    for number, (workload, *targets) in enumerate(cases, start=1):
        print(
            f"[{number}/{len(cases)}] {workload.operator} {workload.case} {workload.sweep}",
            file=sys.stderr,
        )
        measured.append(measure(workload, targets, device, not arguments.no_compile))
        results.save(measured, arguments.output)


if __name__ == "__main__":
    main()
