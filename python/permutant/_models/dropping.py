"""Adapts an unfitted estimator to an X that has lost some columns."""

import copy
from bisect import bisect_left
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np

from .._inputs.tables import Table
from .classes import is_exactly, library_of

_COLUMN_LISTS = (
    *("categorical_features", "categorical_feature", "cat_features"),
    *("text_features", "embedding_features", "ignored_features"),
)
# Settings with an entry for each column, or that refer to columns in a form of their own.
_BY_COLUMN = (
    *("categories", "categorical_column", "n_bins", "min_categories", "knots"),
    *("monotonic_cst", "monotone_constraints", "interaction_cst", "interaction_constraints"),
    *("feature_types", "feature_weights", "feature_contri", "max_bin_by_feature"),
)
_WIDTHS = ("n_components", "k", "max_features", "n_features_to_select")


class _NeedsAllColumns(Exception):
    pass


def without_columns(estimator: Any, table: Table, dropped: Collection[int]) -> Any | None:
    """Return a copy for the other columns, or None if it may rely on where columns stand."""
    narrowed = copy.deepcopy(estimator)
    try:
        _Narrowing(table, dropped).adapt(narrowed, sees_raw=True)
    except _NeedsAllColumns:
        return None
    return narrowed


def new_positions(columns: Iterable[int], dropped: Sequence[int]) -> list[int]:
    """Return where the columns that are not among the `dropped`, which ascend, come to stand."""
    placed = ((column, bisect_left(dropped, column)) for column in columns)
    return [column - at for column, at in placed if at == len(dropped) or dropped[at] != column]


class _Narrowing:
    def __init__(self, table: Table, dropped: Collection[int]) -> None:
        self._width, self._dropped = table.n_columns, sorted(dropped)
        self._lost_names = {table.names[column] for column in dropped}
        if len(dropped) == self._width:
            raise _NeedsAllColumns

    def adapt(self, estimator: Any, *, sees_raw: bool) -> None:
        """Change in place an estimator whose input has become narrower."""
        if not hasattr(estimator, "get_params"):
            return
        if hasattr(estimator, "steps"):
            for _, step in estimator.steps:
                self.adapt(step, sees_raw=sees_raw)
                sees_raw = sees_raw and not hasattr(step, "fit")
        elif is_exactly(estimator, "sklearn", ("ColumnTransformer",)):
            self._adapt_branches(estimator, sees_raw)
        elif _may_pick_columns(estimator):
            raise _NeedsAllColumns
        else:
            for name, value in estimator.get_params(deep=False).items():
                self._adapt_setting(estimator, name, value, sees_raw)

    def _adapt_setting(self, estimator: Any, name: str, value: Any, sees_raw: bool) -> None:
        is_plain = value is None or isinstance(value, int | float)
        is_plain = is_plain or (isinstance(value, str) and value.replace("_", "").isalpha())
        if name in _COLUMN_LISTS and not is_plain and sees_raw:
            kept = self._kept(value)
            estimator.set_params(**{name: kept})
            if not kept and library_of(estimator) == "sklearn":
                estimator.set_params(**{name: None})
        elif name in (*_COLUMN_LISTS, *_BY_COLUMN) and not is_plain:
            raise _NeedsAllColumns
        elif name in _WIDTHS and isinstance(value, int) and not hasattr(estimator, "max_depth"):
            # Only trees take more than there are. After a step, the width is not yet known.
            if not sees_raw or value > self._width - len(self._dropped):
                raise _NeedsAllColumns
        elif isinstance(value, list) and all(isinstance(each, tuple) for each in value):
            for *_, member in value:
                self.adapt(member, sees_raw=sees_raw)
        elif hasattr(value, "fit"):
            self.adapt(value, sees_raw=sees_raw)

    def _adapt_branches(self, transformer: Any, sees_raw: bool) -> None:
        branches, is_fed = [], transformer.remainder != "drop"
        for name, branch, columns in transformer.transformers:
            if is_exactly(columns, "sklearn", ("make_column_selector",)):
                kept, is_narrower = columns, True
            elif callable(columns) or not sees_raw:
                raise _NeedsAllColumns
            else:
                listed = self._listed(columns)
                kept = self._kept(listed)
                is_narrower = 0 < len(kept) < len(listed)
                # One column without a list arrives as a series, as text vectorizers need it.
                kept = kept[0] if kept and np.isscalar(columns) else kept
            if is_narrower:
                self.adapt(branch, sees_raw=False)
            is_fed = is_fed or (branch != "drop" and kept != [])
            branches.append((name, branch, kept))
        if not is_fed:
            raise _NeedsAllColumns
        self.adapt(transformer.remainder, sees_raw=False)
        transformer.transformers = branches

    def _listed(self, columns: Any) -> list[Any]:
        """Return names or positions."""
        if isinstance(columns, slice):
            if isinstance(columns.start, str) or isinstance(columns.stop, str):
                raise _NeedsAllColumns
            return list(range(self._width)[columns])
        listed = np.atleast_1d(np.asarray(columns, dtype=object)).tolist()
        is_mask = bool(listed) and isinstance(listed[0], bool | np.bool_)
        return np.flatnonzero(listed).tolist() if is_mask else listed

    def _kept(self, columns: Any) -> list[Any]:
        if isinstance(columns, str):
            raise _NeedsAllColumns
        kept: list[Any] = []
        for column in self._listed(columns):
            if isinstance(column, str):
                kept += [column] * (column not in self._lost_names)
            else:
                kept += new_positions([column % self._width], self._dropped)
        return kept


def _may_pick_columns(estimator: Any) -> bool:
    """Tell if a step runs the user's own code, which may name or count on any column."""
    if is_exactly(estimator, "sklearn", ("FunctionTransformer",)):
        return not isinstance(estimator.func, np.ufunc | None)
    if is_exactly(estimator, "sklearn", ("FrozenEstimator",)):
        return True
    is_transformer = hasattr(estimator, "transform") and not hasattr(estimator, "predict")
    return is_transformer and library_of(estimator) != "sklearn"
