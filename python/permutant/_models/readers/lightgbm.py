"""Reads LightGBM's boosters and their scikit-learn wrappers."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from ... import _core
from ..._core import Step
from ..._inputs.tables import Table
from ..boosters import is_classifier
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

_FIRST_TREES, _PIECE_BYTES, _FEW_COLUMNS = 256, 900_000, 1000
_LINKS: dict[str, Chain] = {
    **dict.fromkeys(("regression", "regression_l1", "huber", "fair", "quantile", "mape"), ()),
    **dict.fromkeys(("lambdarank", "rank_xendcg", "custom"), ()),
    **dict.fromkeys(("poisson", "gamma", "tweedie"), EXP),
    **dict.fromkeys(("binary", "multiclassova", "cross_entropy"), SIGMOID),
    "multiclass": SOFTMAX,
    "cross_entropy_lambda": (Step.softplus(),),
}


def _read(model: Any, table: Table, _: Sequence[Response]) -> NativeModel:
    booster = getattr(model, "booster_", model)
    if getattr(model, "pred_early_stop", False):
        raise Unsupported("it stops predictions early")
    text = _export(booster)
    # Arrays of anything but floats go through single precision. Frames do not, and neither do
    # objects that the scikit-learn wrapper has converted first.
    exact = (np.float64,) if booster is model else (np.float64, object)
    ensemble = _core.Ensemble.from_lightgbm(
        text, table.dtype is not None and table.dtype not in exact
    )
    header = text[: text.find("\ntree_sizes=")]
    found = re.search(r"^objective=(.*)$", header, re.MULTILINE)
    objective = found[1] if found else "custom"
    link = _link(objective)
    if "\naverage_output\n" in header:
        link = (Step.divide(text.count("\nTree=") // ensemble.n_outputs), *link)
    links = Links(predict=link)
    if is_classifier(model):
        if objective == "custom":
            raise Unsupported("it is a classifier with a custom objective")
        links = Links.of_probabilities(ensemble.n_outputs, link)
    categorical, known = table.categorical_columns, booster.pandas_categorical
    levels = [None] * len(categorical) if known is None else known[: len(categorical)]
    recoded = {
        column: table.recode(column, each)[0]
        for column, each in zip(categorical, levels, strict=True)
    }
    return tree_model(ensemble, links, table.chunks(recoded))


def _export(booster: Any) -> str:
    """Return the model's text. LightGBM writes one of over a megabyte twice, so ask in pieces."""
    total = booster.current_iteration()
    total = min(total, booster.best_iteration) if booster.best_iteration > 0 else total
    start, step = 0, max(1, _FIRST_TREES // booster.num_model_per_iteration())
    # Every piece repeats the header, which describes each column.
    if total <= step or booster.num_feature() > _FEW_COLUMNS:
        return booster.model_to_string()
    pieces = []
    while start < total:
        text = booster.model_to_string(min(step, total - start), start)
        pieces.append(text[text.index("\nTree=") if start else 0 : text.index("\nend of trees")])
        start, step = start + step, max(1, step * _PIECE_BYTES // len(text))
    return "".join(pieces)


def _link(objective: str) -> Chain:
    name, *words = objective.split()
    options = dict(word.partition(":")[::2] for word in words)
    if name not in _LINKS or not options.keys() <= {"sqrt", "sigmoid", "num_class"}:
        raise Unsupported(f"its objective {objective!r} is unknown")
    if "sqrt" in options:
        return (Step.signed_square(),)
    scale = float(options.get("sigmoid", 1))
    return _LINKS[name] if scale == 1 else (Step.multiply(scale), *_LINKS[name])


READERS: dict[str, Reader] = dict.fromkeys(
    ("Booster", "LGBMRegressor", "LGBMClassifier", "LGBMRanker"), _read
)
