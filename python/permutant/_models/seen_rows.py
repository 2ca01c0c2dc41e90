"""Recognises the rows that a scikit-learn tree or forest was fitted on.

Its leaves keep how many rows reached them, and their mean target. Other models keep too little.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._compat import check_array_with_missing
from .._inputs.tables import Table
from .bags import Bags
from .classes import is_exactly, unwrap
from .pipelines import peel
from .readers.sklearn_trees import TREES
from .training_data import check_training_data

_FORESTS = tuple(
    f"{kind}{task}"
    for kind in ("RandomForest", "ExtraTrees", "Bagging")
    for task in ("Classifier", "Regressor")
)
_CHECKED_TREES = 3
# Other rows can fill a few leaves with the same counts by chance.
_FEWEST_LEAVES = 6


def was_fitted_on(model: Any, table: Table, y: NDArray[Any]) -> bool:
    """Tell if these are surely the training rows. False also stands for "cannot be told"."""
    final = unwrap(model)
    while is_exactly(final, "sklearn", ("Pipeline",)):
        final = unwrap(final.steps[-1][1])
    trees = final.estimators_ if is_exactly(final, "sklearn", _FORESTS) else [final]
    if not all(is_exactly(tree, "sklearn", TREES) for tree in trees):
        return False
    if getattr(final, "_n_samples", trees[0].tree_.n_node_samples[0]) != table.n_rows:
        return False
    peeled = peel(model, table)
    if peeled is None and final is not unwrap(model):
        return False
    inner = peeled.table if peeled else table
    try:
        X = check_array_with_missing(inner.data, accept_sparse="csr", dtype=np.float32)
        if not getattr(final, "bootstrap", False) and not hasattr(final, "estimators_features_"):
            checked = trees[:_CHECKED_TREES]
            matches = (_has_leaf_means(final, tree, tree.apply(X), y) for tree in checked)
            return sum(tree.get_n_leaves() for tree in checked) >= _FEWEST_LEAVES and all(matches)
        bags = Bags(model, table.n_rows)
        check_training_data(bags, table, peeled, y)
    except (TypeError, ValueError):
        return False
    # That check lets pass what it cannot refute. The counts in the leaves are evidence for it.
    return _fills_leaves_of_bags(bags, X)


def _fills_leaves_of_bags(bags: Bags, X: Any) -> bool:
    columns, n_leaves = getattr(bags.forest, "estimators_features_", None), 0
    for index, counts in bags.counts.items():
        tree, drawn = bags.members[index], X[np.flatnonzero(counts)]
        leaves = tree.apply(drawn if columns is None else drawn[:, columns[index]])
        if not _has_leaf_counts(tree, leaves):
            return False
        n_leaves += tree.get_n_leaves()
    return n_leaves >= _FEWEST_LEAVES


def _has_leaf_counts(tree: Any, leaves: NDArray[np.intp]) -> bool:
    return np.array_equal(np.bincount(leaves)[leaves], tree.tree_.n_node_samples[leaves])


def _has_leaf_means(model: Any, tree: Any, leaves: NDArray[np.intp], y: NDArray[Any]) -> bool:
    """Compare the first output: its mean in each leaf, or the share of its first class."""
    target, kept = y[:, 0], tree.tree_.value[leaves, 0]
    if hasattr(model, "classes_"):
        classes = model.classes_[0] if tree.n_outputs_ > 1 else model.classes_
        target, kept = target == classes[0], kept / kept.sum(axis=1, keepdims=True)
    target = target.astype(np.float64)
    means = np.bincount(leaves, target)[leaves] / np.bincount(leaves)[leaves]
    tolerance = 1e-6 * np.abs(target).max()
    return _has_leaf_counts(tree, leaves) and np.allclose(means, kept[:, 0], 0, tolerance)
