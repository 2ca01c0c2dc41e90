"""`plot_comparison`: several results side by side."""

from collections.abc import Mapping
from itertools import cycle
from typing import Any

import numpy as np

from .._display.canvas import MOST_DRAWN, add_legend, named_rows
from .._display.chart import Chart
from .._display.figures import draw_points, some_of
from .._display.sheets import MOST_ROWS, printable
from .._inputs.arguments import check_count
from .._results.base import Result, chart_of


def plot_comparison(results: Mapping[str, Result], ax: Any = None, *, top: int = MOST_ROWS) -> Any:
    """Draw several results on one axis, with their features matched by name.

    Parameters
    ----------
    results : dict of label to result
        They should measure the same metric.
    ax : matplotlib.axes.Axes, optional
        By default, that of a new figure.
    top : int, default=30
        The most features to show, by their best rank in any result.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> from permutant import cv_importance, plot_comparison, refit_importance
    >>> arguments = Ridge(alpha=0.1), *load_diabetes(return_X_y=True)
    >>> results = {"shuffled": cv_importance(*arguments), "dropped": refit_importance(*arguments)}
    >>> len(plot_comparison(results).get_yticklabels())
    10
    """
    if not isinstance(results, Mapping) or not all(
        isinstance(each, Result) for each in results.values()
    ):
        raise TypeError("results must be a dict of label to result.")
    if not results:
        raise ValueError("results is empty.")
    charts = {printable(str(label)): chart_of(each) for label, each in results.items()}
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
    ax = named_rows(
        ax,
        names,
        _caption_of(charts),
        f"{quantities} (with intervals)",
        depth=max(1, 0.6 * len(charts)),
        title="Results compared" + some_of(len(names), len(everyone)),
    )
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
