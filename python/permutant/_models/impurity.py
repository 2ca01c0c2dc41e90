"""The importances that a tree model computed for itself in training."""

import numpy as np

from .._inputs.tables import Table
from .._stats.intervals import Floats
from .classes import library_of, unwrap
from .model import Model
from .pipelines import peel


def impurity_shares(model: Model, table: Table) -> Floats | None:
    """Return each column's share of the gain of all splits, or NaN where a step mixes it."""
    peeled = peel(model.given, table.take(table.all_rows[:2]))
    final = peeled.estimator if peeled else unwrap(model.given)
    if library_of(final) == "lightgbm":
        # Its own attribute counts splits by default.
        gains = getattr(final, "booster_", final).feature_importance("gain")
    else:
        gains = getattr(final, "feature_importances_", None)
    if gains is None or np.shape(gains) != ((peeled.table if peeled else table).n_columns,):
        return None
    shares = np.asarray(gains, np.float64) / (np.sum(gains) or 1)
    if peeled is None:
        return shares
    return np.array([np.nan if each is None else shares[each].sum() for each in peeled.derived])
