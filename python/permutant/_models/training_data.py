"""Refuses data that a forest was detectably not fitted on.

A tree's nodes keep the weight and the mean target of the rows that it drew. The same rows of the
same data reproduce both, and hardly any others do. Where an older scikit-learn has kept no record
of the rows' weights, only the number of rows in each leaf and the range of their y can be compared.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import accuracy_score, r2_score

from .._compat import TREES_RETRACE_MISSING_VALUES, check_array_with_missing, may_hide_fit_weights
from .._inputs.tables import Table
from .bags import Bags
from .classes import is_exactly
from .outputs import Codebook
from .pipelines import Peeled
from .readers.sklearn_trees import TREES

# Allows for a y that has been through single precision.
_TOLERANCE = 1e-6


def check_training_data(bags: Bags, table: Table, peeled: Peeled | None, y: NDArray[Any]) -> None:
    forest = bags.forest
    if not bags.steps and table.n_columns != forest.n_features_in_:
        raise _refusal(bags, f"X has {table.n_columns} columns, not {forest.n_features_in_}")
    truth = _encode(bags, y)
    if not all(is_exactly(member, "sklearn", TREES) for member in bags.members):
        if not _matches_oob_score(forest, truth):
            raise _refusal(bags, "y does not reproduce its oob_score_")
        return
    if truth.shape[1] != bags.members[0].n_outputs_:
        raise _refusal(bags, f"y has {truth.shape[1]} columns, not {bags.members[0].n_outputs_}")
    X = _as_fitted(bags, table, peeled)
    if not TREES_RETRACE_MISSING_VALUES and isinstance(X, np.ndarray) and np.isnan(X).any():
        X = None
    for index, counts in bags.counts.items():
        member, rows = bags.members[index], np.flatnonzero(counts)
        drawn, roots = counts[rows], np.zeros(len(rows), np.intp)
        leaves = roots
        if X is not None:
            columns = getattr(forest, "estimators_features_", None)
            leaves = member.apply(X[rows] if columns is None else X[rows][:, columns[index]])
        by_class = getattr(forest, "class_weight", None) == "balanced_subsample" or (
            getattr(member, "class_weight", None) is not None
        )
        weights = member.tree_.weighted_n_node_samples
        has_drawn_weights = np.array_equal(np.bincount(leaves, drawn)[leaves], weights[leaves])
        # A constraint clips the values of all nodes but the root.
        nodes = leaves if member.monotonic_cst is None else roots
        if not has_drawn_weights and may_hide_fit_weights(forest):
            if not _matches_row_counts(member, leaves):
                raise _refusal(bags, f"the rows of X that tree {index} drew reach other leaves")
            matches = _matches_under_some_weights(member, nodes, truth[rows])
        elif not has_drawn_weights and not by_class:
            raise _refusal(bags, f"the rows of X that tree {index} drew reach other leaves")
        elif hasattr(member, "classes_"):
            matches = _matches_classes(member, nodes, drawn, truth[rows], by_class)
        else:
            matches = _matches_numbers(member, nodes, drawn, truth[rows])
        if not matches:
            raise _refusal(bags, f"the y of the rows that tree {index} drew gives other values")


def _refusal(bags: Bags, why: str) -> ValueError:
    return ValueError(
        f"X and y are not the training set of this {bags.name}: {why}. Pass the rows that it was "
        "fitted on, unchanged and in the same order. For other rows, use importance."
    )


def _as_fitted(bags: Bags, table: Table, peeled: Peeled | None) -> Any:
    """Return the forest's own input, unless a step may have given it other values in fitting."""
    if bags.steps:
        if peeled is None or None in peeled.derived or any(map(_is_cross_fitted, bags.steps)):
            return None
        table = peeled.table
    if getattr(bags.forest, "is_categorical_", None) is not None:
        return None
    return check_array_with_missing(table.data, accept_sparse="csr", dtype=np.float32)


def _is_cross_fitted(step: Any) -> bool:
    parts = step.get_params().values() if hasattr(step, "get_params") else ()
    return any(type(part).__name__ == "TargetEncoder" for part in (step, *parts))


def _encode(bags: Bags, y: NDArray[Any]) -> NDArray[Any]:
    """Return y as the members got it: numbers, or positions among the classes."""
    classes = getattr(bags.forest, "classes_", None)
    if classes is None:
        try:
            return y.astype(np.float64)
        except (TypeError, ValueError):
            raise _refusal(bags, "y does not hold numbers") from None
    by_output = classes if isinstance(classes, list) else [classes]
    if len(by_output) != y.shape[1]:
        raise _refusal(bags, f"y has {y.shape[1]} columns, not {len(by_output)}")
    codes = []
    for known, labels in zip(by_output, y.T, strict=True):
        book = Codebook(known)
        codes.append(book.encode(labels))
        if len(book) > len(known):
            raise _refusal(bags, f"y has the label {list(book)[len(known)]!r}, which it never saw")
    return np.column_stack(codes)


def _matches_numbers(
    member: Any, nodes: NDArray[np.intp], drawn: NDArray[np.intp], y: NDArray[np.float64]
) -> bool:
    for residuals, values in zip((y - member.tree_.value[nodes, :, 0]).T, y.T, strict=True):
        tolerance = _TOLERANCE * np.abs(values).max()
        slack = np.full(len(nodes), tolerance)
        if member.criterion == "absolute_error":
            # As much weight lies above a median as below it, but for the weight that lies on it.
            slack = np.abs(residuals) <= tolerance
            residuals = np.where(slack, 0, np.sign(residuals))
        if (
            np.abs(np.bincount(nodes, drawn * residuals)) > np.bincount(nodes, drawn * slack)
        ).any():
            return False
    return True


def _matches_classes(
    member: Any, nodes: NDArray[np.intp], drawn: NDArray[np.intp], y: NDArray[Any], by_class: bool
) -> bool:
    """With `by_class`, each class's rows may have had a weight of its own."""
    tree = member.tree_
    reached, nodes = np.unique(nodes, return_inverse=True)
    weights = tree.weighted_n_node_samples[reached, np.newaxis]
    by_output = member.classes_ if member.n_outputs_ > 1 else [member.classes_]
    for output, seen in enumerate(by_output):
        if not np.isin(y[:, output], seen).all():
            return False
        expected = tree.value[reached, output, : len(seen)] * weights
        cells = nodes * len(seen) + np.searchsorted(seen, y[:, output])
        found = np.bincount(cells, drawn, expected.size).reshape(expected.shape)
        if by_class and member.n_outputs_ > 1:
            # A row's weight also depends on its other outputs.
            found, expected = (found > 0) & (expected > _TOLERANCE), expected > _TOLERANCE
        elif by_class:
            found *= expected.sum(axis=0) / np.maximum(found.sum(axis=0), 1)
        if not np.allclose(found, expected, rtol=_TOLERANCE, atol=_TOLERANCE * weights.max()):
            return False
    return True


def _matches_row_counts(member: Any, nodes: NDArray[np.intp]) -> bool:
    """Compare the number of distinct rows in each leaf. A tree does not count weightless ones."""
    tree = member.tree_
    found = np.bincount(nodes, minlength=tree.node_count)
    compared = tree.children_left < 0 if nodes.any() else slice(1)
    return bool((found[compared] >= tree.n_node_samples[compared]).all())


def _matches_under_some_weights(member: Any, nodes: NDArray[np.intp], y: NDArray[Any]) -> bool:
    """Tell if any weights on the rows could give the nodes their values."""
    tree, reached = member.tree_, np.unique(nodes)
    for output, values in enumerate(y.T):
        if hasattr(member, "classes_"):
            seen = member.classes_[output] if member.n_outputs_ > 1 else member.classes_
            for at, label in enumerate(seen):
                has_label = np.bincount(nodes, values == label)[reached] > 0
                if (tree.value[reached, output, at] > _TOLERANCE)[~has_label].any():
                    return False
        else:
            residuals = values - tree.value[nodes, output, 0]
            tolerance = _TOLERANCE * np.abs(values).max()
            for is_on_side in (residuals <= tolerance, residuals >= -tolerance):
                if not np.bincount(nodes, is_on_side)[reached].all():
                    return False
    return True


def _matches_oob_score(forest: Any, truth: NDArray[Any]) -> bool:
    """Check y against the one thing that any bagging may have kept of it."""
    if forest.oob_score is not True or not hasattr(forest, "oob_score_"):
        return True
    if hasattr(forest, "classes_"):
        score = accuracy_score(truth, forest.oob_decision_function_.argmax(axis=1))
    else:
        score = r2_score(truth, forest.oob_prediction_)
    return bool(np.isclose(score, forest.oob_score_, rtol=1e-4, atol=1e-4))
