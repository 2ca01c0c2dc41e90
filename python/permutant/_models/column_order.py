"""Catches columns that stand in another order than the model was fitted on."""

from typing import Any

import numpy as np
from sklearn.utils import _safe_indexing

from .._inputs.tables import Batch, Table, as_table
from .model import Model
from .outputs import Outputs, Response

_NAME_ATTRIBUTES = ("feature_names_in_", "feature_name", "feature_names", "feature_names_")


def check_column_order(model: Model, table: Table) -> None:
    """Raise unless the order is the same, or the model shows that it selects by name."""
    if table.labels is None or len(fitted := _fitted_names(model.given)) != table.n_columns:
        return
    # LightGBM stores spaces as underscores.
    given, expected = ([name.replace(" ", "_") for name in each] for each in (table.names, fitted))
    position = {name: at for at, name in enumerate(given)}
    if given == expected or len(position) < len(given) or position.keys() != set(expected):
        return
    order = [position[name] for name in expected]
    if not _ignores_order(model, table, order):
        moved = [at for at, source in enumerate(order) if at != source][:8]
        raise ValueError(
            "X has its columns in another order than the model was fitted on, and the model reads "
            f"them by position: it expects {[table.names[order[at]] for at in moved]} where X has "
            f"{[table.names[at] for at in moved]}. Reorder the columns of X."
        )


def _fitted_names(estimator: Any) -> list[str]:
    for attribute in _NAME_ATTRIBUTES:
        names = getattr(estimator, attribute, None)
        if names is not None:
            return [str(name) for name in (names() if callable(names) else names)]
    return []


def _ignores_order(model: Model, table: Table, order: list[int]) -> bool:
    method = next(filter(model.has, ("predict_proba", "decision_function", "predict")), None)
    if method is None:
        return True
    sample = table.take(np.unique(np.linspace(0, table.n_rows - 1, 512).astype(int)))
    outputs, batch = Outputs([Response(method)]), Batch.untouched(sample.all_rows)
    expected = outputs.predict(model, as_table(_safe_indexing(sample.data, order, axis=1)), batch)
    try:
        return outputs.agree(outputs.predict(model, sample, batch), expected, expected)
    except Exception:
        # The same rows have just worked in the fitted order.
        return False
