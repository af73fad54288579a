"""What a newcomer waits for."""

import os
import tempfile
import time
from argparse import Namespace
from pathlib import Path

from toolchain import environment, snippets
from toolchain.shell import copy_sources, fail, run

LONGEST_BUILD = 10  # minutes


def from_nothing(arguments: Namespace) -> None:
    """from empty caches on two cores: times the library's build, and the README's commands"""
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    (commands,) = (each.code for each in snippets.written_in("sh") if each.page == "README.md")
    cmake = environment.find_cmake()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        copy_sources(folder / "aten_ops")
        env = os.environ | {"ATEN_OPS_CACHE": f"{name}/cache", "CCACHE_DIR": f"{name}/ccache"}
        env.setdefault("TORCH_CUDA_ARCH_LIST", "9.0")

        def minutes_of(command: str) -> float:
            start = time.monotonic()
            run("bash", "-c", f"cd {name}/aten_ops && {command}", env=env)
            return (time.monotonic() - start) / 60

        first, *others = commands.splitlines()
        times = {first: minutes_of(first)}
        # The first command has installed what was missing, and configured.
        rebuild = f"{cmake} --build build/release -j2 --target aten_ops --clean-first"
        library = minutes_of(f"CCACHE_RECACHE=1 {rebuild}")
        times |= {command: minutes_of(command) for command in others}
    for what, minutes in {"the library alone": library, **times}.items():
        print(f"{minutes:5.1f} minutes  {what}")
    if library > LONGEST_BUILD:
        fail(f"the library takes more than {LONGEST_BUILD} minutes to build")
