"""Reads CatBoost's models, on numbers and categories."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from scipy.special import logit

from ... import _core
from ..._core import Step
from ..._inputs.tables import Table
from ..boosters import catboost_loss, is_classifier
from ..native import (
    EXP,
    SIGMOID,
    SOFTMAX,
    Chain,
    Links,
    NativeModel,
    Reader,
    Unsupported,
    tree_model,
)
from ..outputs import Response

_IDENTITY = (
    *("RMSE", "MAE", "MAPE", "Quantile", "Huber", "Expectile", "Lq", "LogCosh", "LogLinQuantile"),
    *("MultiRMSE", "MultiQuantile"),
)
_LOGARITHMIC = ("Poisson", "Tweedie")
_PROBABILITIES: dict[str, Chain] = {
    **dict.fromkeys(("Logloss", "CrossEntropy", "MultiLogloss", "MultiClassOneVsAll"), SIGMOID),
    "MultiClass": SOFTMAX,
}


def _read(model: Any, table: Table, _: Sequence[Response]) -> NativeModel:
    if model.get_text_feature_indices() or model.get_embedding_feature_indices():
        raise Unsupported("it has text or embedding features")
    columns = list(range(table.n_columns))
    position = {name: at for at, name in enumerate(table.names)}
    if table.labels is not None and position.keys() >= set(model.feature_names_):
        columns = [position[name] for name in model.feature_names_]
    recoded, categories = {}, {}
    for column in (columns[feature] for feature in model.get_cat_feature_indices()):
        recoded[column], levels = table.factorize(column)
        categories[column] = list(map(_as_text, levels))
    ensemble = _core.Ensemble.from_catboost(
        bytes(model._serialize_model()),
        [(column, categories.get(column, [])) for column in columns],
        table.n_columns,
    )
    return tree_model(ensemble, _links(model, ensemble.n_outputs), table.chunks(recoded))


def _as_text(category: Any) -> bytes:
    """Return what CatBoost hashes for a category."""
    if isinstance(category, Integral | np.bool_):
        return b"%d" % int(category)
    if isinstance(category, str):
        return category.encode()
    if isinstance(category, bytes):
        return category
    raise Unsupported("a category is neither text nor an integer")


def _links(model: Any, n_outputs: int) -> Links:
    loss, name = catboost_loss(model), type(model).__name__
    if not is_classifier(model) and loss in _IDENTITY + _LOGARITHMIC:
        # The base class returns raw scores.
        return Links(predict=EXP if loss in _LOGARITHMIC and name == "CatBoostRegressor" else ())
    if loss not in _PROBABILITIES:
        raise Unsupported(f"its loss {loss!r} is not known well enough")
    if loss.startswith("MultiClass") and len(model.classes_) != n_outputs:
        raise Unsupported("it has classes without a score")
    links = Links.of_classifier(
        n_outputs if loss.startswith("MultiClass") else 1, _PROBABILITIES[loss]
    )
    if n_outputs == 1 and name == "CatBoostClassifier":
        return replace(links, predict=(Step.above(logit(model.get_probability_threshold())),))
    return links


READERS: dict[str, Reader] = dict.fromkeys(
    ("CatBoost", "CatBoostRegressor", "CatBoostClassifier"), _read
)
