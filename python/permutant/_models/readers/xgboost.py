"""Reads XGBoost's boosters and their scikit-learn wrappers."""

import json
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ... import _core
from ..._core import Step
from ..._inputs.tables import Table
from ..boosters import is_classifier, query_column
from ..native import (
    EXP_FLOAT32,
    SIGMOID_FLOAT32,
    SOFTMAX_FLOAT32,
    Chain,
    Links,
    NativeModel,
    Reader,
    Unsupported,
    tree_model,
)
from ..outputs import Response

_IDENTITY = (
    *("reg:squarederror", "reg:squaredlogerror", "reg:pseudohubererror", "reg:absoluteerror"),
    *("reg:quantileerror", "rank:pairwise", "rank:ndcg", "rank:map", "binary:logitraw"),
)
_LOGISTIC = ("reg:logistic", "binary:logistic")
_LOGARITHMIC = ("count:poisson", "reg:gamma", "reg:tweedie", "survival:cox", "survival:aft")
_LINKS: dict[str, Chain] = {
    **dict.fromkeys(_IDENTITY, ()),
    **dict.fromkeys(_LOGISTIC, SIGMOID_FLOAT32),
    **dict.fromkeys(_LOGARITHMIC, EXP_FLOAT32),
    **dict.fromkeys(("multi:softprob", "multi:softmax"), SOFTMAX_FLOAT32),
    "binary:hinge": (Step.above(0.0),),
}


def _read(model: Any, table: Table, _: Sequence[Response]) -> NativeModel:
    booster, n_rounds, missing = model, None, np.nan
    if hasattr(model, "get_booster"):
        # Only the wrapper stops at the best round, and only it knows its missing value.
        booster, missing = model.get_booster(), np.nan if model.missing is None else model.missing
        n_rounds = model.best_iteration + 1 if hasattr(model, "best_iteration") else None
    if query_column(model, table) is not None:
        raise Unsupported("X has a column of query ids")
    learner = json.loads(booster.save_config())["learner"]
    if learner["gradient_booster"]["name"] not in ("gbtree", "dart"):
        raise Unsupported(f"its booster is {learner['gradient_booster']['name']}")
    objective = learner["objective"]["name"]
    intercepts = _base_margins(objective, learner["learner_model_param"])
    links = _links(objective, len(intercepts), is_classifier(model))
    saved = bytes(booster.save_raw("ubj"))
    ensemble = _core.Ensemble.from_xgboost(saved, table.n_columns, intercepts, n_rounds, missing)
    known = ensemble.categories
    recoded = {column: _recode(table, column, known) for column in table.categorical_columns}
    if known and recoded and missing >= 0:
        # It looks for that value among a frame's own codes, before it recodes them.
        raise Unsupported(f"its missing value {missing:g} may be the code of a category")
    return tree_model(ensemble, links, table.chunks(recoded), float32=True)


def _base_margins(objective: str, sizes: dict[str, str]) -> list[float]:
    n_outputs = max(int(sizes["num_class"]), int(sizes["num_target"]))
    scores = np.broadcast_to(np.array(json.loads(sizes["base_score"]), dtype=np.float32), n_outputs)
    if objective in _LOGISTIC:
        return (-np.log(1 / scores.clip(1e-6, 1 - 1e-6) - 1)).tolist()
    return (np.log(scores) if objective in _LOGARITHMIC else scores).tolist()


def _links(objective: str, n_outputs: int, classifies: bool) -> Links:
    # Some releases sort the quantiles of each row.
    if objective not in _LINKS or (objective == "reg:quantileerror" and n_outputs > 1):
        raise Unsupported(f"its objective {objective!r} is not known well enough")
    if not classifies:
        return Links(predict=_LINKS[objective])
    if objective == "multi:softmax":
        return Links.of_classifier(n_outputs, _LINKS[objective], float32=True)
    if objective not in (*_LOGISTIC, "binary:hinge", "multi:softprob"):
        raise Unsupported(f"it is a classifier with the objective {objective!r}")
    # Several logistic outputs are labels of their own.
    n_scores = n_outputs if objective == "multi:softprob" else 1
    return Links.of_probabilities(n_scores, _LINKS[objective], float32=True)


def _recode(
    table: Table, column: int, known: list[tuple[list[int], list[int] | None]]
) -> NDArray[np.float64]:
    levels: list[Any] | None = None
    if known:
        values, ends = known[column]
        levels = values
        if ends is not None:
            if not all(0 <= byte < 128 for byte in values):
                raise Unsupported("it has category names outside ASCII")
            levels = [bytes(values[start:stop]).decode() for start, stop in pairwise(ends)]
    codes, has_unseen = table.recode(column, levels)
    if has_unseen:
        raise Unsupported(f"column {table.names[column]!r} has a category that it never saw")
    return codes


READERS: dict[str, Reader] = dict.fromkeys(
    ("Booster", "XGBRegressor", "XGBClassifier", "XGBRFRegressor", "XGBRFClassifier", "XGBRanker"),
    _read,
)
