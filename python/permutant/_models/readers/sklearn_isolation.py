"""Reads scikit-learn's isolation forest."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..._core import Step
from ..._inputs.tables import Table
from ..native import EXP, Chain, NativeModel, Reader, Unsupported, tree_model
from ..outputs import Response
from .sklearn_trees import check_members, ensemble_of, nodes_of


def _read(model: Any, table: Table, _: Sequence[Response]) -> NativeModel:
    members = check_members(model.estimators_)
    if model.max_samples_ < 2:
        raise Unsupported("each of its trees saw a single row")
    # With all features, the trees see X as it is, whatever was drawn for them.
    sees_all = model._max_features == model.n_features_in_
    nodes = (
        nodes_of(member, (depth + rest - 1.0)[:, np.newaxis], 0, None if sees_all else columns)
        for member, columns, depth, rest in zip(
            members,
            model.estimators_features_,
            model._decision_path_lengths,
            model._average_path_length_per_tree,
            strict=True,
        )
    )
    usual = len(members) * _average_depth(model.max_samples_)
    # The score is minus two to the power of minus the relative depth.
    score = (Step.multiply(-math.log(2) / usual), *EXP, Step.multiply(-1))
    decision = (*score, Step.add(-model.offset_))

    def links(response: Response) -> Chain:
        if response.method == "decision_function":
            return decision
        if response.method != "predict":
            raise Unsupported(f"the metric needs a kind of {response.method} that is not native")
        is_outlier = (*decision, Step.multiply(-1), Step.above(0.0))
        # The label of an outlier is -1, and its code is 0.
        return (*is_outlier, Step.multiply(-1 if response.is_labels else -2), Step.add(1))

    read = tree_model(ensemble_of(model, members, nodes, [0.0], 1), links, table.chunks())
    # Sums of the same depths in another order differ in one bit, which the power may drop.
    return replace(read, rounds_differently=True)


def _average_depth(n_rows: int) -> float:
    """Return the mean length of a failed search in a binary search tree of this many rows."""
    if n_rows == 2:
        return 1.0
    return 2 * (math.log(n_rows - 1) + np.euler_gamma) - 2 * (n_rows - 1) / n_rows


READERS: dict[str, Reader] = {"IsolationForest": _read}
