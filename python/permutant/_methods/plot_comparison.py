"""`plot_comparison`: several results side by side."""

from collections.abc import Mapping
from typing import Any

from .._display.comparison import draw_comparison
from .._display.sheets import MOST_ROWS, printable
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
    return draw_comparison(charts, ax, top, "Results compared")
