"""Reads scikit-learn's AdaBoost, where its members are trees."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._core import Step
from ..._inputs.tables import Table
from ..native import SIGMOID, SOFTMAX, Links, NativeModel, Reader, tree_model
from ..outputs import Response
from .sklearn_trees import check_members, ensemble_of, nodes_of


def _read_classifier(model: Any, table: Table, _: Sequence[Response]) -> NativeModel:
    members, n_classes = check_members(model.estimators_), len(model.classes_)
    n_scores = 1 if n_classes == 2 else n_classes

    def votes(member: Any, weight: float) -> NDArray[np.float64]:
        shares = member.tree_.value[:, 0]
        # Only older releases have this algorithm.
        if getattr(model, "algorithm", None) == "SAMME.R":
            logs = np.log(shares.clip(np.finfo(np.float64).eps))
            return (n_classes - 1) * (logs - (1 / n_classes) * logs.sum(axis=1, keepdims=True))
        is_chosen = np.arange(n_classes) == shares.argmax(axis=1, keepdims=True)
        return np.where(is_chosen, weight, -1 / (n_classes - 1) * weight)

    # Boosting may have stopped early, and then the last weights are zero.
    weighted = zip(members, model.estimator_weights_, strict=False)
    nodes = (nodes_of(member, votes(member, weight)[:, -n_scores:]) for member, weight in weighted)
    ensemble = ensemble_of(model, members, nodes, [0.0] * n_scores, n_scores)
    mean = Step.divide(model.estimator_weights_.sum())
    if n_scores == 1:
        # The two classes' votes are opposite, and the score is their difference.
        score = (mean, Step.multiply(2))
        links = Links((Step.above(0.0),), (*score, *SIGMOID), score, n_scores)
    else:
        probabilities = (mean, Step.divide(n_classes - 1), *SOFTMAX)
        links = Links((mean, Step.argmax(n_scores)), probabilities, (mean,), n_scores)
    return tree_model(ensemble, links, table.chunks())


def _read_regressor(model: Any, table: Table, _: Sequence[Response]) -> NativeModel:
    """Give each tree an output of its own, with the rank of its value among those of all trees."""
    members = check_members(model.estimators_)
    values = [member.tree_.value[:, 0] for member in members]
    levels = np.unique(np.concatenate(values))
    nodes = (
        nodes_of(member, np.searchsorted(levels, own).astype(np.float64), output)
        for output, (member, own) in enumerate(zip(members, values, strict=True))
    )
    ensemble = ensemble_of(model, members, nodes, [0.0] * len(members), 1)
    median = Step.median(model.estimator_weights_[: len(members)].tolist(), levels.tolist())
    return tree_model(ensemble, Links(predict=(median,)), table.chunks())


READERS: dict[str, Reader] = {
    "AdaBoostClassifier": _read_classifier,
    "AdaBoostRegressor": _read_regressor,
}
