"""Reads CatBoost's models on numeric features."""

import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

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
    if (
        model.get_cat_feature_indices()
        or model.get_text_feature_indices()
        or model.get_embedding_feature_indices()
    ):
        raise Unsupported("it has categorical, text or embedding features")
    columns = list(range(table.n_columns))
    position = {name: at for at, name in enumerate(table.names)}
    if table.labels is not None and position.keys() >= set(model.feature_names_):
        columns = [position[name] for name in model.feature_names_]
    ensemble = _ensemble(model, columns, table.n_columns)
    return tree_model(ensemble, _links(model, ensemble.n_outputs), table.chunks())


def _ensemble(model: Any, columns: list[int], n_columns: int) -> _core.Ensemble:
    # The binary form is far cheaper, but is read only for symmetric trees with known fields.
    with suppress(ValueError, AttributeError):
        return _core.Ensemble.from_catboost(bytes(model._serialize_model()), columns, n_columns)
    # The library writes JSON only to a file.
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.json")
        model.save_model(str(path), format="json")
        return _core.Ensemble.from_catboost(path.read_bytes(), columns, n_columns)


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
