"""Several charts on one axis, with each one's points beside the others'."""

from collections.abc import Mapping
from itertools import cycle
from typing import Any

import numpy as np

from .._inputs.arguments import check_count
from .canvas import MOST_DRAWN, add_legend, named_rows
from .chart import Chart
from .figures import draw_points, some_of


def draw_comparison(charts: Mapping[str, Chart], ax: Any, top: int, title: str) -> Any:
    ranked = sorted(
        (rank, at, chart.names[row])
        for at, chart in enumerate(charts.values())
        for rank, row in enumerate(chart.order)
    )
    everyone = list(dict.fromkeys(name for *_, name in ranked))
    chosen = set(everyone[: check_count("top", top, 1, MOST_DRAWN)])
    in_order = (chart.names[row] for chart in charts.values() for row in chart.order)
    names = [name for name in dict.fromkeys(in_order) if name in chosen]
    quantities = " / ".join(dict.fromkeys(chart.quantity for chart in charts.values()))
    spreads = " / ".join(dict.fromkeys(chart.interval_name for chart in charts.values()))
    ax = named_rows(
        ax,
        names,
        _caption_of(charts),
        f"{quantities} ({spreads})",
        depth=max(1, 0.6 * len(charts)),
        title=title + some_of(len(names), len(everyone)),
    )
    # Stripes show which points belong to one name.
    for row in range(1, len(names), 2):
        ax.axhspan(row - 0.5, row + 0.5, color="0.96", linewidth=0, zorder=0)
    height, handles = {name: at for at, name in enumerate(names)}, []
    for at, (chart, marker) in enumerate(zip(charts.values(), cycle("osD^vP"))):
        rows = [row for row, name in enumerate(chart.names) if name in height]
        offset = 0.7 * ((at + 0.5) / len(charts) - 0.5)
        heights = np.array([height[chart.names[row]] for row in rows]) + offset
        parts = heights, chart.centres[rows], chart.intervals[rows]
        handles.append(draw_points(ax, *parts, color=f"C{at}", marker=marker))
        ax.axvline(chart.reference, color="0.3", linewidth=0.8, zorder=1)
    add_legend(ax, handles, list(charts))
    return ax


def _caption_of(charts: Mapping[str, Chart]) -> str:
    """Give each question once, after the labels of its results if there are several questions."""
    labels: dict[str, list[str]] = {}
    for label, chart in charts.items():
        labels.setdefault(chart.caption, []).append(label)
    if len(labels) == 1:
        return next(iter(labels))
    return "\n".join(f"{', '.join(own)}: {caption}" for caption, own in labels.items())
