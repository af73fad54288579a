"""Draws results as SVG."""

import math
from html import escape

from benchmarks.results import Result

OURS, PEER, GRID = "#1f6fb2", "#d08a2e", "#d5d5d5"


def _text(x: float, y: float, text: str, anchor: str = "start", color: str = "#222") -> str:
    position = f'x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}"'
    return f'<text {position} fill="{color}">{escape(text)}</text>'


def _line(points: list[tuple[float, float]], color: str, width: float = 1) -> str:
    path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
    return f'<polyline points="{path}" fill="none" stroke="{color}" stroke-width="{width}"/>'


def _legend(x: float, peer: str) -> list[str]:
    return [_text(x, 20, "■ aten_ops", color=OURS), _text(x + 90, 20, f"■ {peer}", color=PEER)]


def _document(width: int, height: int, shapes: list[str]) -> str:
    size = f'width="{width}" height="{height}"'
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    )
    return "\n".join([head, f'<rect {size} fill="white"/>', *shapes, "</svg>\n"])


def bars(results: list[Result]) -> str:
    """Our time and the best peer's, as multiples of the limit, on a log scale from 1/2."""
    left, top, row_height, octave = 400, 56, 28, 48
    rows = [
        (r, [t / r.microseconds[r.limit] for t in (r.microseconds["ours"], min(r.peers.values()))])
        for r in results
    ]
    octaves = math.ceil(math.log2(max(2, *(max(ratios) for _, ratios in rows))))
    bottom = top + row_height * len(rows)

    def x_of(ratio: float) -> float:
        return left + octave * max(math.log2(ratio) + 1, 0.05)

    shapes = [
        _text(left - 10, 20, "Time as a multiple of the limit; shorter is better", "end"),
        *_legend(left, "best peer"),
    ]
    for power in range(octaves + 1):
        x = x_of(2**power)
        shapes += [
            _line([(x, top - 8), (x, bottom)], GRID),
            _text(x, top - 12, f"{2**power}×", "middle"),
        ]
    for index, (result, ratios) in enumerate(rows):
        y = top + row_height * index
        shapes.append(
            _text(left - 10, y + 15, f"{result.device} {result.operator} {result.case}", "end")
        )
        for ratio, color, middle in zip(ratios, (OURS, PEER), (y + 5, y + 16), strict=True):
            shapes.append(_line([(left, middle), (x_of(ratio), middle)], color, 10))
            shapes.append(_text(x_of(ratio) + 4, middle + 4, f"{ratio:.2f}", color=color))
    return _document(left + octave * (octaves + 1) + 60, bottom + 10, shapes)


def speedups(jobs: dict[str, Result]) -> str:
    """The best peer's time over ours, on a log scale from 1."""
    left, top, row_height, octave = 330, 40, 24, 40
    shapes = [_text(10, 20, "How many times as fast as the best peer, on a log scale")]
    longest = 0.0
    for index, (job, result) in enumerate(jobs.items()):
        time, peer = min((time, name) for name, time in result.peers.items())
        ratio = time / result.microseconds["ours"]
        y, length = top + row_height * index + 8, octave * max(math.log2(ratio), 0)
        longest = max(longest, length)
        shapes += [
            _text(left - 10, y + 4, job, "end"),
            _line([(left, y), (left + length, y)], OURS, 14),
            _text(left + length + 6, y + 4, f"{ratio:.3g}× {peer}"),
        ]
    return _document(left + math.ceil(longest) + 150, top + row_height * len(jobs), shapes)


def _panel(points: list[Result], title: str, left: int, top: int) -> list[str]:
    """Both axes are logarithmic: row lengths from 2 to 2^18, and multiples from 1 to 16."""
    x_octave, y_octave, octaves = 22, 44, 4
    bottom, right = top + y_octave * octaves, left + x_octave * 17

    def at(length: float, ratio: float) -> tuple[float, float]:
        return left + x_octave * (math.log2(length) - 1), bottom - y_octave * math.log2(ratio)

    shapes = [_text(left, top - 10, title)]
    for power in range(octaves + 1):
        _, y = at(2, 2**power)
        shapes += [
            _line([(left, y), (right, y)], GRID),
            _text(left - 6, y + 4, f"{2**power}×", "end"),
        ]
    shapes += [
        _text(at(2**p, 1)[0], bottom + 20, str(2**p), "middle") for p in (1, 4, 8, 12, 15, 18)
    ]
    for name, color in (("stock", PEER), ("ours", OURS)):
        ratios = ((int(p.case), p.microseconds[name] / p.microseconds[p.limit]) for p in points)
        shapes.append(_line([at(n, min(ratio, 2**octaves)) for n, ratio in ratios], color, 2))
    return shapes


def curves(sweeps: dict[tuple[str, str], list[Result]]) -> str:
    """A panel for each sweep, two abreast."""
    width, height = 450, 240
    shapes = [
        _text(50, 20, "Time as a multiple of a copy (cut off at 16), by row length"),
        *_legend(width + 50, "stock"),
    ]
    for index, (names, points) in enumerate(sweeps.items()):
        row, column = divmod(index, 2)
        shapes += _panel(points, " ".join(names), 50 + column * width, 60 + row * height)
    return _document(2 * width + 10, 40 + height * math.ceil(len(sweeps) / 2), shapes)
