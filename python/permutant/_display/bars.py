"""A chart inside the rows of an HTML table: a point with its interval in each, and an axis below.

Places are percentages, so the chart takes any width while its text keeps its size.
"""

import math
from dataclasses import dataclass
from html import escape

import numpy as np

from .._stats.intervals import Floats
from .chart import Chart
from .numbers import Scale
from .sheets import capitalized

_BLUE, _GREY = "#3578c6", "#8a8f98"
_MOST_STEPS = 4


@dataclass(frozen=True)
class Bars:
    rows: list[str]
    """The markup for each row of the chart."""
    axis: str


def draw_bars(chart: Chart) -> Bars:
    ends = np.where(np.isnan(chart.intervals), chart.centres[:, np.newaxis], chart.intervals)
    values = np.append(np.column_stack([ends, chart.centres]), chart.reference)
    values = values[np.isfinite(values)]
    low, span = values.min(), np.ptp(values) or 1.0
    ticks = _round_values(low, span)

    def place(value: float) -> str:
        return f"{100 * np.clip((value - low) / span, 0, 1):.1f}%"

    def upright(value: float, color: str, height: str = "100%") -> str:
        return f'<line x1="{place(value)}" x2="{place(value)}" y2="{height}" stroke="{color}"/>'

    grid = "".join(upright(tick, "#8883") for tick in ticks) + upright(chart.reference, "#888")
    rows = []
    for at, centre in enumerate(chart.centres):
        color = _BLUE if chart.marked is None or chart.marked[at] else _GREY
        left, right = sorted([centre, chart.reference])
        mark = (
            f'<line x1="{place(left)}" x2="{place(right)}" y1="50%" y2="50%" stroke="{color}" '
            'stroke-width="13" stroke-opacity="0.18"/>'
            f'<line x1="{place(ends[at, 0])}" x2="{place(ends[at, 1])}" y1="50%" y2="50%" '
            f'stroke="{color}" stroke-width="2.5"/>'
            f'<circle cx="{place(centre)}" cy="50%" r="3.5" fill="{color}"/>'
        )
        rows.append(_svg(grid + ("" if np.isnan(centre) else mark)))
    number = Scale.of_ticks(ticks).number
    labels = "".join(
        f'{upright(tick, "#888", "4")}<text x="{place(tick)}" y="17" text-anchor="middle" '
        f'fill="currentColor">{number(tick)}</text>'
        for tick in ticks
    )
    spread = "" if np.isnan(chart.intervals).all() else f" ({chart.interval_name})"
    return Bars(rows, f"{_svg(labels)}<div>{escape(capitalized(chart.quantity) + spread)}</div>")


def _round_values(low: float, span: float) -> Floats:
    """Return a few evenly spaced values in a range, whose step is 1, 2 or 5 times a power of 10."""
    power = 10.0 ** math.floor(math.log10(span / _MOST_STEPS))
    step = next(each * power for each in (1, 2, 5, 10) if span / (each * power) < _MOST_STEPS + 1)
    return step * np.arange(math.ceil(low / step), math.floor((low + span) / step) + 1, dtype=float)


def _svg(content: str) -> str:
    return f'<svg width="100%" height="22" aria-hidden="true">{content}</svg>'
