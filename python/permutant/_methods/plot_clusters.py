"""`plot_clusters`: how the columns join into clusters."""

from typing import Any

import numpy as np

from .._dependence.association import associate
from .._dependence.clusters import DEFAULT_THRESHOLD, LAZY_ROWS, ROUNDING, check_threshold
from .._display.canvas import BLUE, GREY, MOST_DRAWN, named_rows
from .._inputs.arguments import check_count
from .._inputs.lazy.sampling import collected
from .._inputs.tables import Table, as_table
from .._threads import Threads

_MOST_COLUMNS = 20_000
_MOST_OF_ONE = 8


def plot_clusters(
    X: Any, ax: Any = None, *, threshold: float = DEFAULT_THRESHOLD, top: int = 75
) -> Any:
    """Draw the dendrogram that `cluster_features` cuts.

    Parameters
    ----------
    X : array, frame or sparse matrix of shape (n_rows, n_columns)
        With 2 to 20,000 columns.
    ax : matplotlib.axes.Axes, optional
        By default, that of a new figure.
    threshold : float, default=0.5
        Where the cut is drawn.
    top : int, default=75
        The most columns to show. Of more, those of the largest clusters are shown.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from permutant import plot_clusters
    >>> [label.get_text() for label in plot_clusters(load_iris().data).get_yticklabels()]
    ['x1', 'x0', 'x2', 'x3']
    """
    from scipy.cluster import hierarchy

    threshold, table = check_threshold(threshold), as_table(collected(X, LAZY_ROWS, seed=0)[0])
    top = check_count("top", top, 2, MOST_DRAWN)
    if not 2 <= table.n_columns <= _MOST_COLUMNS:
        raise ValueError(
            f"A dendrogram takes 2 to {_MOST_COLUMNS:,} columns, but X has {table.n_columns:,}."
        )
    names, label = table.names, "distance: 1 minus the mean absolute rank correlation"
    caption = f"Which columns move together? Those that join left of {threshold:g} form a cluster."
    linkage = hierarchy.linkage(_distances(table), "average")
    if table.n_columns > top:
        clusters = hierarchy.fcluster(linkage, threshold + ROUNDING, "distance")
        # A cluster shows only a few of its columns, so that one cannot fill the plot.
        order = np.lexsort([clusters, -np.bincount(clusters)[clusters]])
        starts = np.flatnonzero(np.diff(clusters[order], prepend=0))
        place = np.arange(len(order)) - starts.repeat(np.diff(starts, append=len(order)))
        shown = np.sort(order[np.argsort(place >= _MOST_OF_ONE, kind="stable")[:top]])
        names = [names[at] for at in shown]
        caption += f" These are {top} of {table.n_columns:,} columns, from the largest clusters."
        linkage = hierarchy.linkage(_heights(linkage, shown), "average")
    tree = hierarchy.dendrogram(linkage, no_plot=True)
    leaves = [names[at] for at in tree["leaves"]]
    ax = named_rows(ax, leaves, caption, label, depth=0.7, title="Clusters of columns")
    for places, heights in zip(tree["icoord"], tree["dcoord"], strict=True):
        color = BLUE if heights[1] <= threshold + ROUNDING else GREY
        # SciPy puts leaves at 5, 15, 25 and so on.
        ax.plot(heights, (np.array(places) - 5) / 10, color=color, linewidth=1.2)
    ax.axvline(threshold, color="0.3", linestyle="--", linewidth=0.8)
    ax.set_xlim(-0.01, 1.02)
    return ax


def _distances(table: Table) -> Any:
    """Return those of all pairs, in SciPy's condensed order."""
    strips = associate(table, Threads.of(None).for_rust()).strips()
    pairs = np.concatenate([row[at + 1 :] for strip in strips for at, row in enumerate(strip)])
    return (1 - np.abs(pairs)).clip(0)


def _heights(linkage: Any, shown: Any) -> Any:
    """Return the height at which each pair of the shown columns joins."""
    members: dict[int, list[int]] = {int(column): [at] for at, column in enumerate(shown)}
    heights = np.zeros((len(shown), len(shown)))
    for node, (left, right, height, _) in enumerate(linkage, start=len(linkage) + 1):
        first, second = members.pop(int(left), []), members.pop(int(right), [])
        if first and second:
            heights[np.ix_(first, second)] = heights[np.ix_(second, first)] = height
        members[node] = first + second
    return heights[np.triu_indices(len(shown), 1)]
