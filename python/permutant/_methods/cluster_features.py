"""`cluster_features`: groups of columns to shuffle together."""

from typing import Any

from .._dependence.clusters import DEFAULT_THRESHOLD, LAZY_ROWS, check_threshold, find_clusters
from .._inputs.lazy.sampling import collected
from .._inputs.tables import as_table
from .._threads import Threads


def cluster_features(X: Any, *, threshold: float = DEFAULT_THRESHOLD) -> dict[str, list[Any]]:
    """Group the columns that move together, so that twins cannot hide each other.

    This is average linkage on one minus the magnitude of Spearman's correlation. Unordered
    categories and text use a comparable association that does not grow with their levels.

    Parameters
    ----------
    X : array, frame or sparse matrix of shape (n_rows, n_columns)
        Missing values, constant columns and copies are fine. Of a lazy frame, 20,000 rows are
        drawn.
    threshold : float, default=0.5
        The distance, from 0 to 1, up to which clusters are joined. Larger gives fewer clusters.

    Returns
    -------
    dict of str to list
        Each cluster's columns, ordered by its first: names for a frame whose names are distinct,
        else positions. Edit it as you like, and pass it as `features`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from permutant import cluster_features
    >>> cluster_features(load_iris().data)
    {'x0 + x2 + x3': [0, 2, 3], 'x1': [1]}
    """
    threshold, table = check_threshold(threshold), as_table(collected(X, LAZY_ROWS, seed=0)[0])
    clusters = find_clusters(table, threshold, Threads.of(None))
    has_names = table.labels is not None and len(set(table.labels)) == table.n_columns
    labels = table.labels if table.labels is not None and has_names else range(table.n_columns)
    pairs = zip(clusters.names, clusters.columns, strict=True)
    return {name: [labels[column] for column in columns] for name, columns in pairs}
