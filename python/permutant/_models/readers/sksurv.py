"""Reads scikit-survival's trees, forests, boosting and linear models, from fitted attributes."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._core import Step
from ..._inputs.tables import Table
from ..native import EXP, Chain, Links, NativeModel, Reader, Unsupported, tree_model
from ..outputs import Response
from . import sklearn_linear
from .sklearn_trees import check_members, ensemble_of, nodes_of

_TREES = ("SurvivalTree", "ExtraSurvivalTree")
# Boosting predicts a risk with Cox's loss, and a time with the others.
_BOOSTING_LINKS: dict[str, Chain] = {"coxph": (), "squared": EXP, "ipcwls": EXP}


def _read_forest(model: Any, table: Table, _: Sequence[Response]) -> NativeModel:
    members = check_members(getattr(model, "estimators_", [model]), "sksurv", _TREES)
    nodes = (nodes_of(member, _risks(member)) for member in members)
    ensemble = ensemble_of(model, members, nodes, [0.0], 1)
    return tree_model(ensemble, Links(predict=(Step.divide(len(members)),)), table.chunks())


def _risks(member: Any) -> NDArray[np.float64]:
    """Return each leaf's cumulative hazard, summed over the times of the events."""
    values = member.tree_.value
    if member.low_memory:
        return values[:, 0]
    # For each time, a node holds the cumulative hazard and then the chance of survival.
    is_summed = np.outer(member.is_event_time_, [1.0, 0.0]).ravel()
    risks, is_leaf = np.zeros((len(values), 1)), member.tree_.children_left < 0
    risks[is_leaf, 0] = values.reshape(len(values), -1)[is_leaf] @ is_summed
    return risks


def _read_boosting(model: Any, table: Table, _: Sequence[Response]) -> NativeModel:
    members = check_members(model.estimators_[:, 0])
    # Dropout leaves each tree with a weight of its own.
    scales = model._scale if model.dropout_rate else np.ones(len(members))
    nodes = (
        nodes_of(member, model.learning_rate * scale * member.tree_.value[:, 0])
        for member, scale in zip(members, scales, strict=False)
    )
    ensemble = ensemble_of(model, members, nodes, [0.0], 1)
    return tree_model(ensemble, Links(predict=_boosting_link(model)), table.chunks())


def _boosting_link(model: Any) -> Chain:
    if model.loss not in _BOOSTING_LINKS:
        raise Unsupported(f"its loss {model.loss!r} is unknown")
    return _BOOSTING_LINKS[model.loss]


def _read_linear(model: Any, table: Table, responses: Sequence[Response]) -> NativeModel:
    coefficients, intercept, link = _LINEAR[type(model).__name__](model)
    scores = sklearn_linear.regression(coefficients, np.asarray(intercept))
    read = sklearn_linear.READERS["LinearRegression"](scores, table, responses)
    return replace(read, links=Links(predict=link))


# The coefficients, the intercept and the link. A path of penalties predicts with its last.
_LINEAR: dict[str, Callable[[Any], tuple[NDArray[np.float64], float, Chain]]] = {
    "CoxPHSurvivalAnalysis": lambda model: (model.coef_, 0.0, ()),
    "CoxnetSurvivalAnalysis": lambda model: (model.coef_[:, -1], -model.offset_[-1], ()),
    "IPCRidge": lambda model: (model.coef_, model.intercept_, EXP),
    "ComponentwiseGradientBoostingSurvivalAnalysis": lambda model: (
        model.coef_[1:],
        model.coef_[0],
        _boosting_link(model),
    ),
}

TREE_READERS: dict[str, Reader] = {
    **dict.fromkeys((*_TREES, "RandomSurvivalForest", "ExtraSurvivalTrees"), _read_forest),
    "GradientBoostingSurvivalAnalysis": _read_boosting,
}
LINEAR_READERS: dict[str, Reader] = dict.fromkeys(_LINEAR, _read_linear)
