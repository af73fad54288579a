"""Turns results into tables, and keeps the performance page in step with them.

The page is for users. Only the tables that tools/bench prints hold results against our targets.
"""

import statistics
from collections.abc import Iterable
from pathlib import Path

from benchmarks import chart, results
from benchmarks.results import Result

BEGIN = "<!-- tools/bench writes from here -->"
END = "<!-- to here -->"
NOISE = 1.02  # a smaller ratio to a peer is a tie

# The README's chart: a usual size of each job, on the GPU.
HEADLINES = {
    ("linear_cross_entropy", "8192×896×151936 bf16"): "A language model's last layer and loss",
    ("cross_entropy", "8192×128256 bf16"): "Cross-entropy of its logits",
    ("sample", "64×128256 f32, top-p"): "Top-p sampling of 64 rows",
    ("ctc_loss", "800×32×32 f32, 200 labels, with backward"): "CTC loss",
    ("rnnt_loss", "16×300×61×1024 f32, with backward"): "RNN-T loss",
    ("forced_align", "1×1500×32 f32, 400 labels"): "Forced alignment of 30 s of speech",
    ("chain_log_partition", "32×128×9 f32, with backward"): "A CRF tagger's loss",
    ("softmax", "4096×65536 bf16"): "Softmax of long rows",
    ("log_matmul", "8 × 1024×1024×1024 f32"): "A matrix product in log space",
    ("matrix_exp", "65536 of 8×8 f32"): "Exponentials of 8×8 matrices",
}


def _time(microseconds: float) -> str:
    return f"{microseconds:.0f}" if microseconds >= 100 else f"{microseconds:.3g}"


def _row(result: Result) -> list[str]:
    def times(names: Iterable[str]) -> str:
        return ", ".join(f"{name} {_time(result.microseconds[name])}" for name in names)

    return [
        f"`{result.operator}`",
        result.case,
        _time(result.microseconds["ours"]),
        times([result.limit, *result.references]),
        f"{result.ratio_to(result.limit):.2f}",
        times(result.peers),
    ]


def _worst(points: list[Result], reference: str) -> tuple[float, str]:
    """Our greatest time over that of the reference, and its case."""
    return max((point.ratio_to(reference) or 0, point.case) for point in points)


def _sweep_row(points: list[Result]) -> list[str]:
    first, last = points[0], points[-1]
    case = f"{first.sweep}, worst of {len(points)} row lengths, {first.case} to {last.case}"
    if not first.length:
        median = statistics.median(point.ratio_to(first.limit) or 0 for point in points)
        case = f"{first.sweep}, worst of {len(points)} cases, whose median is {median:.2f}"
    ratio = "{:.2f} at {}".format(*_worst(points, first.limit))
    return [f"`{first.operator}`", case, "", first.limit, ratio, ""]


def _verdicts(points: list[Result]) -> list[str]:
    verdicts = []
    for target in points[0].targets:
        ratio, case = _worst(points, target.reference)
        place = f" at {case}" if points[0].sweep else ""
        verdicts.append(target.judge(ratio) + place if ratio else "not timed")
    return ["; ".join(map(str, points[0].targets)), "; ".join(verdicts)]


def _table(measured: list[Result], with_targets: bool) -> str:
    groups = [*([r] for r in measured if not r.sweep), *results.sweeps(measured).values()]
    rows = [["Operator", "Case", "Ours, µs", "Limit, µs", "Ours / limit", "Peers, µs"]]
    rows += [_sweep_row(points) if points[0].sweep else _row(points[0]) for points in groups]
    if with_targets:
        columns = [["Target", "Measured"], *map(_verdicts, groups)]
        rows = [row + more for row, more in zip(rows, columns, strict=True)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    cells = (map(str.ljust, row, widths) for row in rows)
    return "\n".join(f"| {' | '.join(row)} |" for row in cells)


def _losses(result: Result, with_targets: bool) -> list[str]:
    """Each target that it misses, and the fastest peer if that is clearly faster."""
    losses = [
        f"{target.format(ratio)} against a target of {target}"
        for target in result.targets
        if with_targets and (ratio := result.ratio_to(target.reference) or 0) > target.ratio
    ]
    for peer in sorted(result.peers, key=lambda name: result.peers[name])[:1]:
        if (ratio := result.ratio_to(peer) or 0) > NOISE:
            losses.append(f"{ratio:.2f}× the time of {peer}")
    return losses


def _name(result: Result) -> str:
    joint = " rows of " if result.length else ", "
    return result.sweep + joint + result.case if result.sweep else result.case


def _section(machine: str, measured: list[Result], with_targets: bool) -> str:
    lines = [
        f"- `{result.operator}`, {_name(result)}: {'; '.join(losses)}"
        for result in measured
        if (losses := _losses(result, with_targets))
    ]
    title = "Where a target is missed, or" if with_targets else "Where"
    losing = [f"{title} a peer is faster:", "\n".join(lines)] if lines else []
    return "\n\n".join([f"### {machine}", *losing, _table(measured, with_targets)])


def tables(measured: list[Result], *, with_targets: bool = True) -> str:
    machines = dict.fromkeys(result.machine for result in measured)
    return "\n\n".join(
        _section(machine, [r for r in measured if r.machine == machine], with_targets)
        for machine in machines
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
    body = tables(merged, with_targets=False)
    if single := [result for result in merged if not result.sweep and result.peers]:
        (docs / "performance.svg").write_text(chart.bars(single), encoding="utf-8")
        body += "\n\n![Time of each case as a multiple of its limit](performance.svg)"
    if sweeps := results.sweeps([result for result in merged if result.length]):
        (docs / "sweep.svg").write_text(chart.curves(sweeps), encoding="utf-8")
        body += "\n\n![Time against row length, as a multiple of a copy](sweep.svg)"
    on_gpu = {(r.operator, r.case): r for r in merged if r.device == "cuda"}
    if jobs := {job: on_gpu[case] for case, job in HEADLINES.items() if case in on_gpu}:
        (docs / "speedups.svg").write_text(chart.speedups(jobs), encoding="utf-8")
    page.write_text(f"{before}{BEGIN}\n\n{body}\n\n{END}{after}", encoding="utf-8")
