"""Runs clang-tidy over C++ and CUDA sources, and remembers the ones that passed."""

import hashlib
import json
import re
import shlex
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from toolchain import build, environment
from toolchain.shell import ROOT, say

# Sources that the project's own build does not compile are its consumers, like this one.
_CONSUMER = ROOT / "tools" / "examples" / "tour.cpp"


def _clang_flags(entry: dict[str, str]) -> list[str]:
    """The flags of a GCC or nvcc command that decide what the code means."""
    words = []
    for word in shlex.split(entry["command"]):
        options_file = Path(entry["directory"]) / word
        words += shlex.split(options_file.read_text()) if word.endswith(".rsp") else [word]
    flags = ["-std=c++20", "-Wall", "-Wextra"]
    for previous, word in zip(["", *words], words, strict=False):
        if previous == "-isystem" or word.startswith("-isystem="):
            flags += ["-isystem", word.removeprefix("-isystem=")]
        elif word.startswith(("-D", "-I", "-m")):
            flags.append(word)
    if entry["file"].endswith(".cu"):
        toolkit = Path(next(word for word in words if word.endswith("nvcc"))).resolve().parents[1]
        flags += ["-xcuda", f"--cuda-path={toolkit}", "--cuda-host-only", "--cuda-gpu-arch=sm_90"]
        flags += ["-Wno-unknown-cuda-version", "-isystem", str(toolkit / "include" / "cccl")]
    return flags


def _members(unit: Path) -> list[Path]:
    if unit.parent != build.BUILD / "batches":
        return [unit]
    return [ROOT / name for name in re.findall(r'"(.+)"', unit.read_text())]


def _flags_by_unit(sources: list[Path], *, singly: bool) -> dict[Path, list[str]]:
    """What to check: the sources, or the batches in which the build compiles them."""
    entries = json.loads((build.BUILD / "compile_commands.json").read_text())
    # A CPU kernel has an entry per instruction set. AVX2's wins, as it has the vector code.
    entries.sort(key=lambda entry: "CPU_CAPABILITY_AVX2" in entry["command"])
    flags = {Path(entry["file"]): _clang_flags(entry) for entry in entries}
    units = {member: unit for unit in flags for member in _members(unit)}
    chosen = {}
    for source in sources:
        if unit := units.get(source):
            chosen[source if singly else unit] = flags[unit]
        elif source.suffix == ".cu":
            say(f"clang-tidy: skipped {source.relative_to(ROOT)}, as this build has no CUDA")
        else:
            chosen[source] = flags[_CONSUMER]
    return chosen


def _with_our_headers(source: Path, found: set[Path]) -> set[Path]:
    if source.exists() and source not in found:
        found.add(source)
        for header in re.findall(r'^#include ["<](.+)[">]', source.read_text(), re.MULTILINE):
            _with_our_headers(ROOT / header, found)
    return found


def _stamp(source: Path, flags: list[str]) -> Path:
    """A file name that changes whenever the verdict on `source` could."""
    digest = hashlib.sha256(environment.PINS["clang-tidy"].encode())
    digest.update(" ".join(flags).replace(str(ROOT), "").encode())
    for path in sorted(_with_our_headers(source, {ROOT / ".clang-tidy"})):
        digest.update(str(path.relative_to(ROOT)).encode() + path.read_bytes())
    return environment.cache_folder() / "clang-tidy" / digest.hexdigest()


def check(clang_tidy: Path, sources: list[Path], *, singly: bool) -> bool:
    """Most of the time goes to libtorch's headers, so a batch takes little longer than one file."""
    units = _flags_by_unit(sources, singly=singly)

    def passes(source: Path, flags: list[str]) -> bool:
        stamp = _stamp(source, flags)
        if stamp.exists():
            return True
        say(f"clang-tidy: {source.relative_to(ROOT)}")
        command = [str(clang_tidy), "--quiet", str(source), "--", *flags]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        if result.returncode != 0:
            print(result.stdout, result.stderr, flush=True)
            return False
        stamp.parent.mkdir(parents=True, exist_ok=True)
        stamp.touch()
        return True

    with ThreadPoolExecutor(build.jobs()) as pool:
        return all(list(pool.map(passes, units, units.values())))
