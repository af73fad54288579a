"""Turns results into tables, and keeps the performance page in step with them."""

from collections.abc import Iterable
from pathlib import Path

from benchmarks import chart, results
from benchmarks.results import Result

BEGIN = "<!-- tools/bench writes from here -->"
END = "<!-- to here -->"
NOISE = 1.02  # a smaller ratio to a peer is a tie


def _time(microseconds: float) -> str:
    return f"{microseconds:.0f}" if microseconds >= 100 else f"{microseconds:.3g}"


def _verdicts(result: Result) -> list[str]:
    ratios = [(target, result.ratio_to(target.reference)) for target in result.targets]
    measured = (target.judge(ratio) if ratio else "not timed" for target, ratio in ratios)
    return ["; ".join(map(str, result.targets)), "; ".join(measured)]


def _row(result: Result) -> list[str]:
    def times(names: Iterable[str]) -> str:
        return ", ".join(f"{name} {_time(result.microseconds[name])}" for name in names)

    return [
        f"`{result.operator}`",
        result.case,
        _time(result.microseconds["ours"]),
        times([result.limit, *result.references]),
        times(result.peers),
        *_verdicts(result),
    ]


def _sweep_row(points: list[Result]) -> list[str]:
    first, last = points[0], points[-1]
    verdicts = []
    for target in first.targets:
        ratio, length = max((p.ratio_to(target.reference) or 0, p.case) for p in points)
        verdicts.append(f"{target.judge(ratio)} at {length}")
    case = f"{first.sweep}, worst of {len(points)} row lengths, {first.case} to {last.case}"
    wanted = "; ".join(map(str, first.targets))
    return [f"`{first.operator}`", case, "", "", "", wanted, "; ".join(verdicts)]


def _table(measured: list[Result]) -> str:
    header = ["Operator", "Case", "Ours, µs", "Limit, µs", "Peers, µs", "Target", "Measured"]
    rows = [header, *(_row(result) for result in measured if not result.sweep)]
    rows += map(_sweep_row, results.sweeps(measured).values())
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    cells = (map(str.ljust, row, widths) for row in rows)
    return "\n".join(f"| {' | '.join(row)} |" for row in cells)


def _losses(result: Result) -> list[str]:
    """Each target that it misses, and the fastest peer if that is clearly faster."""
    losses = [
        f"{target.format(ratio)} against a target of {target}"
        for target in result.targets
        if (ratio := result.ratio_to(target.reference) or 0) > target.ratio
    ]
    for peer in sorted(result.peers, key=lambda name: result.peers[name])[:1]:
        if (ratio := result.ratio_to(peer) or 0) > NOISE:
            losses.append(f"{ratio:.2f}× the time of {peer}")
    return losses


def _section(machine: str, measured: list[Result]) -> str:
    lines = [
        f"- `{result.operator}`, {f'{result.sweep} rows of ' if result.sweep else ''}{result.case}:"
        f" {'; '.join(losses)}"
        for result in measured
        if (losses := _losses(result))
    ]
    losing = ["Missed targets, and cases in which a peer is faster:", "\n".join(lines)]
    return "\n\n".join([f"### {machine}", *(losing if lines else []), _table(measured)])


def tables(measured: list[Result]) -> str:
    machines = dict.fromkeys(result.machine for result in measured)
    return "\n\n".join(
        _section(machine, [r for r in measured if r.machine == machine]) for machine in machines
    )


def publish(measured: list[Result], docs: Path) -> None:
    """Merges the results into performance.json, and redraws the page's tables and charts."""
    page, data = docs / "performance.md", docs / "performance.json"
    before, begin, rest = page.read_text(encoding="utf-8").partition(BEGIN)
    _, end, after = rest.partition(END)
    if not (begin and end):
        raise ValueError(f"{page} needs the lines {BEGIN} and {END}")
    merged = results.merge(results.load(data) if data.exists() else [], measured)
    merged.sort(key=lambda result: result.device != "cuda")
    results.save(merged, data)
    body = tables(merged)
    if single := [result for result in merged if not result.sweep and result.peers]:
        (docs / "performance.svg").write_text(chart.bars(single), encoding="utf-8")
        body += "\n\n![Time of each case as a multiple of its limit](performance.svg)"
    if sweeps := results.sweeps(merged):
        (docs / "sweep.svg").write_text(chart.curves(sweeps), encoding="utf-8")
        body += "\n\n![Time against row length, as a multiple of a copy](sweep.svg)"
    page.write_text(f"{before}{BEGIN}\n\n{body}\n\n{END}{after}", encoding="utf-8")
