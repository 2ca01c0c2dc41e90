"""One result as points with intervals, or as boxes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._compat import boxes_on_their_side
from .._inputs.arguments import check_choice, check_count
from .._stats.intervals import Floats
from .canvas import BLUE, GREY, MOST_DRAWN, add_legend, named_rows
from .chart import Chart


def draw_chart(chart: Chart, ax: Any, kind: str, top: int) -> Any:
    check_choice("kind", kind, ("interval", "box"))
    shown = chart.top(check_count("top", top, 1, MOST_DRAWN))
    if kind == "box" and shown.repeats is None:
        raise ValueError("This result has no repeats to draw as boxes.")
    spread = chart.interval_name if kind == "interval" else "spread of the repeats, not an interval"
    title = chart.title + some_of(len(shown.names), len(chart.names))
    label = f"{chart.quantity} ({spread})"
    ax, rows = named_rows(ax, shown.names, chart.caption, label, title=title), shown.order
    if shown.repeats is not None and kind == "box":
        ax.boxplot(
            list(shown.repeats),
            positions=rows,
            **boxes_on_their_side(ax),
            manage_ticks=False,
            widths=0.6,
            medianprops={"color": BLUE, "linewidth": 2},
            flierprops={"markersize": 3},
        )
    elif shown.marked is None:
        draw_points(ax, rows, shown.centres, shown.intervals, color=BLUE)
    else:
        _draw_marked(ax, shown, shown.marked)
    ax.axvline(chart.reference, color="0.3", linewidth=0.8, zorder=1)
    return ax


def _draw_marked(ax: Any, chart: Chart, marked: NDArray[np.bool_]) -> None:
    name, handles = chart.marked_name, {}
    for rows, color, marker, label in [
        (marked, BLUE, "o", name),
        (~marked, GREY, "x", f"not {name}"),
    ]:
        if rows.any():
            parts = chart.order[rows], chart.centres[rows], chart.intervals[rows]
            handles[label] = draw_points(ax, *parts, color=color, marker=marker)
    add_legend(ax, [*handles.values()], [*handles])


def draw_points(
    ax: Any, heights: Any, centres: Floats, intervals: Floats, color: str, **style: Any
) -> Any:
    ax.hlines(heights, *intervals.T, color=color, linewidth=2)
    if np.isnan(centres).all():
        # Without a centre, a range of no width would not show.
        return ax.plot(intervals.ravel(), np.repeat(heights, 2), "|", color=color, markersize=9)[0]
    style = {"marker": "o", "markersize": 5, **style}
    return ax.plot(centres, heights, linestyle="", color=color, **style)[0]


def some_of(shown: int, total: int) -> str:
    return f", top {shown} of {total:,}" if shown < total else ""
