"""Reads imbalanced-learn's ensembles. They resample in a fit, and predict as their bases do."""

import copy
from collections.abc import Sequence
from typing import Any

from ..._inputs.tables import Table
from ..native import NativeModel, Reader
from ..outputs import Response
from ..pipelines import split_pipeline
from . import sklearn_adaboost, sklearn_trees


def _read_bagged_trees(model: Any, table: Table, responses: Sequence[Response]) -> NativeModel:
    bare, members = copy.copy(model), map(split_pipeline, model.estimators_)
    pairs = zip(model.estimators_, members, strict=True)
    bare.estimators_ = [whole if steps else final for whole, (steps, final) in pairs]
    return sklearn_trees.READERS["BaggingClassifier"](bare, table, responses)


READERS: dict[str, Reader] = {
    "BalancedRandomForestClassifier": sklearn_trees.READERS["RandomForestClassifier"],
    "RUSBoostClassifier": sklearn_adaboost.READERS["AdaBoostClassifier"],
    "BalancedBaggingClassifier": _read_bagged_trees,
}
