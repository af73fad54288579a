"""Measurements, their targets, and the JSON file that holds them."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path


@dataclass(frozen=True)
class Target:
    """Our time is at most `ratio` times that of `reference`."""

    reference: str
    ratio: float

    def describe(self, ratio: float, style: str) -> str:
        """A ratio of our time to the reference's, as a speed-up if the target asks for one."""
        if self.ratio < 1:
            return f"{1 / ratio:{style}}× faster than {self.reference}"
        return f"{ratio:{style}}× {self.reference}"


@dataclass(frozen=True)
class Result:
    operator: str
    case: str
    device: str
    machine: str
    limit: str
    microseconds: dict[str, float]  # of "ours", the limit and each peer
    target: Target | None

    @property
    def peers(self) -> dict[str, float]:
        return {k: v for k, v in self.microseconds.items() if k not in ("ours", self.limit)}

    @property
    def ratio_to_target(self) -> float | None:
        """Our time over that of the target's reference, if that was timed."""
        if not self.target or self.target.reference not in self.microseconds:
            return None
        return self.microseconds["ours"] / self.microseconds[self.target.reference]


def save(results: list[Result], path: Path) -> None:
    lines = ",\n".join(json.dumps(asdict(result), ensure_ascii=False) for result in results)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"[\n{lines}\n]\n", encoding="utf-8")


def load(path: Path) -> list[Result]:
    try:
        rows = json.loads(path.read_text(encoding="utf-8"))
        return [
            Result(**{**row, "target": row["target"] and Target(**row["target"])}) for row in rows
        ]
    except (KeyError, TypeError, json.JSONDecodeError) as error:
        raise ValueError(f"{path} is not a results file of tools/bench: {error!r}") from error


def merge(old: list[Result], new: list[Result]) -> list[Result]:
    """A new result replaces the old one of its case, and the others stay."""
    return list({(r.device, r.operator, r.case): r for r in [*old, *new]}.values())
