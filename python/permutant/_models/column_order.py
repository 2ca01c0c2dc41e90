"""Catches columns that stand in another order than the model was fitted on."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._inputs.tables import Batch, Table
from .model import Model
from .outputs import Outputs, Response

# Where scikit-learn, LightGBM, XGBoost, CatBoost and statsmodels keep the names.
_NAME_ATTRIBUTES = (
    *("feature_names_in_", "feature_name_", "feature_name"),
    *("feature_names", "feature_names_", "exog_names"),
)
# What those libraries call the columns of an array.
_MADE_UP_NAME = re.compile(r"(x|f|Column_)?\d+")
_DEEPEST_WRAPPER = 4


def check_column_order(model: Model, table: Table) -> None:
    """Raise unless the order is the same, or the model shows that it selects by name."""
    order = _fitted_order(model.given, table)
    if order is not None and not _ignores_order(model, table, order):
        moved = [at for at, source in enumerate(order) if at != source][:8]
        raise ValueError(
            "X has its columns in another order than the model was fitted on, and the model reads "
            f"them by position: it expects {[table.names[order[at]] for at in moved]} where X has "
            f"{[table.names[at] for at in moved]}. Reorder the columns of X."
        )


def _fitted_order(estimator: Any, table: Table) -> list[int] | None:
    """Return the positions that put X's columns back where they stood, if any has moved."""
    if table.labels is None:
        return None
    # LightGBM stores spaces as underscores.
    position = {name.replace(" ", "_"): at for at, name in enumerate(table.names)}
    fitted = [name.replace(" ", "_") for name in fitted_names(estimator)]
    if not table.n_columns == len(position) == len(set(fitted)) == len(fitted):
        return None
    if position.keys() != set(fitted):
        # Some columns were renamed. A made-up name that is left matches only by chance.
        position = {name: at for name, at in position.items() if not _MADE_UP_NAME.fullmatch(name)}
    known = [position.get(name) for name in fitted]
    others = iter(sorted(set(range(table.n_columns)).difference(known)))
    order = [next(others) if at is None else at for at in known]
    return None if order == sorted(order) else order


def fitted_names(estimator: Any) -> list[str]:
    """Return the names that the model keeps, or else the outermost model that it wraps."""
    level = [estimator]
    for _ in range(_DEEPEST_WRAPPER):
        for each in level:
            for attribute in _NAME_ATTRIBUTES:
                if (names := getattr(each, attribute, None)) is not None:
                    return [str(name) for name in (names() if callable(names) else names)]
        level = [inner for each in level for inner in _wrapped_models(each)]
    return []


def _wrapped_models(model: Any) -> Iterator[Any]:
    """Yield the attributes that may be models and get the same columns."""
    for name, value in getattr(model, "__dict__", {}).items():
        if name == "steps" and isinstance(value, list):
            yield from [step for _, step in value if hasattr(step, "fit")][:1]
            continue
        first = value[0] if isinstance(value, list) and value else value
        if any(hasattr(type(first), each) for each in ("predict", "predict_proba")):
            yield first


def _ignores_order(model: Model, table: Table, order: list[int]) -> bool:
    """Compare on all rows, as two columns may differ in only a few, and on swapped rows too."""
    method = next(filter(model.has, ("decision_function", "predict_proba", "predict")), None)
    if method is None:
        return True
    outputs, rng = Outputs([Response(method)]), np.random.default_rng(0)
    donors = rng.permutation(table.all_rows)
    for swapped in ([], list(range(0, table.n_columns, 2))):
        as_given = table.swapped(donors, swapped)
        untouched = Batch.untouched(table.all_rows)
        expected = outputs.predict(model, as_given.with_columns(order), untouched)
        try:
            found = outputs.predict(model, as_given, untouched)
        except Exception:
            # The same rows have just worked in the fitted order.
            return False
        if not outputs.agree(found, expected):
            return False
    return True
