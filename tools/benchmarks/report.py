"""Turns results into tables, and keeps the performance page in step with them."""

from pathlib import Path

from benchmarks import chart, results
from benchmarks.results import Result

BEGIN = "<!-- tools/bench writes from here -->"
END = "<!-- to here -->"


def _time(microseconds: float) -> str:
    return f"{microseconds:.0f}" if microseconds >= 100 else f"{microseconds:.3g}"


def _verdict(result: Result) -> tuple[str, str]:
    target, ratio = result.target, result.ratio_to_target
    if not target:
        return "", ""
    wanted = f"{'≥' if target.ratio < 1 else '≤'} {target.describe(target.ratio, '.3g')}"
    if ratio is None:
        return wanted, "not timed"
    measured = target.describe(ratio, ".3f" if target.ratio >= 1 else ".1f").split()[0]
    return wanted, measured if ratio <= target.ratio else f"**{measured}, missed**"


def _row(result: Result) -> list[str]:
    return [
        f"`{result.operator}`",
        result.case,
        _time(result.microseconds["ours"]),
        f"{result.limit} {_time(result.microseconds[result.limit])}",
        ", ".join(f"{name} {_time(time)}" for name, time in result.peers.items()),
        *_verdict(result),
    ]


def _table(measured: list[Result]) -> str:
    header = ["Operator", "Case", "Ours, µs", "Limit, µs", "Peers, µs", "Target", "Measured"]
    rows = [header, *map(_row, measured)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    cells = (map(str.ljust, row, widths) for row in rows)
    return "\n".join(f"| {' | '.join(row)} |" for row in cells)


def tables(measured: list[Result]) -> str:
    machines = dict.fromkeys(result.machine for result in measured)
    return "\n\n".join(
        f"### {machine}\n\n{_table([r for r in measured if r.machine == machine])}"
        for machine in machines
    )


def publish(measured: list[Result], docs: Path) -> None:
    """Merges the results into performance.json, and redraws the page's tables and chart."""
    page, data = docs / "performance.md", docs / "performance.json"
    before, begin, rest = page.read_text(encoding="utf-8").partition(BEGIN)
    _, end, after = rest.partition(END)
    if not (begin and end):
        raise ValueError(f"{page} needs the lines {BEGIN} and {END}")
    merged = results.merge(results.load(data) if data.exists() else [], measured)
    merged.sort(key=lambda result: result.device != "cuda")
    results.save(merged, data)
    (docs / "performance.svg").write_text(chart.bars(merged), encoding="utf-8")
    body = f"![Time of each case as a multiple of its limit](performance.svg)\n\n{tables(merged)}"
    page.write_text(f"{before}{BEGIN}\n\n{body}\n\n{END}{after}", encoding="utf-8")
