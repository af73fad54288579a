"""Finds libtorch and the build tools, and installs what is missing into a cached environment."""

import os
import re
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from toolchain.shell import fail, output_of, run, say

PINS = {
    "torch": "2.11.0",
    "numpy": "",  # torch warns on import without it
    "expecttest": "0.3.0",
    "transformers": "5.27.1",
    "psutil": "7.2.2",
    "accelerate": "1.16.0",
    "peft": "0.22.0",
    "torchaudio": "2.11.0",
    "hmmlearn": "0.3.3",
    "cmake": "4.5.1",
    "ninja": "1.13.2",
    "clang-format": "22.1.8",
    "clang-tidy": "22.1.8",
    "mypy": "2.5.0",
    "ruff": "0.17.8",
    "auditwheel": "6.8.2",
    "patchelf": "0.19.3.0",
}
OLDEST_CMAKE = (3, 25)
TORCHAUDIOS_TORCH = f"{PINS['torchaudio']}+cu130"


@dataclass(frozen=True)
class Torch:
    root: Path
    python: Path | None  # an interpreter that imports this torch; a bare libtorch has none


def cache_folder() -> Path:
    """tools/cmake/LibTorch.cmake looks in the same place."""
    base = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
    return Path(os.environ.get("ATEN_OPS_CACHE", base / "aten_ops")).absolute()


def _cached_programs() -> Path:
    return cache_folder() / "env" / "bin"


def _is_installed(package: str) -> bool:
    pattern = f"lib/*/site-packages/{package.replace('-', '_')}-{PINS[package] or '*'}.dist-info"
    return any(_cached_programs().parent.glob(pattern))


def install(*packages: str) -> Path:
    """Makes sure of the pinned packages in the cached environment. Returns its programs' folder."""
    programs = _cached_programs()
    missing = [f"{p}=={PINS[p]}" if PINS[p] else p for p in packages if not _is_installed(p)]
    if missing:
        say(f"installing {', '.join(missing)} into {programs.parent}")
        if not (programs / "pip").exists():
            hint = "Python needs its venv module (on Debian and Ubuntu, the python3-venv package)."
            run(sys.executable, "-m", "venv", programs.parent, hint=hint)
        hint = "This step needs to reach a Python package index."
        run(programs / "python", "-m", "pip", "install", *missing, hint=hint)
    return programs


def test_packages(python: Path) -> list[Path]:
    """Folders with what only the tests import, which stays out of the user's Python."""
    folders = []
    # torchaudio is compiled, and refuses to be imported beside another torch than its own.
    torch_build = output_of(python, "-c", "import torch; print(torch.__version__)")
    audio = [(["torchaudio"], ["--no-deps"])] if torch_build == TORCHAUDIOS_TORCH else []
    # The last three would bring a torch of their own, and transformers has what else they need.
    for names, options in (
        (["expecttest"], []),
        (["transformers", "psutil"], []),
        (["hmmlearn"], []),
        (["accelerate", "peft"], ["--no-deps"]),
        *audio,
    ):
        requirements = [f"{name}=={PINS[name]}" for name in names]
        folder = cache_folder() / "-".join(requirements).replace("==", "-")
        pip = ["-m", "pip", "install", "--retries=0", f"--target={folder}", *options]
        if not folder.exists():
            output_of(python, *pip, *requirements)
        if not folder.exists():
            say(f"cannot install {names[0]}: the tests that need it will skip")
        folders.append(folder)
    return folders


def _libtorch_on_prefix_path() -> Path | None:
    for prefix in filter(None, os.environ.get("CMAKE_PREFIX_PATH", "").split(os.pathsep)):
        folder = Path(prefix).resolve()
        # torch.utils.cmake_prefix_path and Torch_DIR lie inside libtorch.
        for root in (folder, *folder.parents[1:3]):
            if (root / "include/ATen/ATen.h").exists() and (root / "lib/libtorch_cpu.so").exists():
                return root
    return None


def importable_torch(python: Path) -> Torch | None:
    script = "import importlib.util as u; print(u.find_spec('torch').submodule_search_locations[0])"
    folder = output_of(python, "-c", script)
    return Torch(Path(folder).resolve(), python) if folder else None


def find_torch() -> Torch:
    """The user's libtorch if there is one, else the pinned one."""
    importable = importable_torch(Path(sys.executable))
    if root := _libtorch_on_prefix_path():
        say(f"using the libtorch on CMAKE_PREFIX_PATH, {root}")
        return importable if importable and importable.root == root else Torch(root, None)
    if importable:
        say(f"using the torch that Python imports, {importable.root}")
        return importable
    say(f"no libtorch on CMAKE_PREFIX_PATH and no importable torch: using torch {PINS['torch']}")
    python = install("torch", "numpy", "cmake", "ninja") / "python"
    return importable_torch(python) or fail(f"{python} cannot find torch. Delete its environment.")


def find_program(name: str) -> Path | None:
    """The user's program, else the cached one."""
    found = shutil.which(name) or shutil.which(name, path=_cached_programs())
    return Path(found) if found else None


def require_program(*names: str) -> Path:
    """The first of them that there is."""
    found = next(filter(None, map(find_program, names)), None)
    return found or fail(f"this needs {' or '.join(names)} on PATH")


def find_cmake() -> Path:
    cmake = find_program("cmake")
    version = re.search(r"(\d+)\.(\d+)", output_of(cmake, "--version")) if cmake else None
    if cmake and version and (int(version[1]), int(version[2])) >= OLDEST_CMAKE:
        return cmake
    return install("cmake") / "cmake"


def generator_arguments() -> list[str]:
    ninja = find_program("ninja")
    if not ninja and find_program("make"):
        return ["-GUnix Makefiles"]
    return ["-GNinja", f"-DCMAKE_MAKE_PROGRAM={ninja or install('ninja') / 'ninja'}"]


def require_compiler() -> None:
    names = os.environ.get("CXX", "").split()[:1] or ["c++", "g++", "clang++"]
    if not any(map(shutil.which, names)):
        fail(f"cannot find a C++ compiler (tried {', '.join(names)}). Install one, or set CXX.")
