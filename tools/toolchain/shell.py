"""Talking to the user, and running programs."""

import shlex
import shutil
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import NoReturn

ROOT = Path(__file__).resolve().parents[2]


def say(message: str) -> None:
    print(f"aten_ops: {message}", file=sys.stderr, flush=True)


def fail(message: str) -> NoReturn:
    sys.exit(f"aten_ops: error: {message}")


def run(*command: str | Path, env: Mapping[str, str] | None = None, hint: str = "") -> None:
    """Runs a command in the repository root, and exits if it fails."""
    try:
        status = subprocess.run(command, cwd=ROOT, env=env, check=False).returncode
    except OSError as error:
        fail(f"cannot run {command[0]}: {error.strerror}")
    if status != 0:
        fail(f"`{shlex.join(map(str, command))}` failed. {hint}".strip())


def copy_sources(target: Path) -> None:
    """The checkout without its history and builds. The copies are new to a build tool."""
    ignored = shutil.ignore_patterns(".git", ".venv", "build", ".*_cache", "__pycache__")
    shutil.copytree(ROOT, target, ignore=ignored, copy_function=shutil.copy, dirs_exist_ok=True)


def output_of(*command: str | Path) -> str:
    """What a command prints, or nothing if it is missing or fails."""
    try:
        result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    except OSError:
        return ""
    return result.stdout.strip() if result.returncode == 0 else ""
