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


def _document(width: int, height: int, shapes: list[str]) -> str:
    size = f'width="{width}" height="{height}"'
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    )
    return "\n".join([head, f'<rect {size} fill="white"/>', *shapes, "</svg>\n"])


def bars(results: list[Result]) -> str:
    """Our time and the best peer's, as multiples of the limit, on a log scale from 1/2."""
    left, top, row_height, octave = 380, 56, 28, 48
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
        _text(left, 20, "■ aten_ops", color=OURS),
        _text(left + 90, 20, "■ best peer", color=PEER),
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
