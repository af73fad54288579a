"""Loads libaten_ops.so, once it is sure that this torch is the one that it was built for."""

import json
import shlex
import sys
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

import torch

FOLDER = Path(__file__).absolute().parent


@dataclass(frozen=True)
class Build:
    version: str
    torch: str  # major.minor
    cuda: str  # the major version; empty if there are no CUDA kernels
    architectures: str  # of those kernels, as in TORCH_CUDA_ARCH_LIST


def _source() -> str:
    """What pip built this package from, if it recorded that."""
    try:
        origin = json.loads(metadata.distribution("aten_ops").read_text("direct_url.json") or "{}")
    except metadata.PackageNotFoundError:
        origin = {}
    if vcs := origin.get("vcs_info"):
        return shlex.quote(f"{vcs['vcs']}+{origin['url']}@{vcs['commit_id']}")
    return shlex.quote(origin["url"]) if "dir_info" in origin else "path/to/aten_ops"


def _check_torch(build: Build) -> None:
    minor = ".".join(torch.__version__.split(".")[:2])
    cuda = (torch.version.cuda or "").partition(".")[0]
    if minor == build.torch and build.cuda in ("", cuda):
        return
    wanted = f"torch {build.torch}" + (f" with CUDA {build.cuda}" if build.cuda else "")
    platform = f"with CUDA {cuda}" if cuda else "with ROCm" if torch.version.hip else "without CUDA"
    pip = f"{shlex.quote(sys.executable)} -m pip"
    raise ImportError(
        f"aten_ops was built for {wanted}, but this is torch {torch.__version__} {platform}. "
        "Install the wheel for that, or build one from the source:\n"
        f"    {pip} install --force-reinstall --no-cache-dir {_source()}"
    )


def built_with_cuda() -> bool:
    """Whether this build has the CUDA kernels. It says nothing about the machine's GPUs."""
    return bool(BUILD.cuda)


BUILD = Build(**json.loads((FOLDER / "build.json").read_text(encoding="utf-8")))
_check_torch(BUILD)
torch.ops.load_library(str(FOLDER / "lib" / "libaten_ops.so"))
ops = torch.ops.aten_ops
