"""Lays wheels out as a static package index, and packs their C++ library apart."""

import hashlib
import shutil
import tarfile
import tempfile
import zipfile
from pathlib import Path
from urllib.parse import quote

from toolchain.shell import ROOT


def _write_page(folder: Path, links: dict[str, str]) -> None:
    anchors = "".join(f'<a href="{target}">{text}</a><br>\n' for text, target in links.items())
    page = f"<!DOCTYPE html>\n<html>\n<body>\n{anchors}</body>\n</html>\n"
    (folder / "index.html").write_text(page, encoding="utf-8")


def add(wheel: Path, index: Path) -> None:
    """The index keeps its other versions."""
    project = index / "aten-ops"
    project.mkdir(parents=True, exist_ok=True)
    shutil.copy(wheel, project)
    links = {
        each.name: f"{quote(each.name)}#sha256={hashlib.sha256(each.read_bytes()).hexdigest()}"
        for each in sorted(project.glob("*.whl"))
    }
    _write_page(project, links)
    _write_page(index, {project.name: f"{project.name}/"})


def pack_library(wheel: Path, folder: Path) -> Path:
    """An archive of one folder, which goes on CMAKE_PREFIX_PATH."""
    name = f"libaten_ops-{wheel.name.split('-')[1]}-linux-x86_64"
    path = folder / f"{name}.tar.gz"
    with tempfile.TemporaryDirectory() as unpacked, tarfile.open(path, "w:gz") as archive:
        with zipfile.ZipFile(wheel) as contents:
            contents.extractall(unpacked)
        for part in ("include", "lib"):
            archive.add(Path(unpacked, "aten_ops", part), f"{name}/{part}")
        archive.add(ROOT / "LICENSE", f"{name}/LICENSE")
    return path
