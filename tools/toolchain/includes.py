"""Finds includes that point against the way a call travels. See docs/architecture.md."""

import re
from pathlib import Path, PurePosixPath

LAYERS = ("aten_ops", "dispatch", "native", "registration")
# What the files of each layer may include.
_BELOW = {
    "aten_ops": ("aten_ops", "dispatch"),
    "dispatch": ("dispatch",),
    "native": ("native", "dispatch"),
    "registration": LAYERS,
}
_SHARED = ("core", "cpu", "cuda")
_KNOWS_TENSORS = re.compile(r"ATen/|native/core/(Batch|Rows|RowOp|MatrixProducts)\.h")


def _family(path: PurePosixPath, families: set[str]) -> str | None:
    """It has a file in the flat layers, and a folder in the others."""
    is_flat = path.parts[0] in ("aten_ops", "dispatch")
    name = path.stem.removesuffix("Stubs").lower() if is_flat else path.parts[1]
    return name if name in families else None


def _fault(source: PurePosixPath, header: PurePosixPath, families: set[str]) -> str | None:
    layer, header_layer = source.parts[0], header.parts[0]
    if ".." in header.parts:
        return "a path starts at the project's root"
    if source.is_relative_to("native/cuda/device") and _KNOWS_TENSORS.match(str(header)):
        return "native/cuda/device/ knows no tensors"
    if header_layer not in (*LAYERS, "test", "tools"):
        return None
    if header_layer not in _BELOW[layer]:
        return f"{layer}/ includes nothing of {header_layer}/"
    own, other = _family(source, families), _family(header, families)
    # The public face has headers that gather or forward to a family's.
    if other and not own and layer != "aten_ops":
        return "shared code includes no family"
    if other and own and other != own and header_layer != "dispatch":
        return "a family reaches another only through its stubs"
    if source.is_relative_to("native/core") and header.parts[1] in ("cpu", "cuda"):
        return "native/core/ serves both devices"
    return None


def misdirected(root: Path) -> list[str]:
    """A line for each, with its place and the rule that it breaks."""
    families = {path.name for path in root.glob("native/*/")}.difference(_SHARED)
    sources = (path for layer in LAYERS for path in sorted((root / layer).rglob("*")))
    found = []
    for path in (each for each in sources if each.suffix in (".h", ".cpp", ".cuh", ".cu")):
        source = PurePosixPath(path.relative_to(root))
        for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), start=1):
            header = re.match(r'\s*#\s*include\s*["<](.+?)[">]', line)
            if header and (fault := _fault(source, PurePosixPath(header[1]), families)):
                found.append(f"{source}:{number}: includes {header[1]}, but {fault}")
    return found
