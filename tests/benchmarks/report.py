"""Figures, their targets, and how they are shown."""

import math
import statistics
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from html import escape

TABLE_HEAD = "| Work | Measure | Median (range) | Target | Result |\n|---|---|---|---|---|"
SPEED = "speed over the baseline"


def rounded(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


@dataclass(frozen=True)
class Target:
    bound: float
    is_floor: bool
    judged: Callable[[Sequence[float]], float] = statistics.median

    def met_by(self, samples: Sequence[float]) -> bool:
        value = self.judged(samples)
        return value >= self.bound if self.is_floor else value <= self.bound


def at_least(bound: float) -> Target:
    return Target(bound, is_floor=True)


def at_most(bound: float) -> Target:
    return Target(bound, is_floor=False)


NONE_IN_ANY_ROUND = Target(0, is_floor=False, judged=max)


@dataclass(frozen=True)
class Figure:
    work: str
    measure: str
    samples: Sequence[float]
    unit: str = ""
    target: Target | None = None

    def table_row(self) -> str:
        unit = f" {self.unit}".rstrip()
        value = rounded(statistics.median(self.samples)) + unit
        low, high = rounded(min(self.samples)), rounded(max(self.samples))
        if low != high:
            value += f" ({low} to {high})"
        target = result = ""
        if self.target:
            target = f"{'≥' if self.target.is_floor else '≤'} {rounded(self.target.bound)}{unit}"
            result = "met" if self.target.met_by(self.samples) else "**missed**"
        return f"| {self.work} | {self.measure} | {value} | {target} | {result} |"


Figures = Iterator[Figure]


def chart(figures: Sequence[Figure]) -> str:
    """An SVG of the library's speed over the baseline, on a logarithmic scale."""
    bars = [figure for figure in figures if figure.measure == SPEED]
    left, span, top, step = 450, 400, 64, 30
    bottom = top + step * len(bars)
    highest = max([100.0, *(max(bar.samples) for bar in bars)])
    ticks = [10.0**power for power in range(-1, math.ceil(math.log10(highest)) + 1)]

    def x(ratio: float) -> int:
        return left + round(span * math.log(max(ratio / ticks[0], 1), ticks[-1] / ticks[0]))

    def text(at: int, y: int, words: str, anchor: str = "start") -> str:
        return f'<text x="{at}" y="{y}" text-anchor="{anchor}">{escape(words)}</text>'

    def line(path: str, colour: str, width: int) -> str:
        return f'<path d="{path}" stroke="{colour}" stroke-width="{width}"/>'

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="920" height="{bottom + 36}">',
        '<g font-family="sans-serif" font-size="13" fill="#222">',
        '<rect width="100%" height="100%" fill="#fff"/>',
        '<text x="16" y="24" font-size="16">Acquisitions a second, over the baseline</text>',
        text(16, 44, "Bar: median. Black line: range. Logarithmic scale."),
    ]
    for tick in ticks:
        parts.append(line(f"M{x(tick)} {top}V{bottom}", "#888" if tick == 1 else "#ddd", 1))
        parts.append(text(x(tick), bottom + 18, f"{rounded(tick)} x", "middle"))
    for index, bar in enumerate(bars):
        y = top + step * index + step // 2
        median = statistics.median(bar.samples)
        parts += [
            text(left - 10, y + 4, bar.work, "end"),
            line(f"M{x(1)} {y}H{x(median)}", "#6fa8dc", 16),
            line(f"M{x(min(bar.samples))} {y}H{x(max(bar.samples))}", "#222", 2),
            text(x(max(1, *bar.samples)) + 8, y + 4, f"{rounded(median)} x"),
        ]
    return "\n".join([*parts, "</g></svg>", ""])
