"""Measurements, their targets, and the JSON file that holds them."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

MICROSECOND = "µs"


@dataclass(frozen=True)
class Target:
    """Our time is at most `ratio` times that of `reference`, which may be a MICROSECOND."""

    reference: str
    ratio: float

    def __str__(self) -> str:
        if self.reference == MICROSECOND:
            return f"≤ {self.ratio:g} µs"
        if self.ratio < 1:
            return f"≥ {1 / self.ratio:.3g}× faster than {self.reference}"
        return f"≤ {self.ratio:g}× {self.reference}"

    def format(self, ratio: float) -> str:
        """A measured ratio, in the target's own terms."""
        if self.reference == MICROSECOND:
            return f"{ratio:.2f} µs"
        return f"{1 / ratio:.3g}×" if self.ratio < 1 else f"{ratio:.3f}×"

    def judge(self, ratio: float) -> str:
        text = self.format(ratio)
        return text if ratio <= self.ratio else f"**{text}, missed**"


@dataclass(frozen=True)
class Result:
    operator: str
    case: str  # in a sweep over row lengths, the length
    device: str
    machine: str
    limit: str
    microseconds: dict[str, float]  # of "ours", the limit and each peer
    targets: list[Target]
    sweep: str = ""  # names the sweep that this is a point of
    references: list[str] = field(default_factory=list)  # timed too, but not peers

    @property
    def length(self) -> int:
        """The row length of a point in a sweep over those, and else 0."""
        return int(self.case) if self.case.isdigit() else 0

    @property
    def peers(self) -> dict[str, float]:
        others = ("ours", self.limit, *self.references)
        return {name: time for name, time in self.microseconds.items() if name not in others}

    def ratio_to(self, reference: str) -> float | None:
        """Our time over that of the reference, if that was timed."""
        time = {**self.microseconds, MICROSECOND: 1.0}.get(reference)
        return self.microseconds["ours"] / time if time else None


def sweeps(results: list[Result]) -> dict[tuple[str, str], list[Result]]:
    """The points of each operator's sweeps. Row lengths are in order."""
    groups: dict[tuple[str, str], list[Result]] = {}
    for result in sorted((r for r in results if r.sweep), key=lambda r: r.length):
        groups.setdefault((result.operator, result.sweep), []).append(result)
    return groups


def save(results: list[Result], path: Path) -> None:
    lines = ",\n".join(json.dumps(asdict(result), ensure_ascii=False) for result in results)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"[\n{lines}\n]\n", encoding="utf-8")


def load(path: Path) -> list[Result]:
    try:
        rows = json.loads(path.read_text(encoding="utf-8"))
        return [Result(**{**row, "targets": [Target(**t) for t in row["targets"]]}) for row in rows]
    except (KeyError, TypeError, json.JSONDecodeError) as error:
        raise ValueError(f"{path} is not a results file of tools/bench: {error!r}") from error


def merge(old: list[Result], new: list[Result]) -> list[Result]:
    """A new result replaces the old one of its case, and the others stay."""
    return list({(r.device, r.operator, r.sweep, r.case): r for r in [*old, *new]}.values())
