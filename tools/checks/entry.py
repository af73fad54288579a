"""What a newcomer waits for."""

import os
import shlex
import tempfile
import time
from argparse import Namespace
from pathlib import Path

from toolchain import environment, snippets
from toolchain.shell import copy_sources, fail, run, say

LONGEST_BUILD = 10  # minutes


def _minutes_to_library(checkout: Path) -> float:
    """From Ninja's log, whose second column is when each file was done, in milliseconds."""
    log = checkout / "build" / "release" / ".ninja_log"
    rows = [line.split("\t") for line in log.read_text().splitlines()[1:]]
    return min(int(row[1]) for row in rows if row[3] == "lib/libaten_ops.so") / 60_000


def from_nothing(arguments: Namespace) -> None:
    """the README's commands, from empty caches on two cores, and the library's build time"""
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    environment.require_program("ninja")
    (commands,) = (each.code for each in snippets.written_in("sh") if each.page == "README.md")
    with tempfile.TemporaryDirectory() as name:
        checkout = Path(name) / "aten_ops"
        copy_sources(checkout)
        env = os.environ | {"ATEN_OPS_CACHE": f"{name}/cache", "CCACHE_DIR": f"{name}/ccache"}
        for command in commands.splitlines():
            start = time.monotonic()
            run("bash", "-c", f"cd {shlex.quote(str(checkout))} && {command}", env=env)
            say(f"{(time.monotonic() - start) / 60:.1f} minutes for: {command}")
        library = _minutes_to_library(checkout)
    say(f"{library:.1f} minutes of that for the library")
    if library > LONGEST_BUILD:
        fail(f"the library takes more than {LONGEST_BUILD} minutes to build")
