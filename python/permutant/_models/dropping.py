"""Adapts an unfitted estimator and its fit arguments to an X that has lost some columns."""

import copy
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils.validation import has_fit_parameter

from .._inputs.tables import Table
from .classes import is_exactly, library_of
from .column_changes import ColumnChange, NeedsAllColumns, NoColumnLeft
from .column_settings import COLUMN_ARGUMENTS, adapted, may_count_columns, names_columns
from .fit_arguments import Params, argument_name, keyword_for
from .parts import grid_setting, grids_of, inherits_from, is_frozen, is_sequence, parts_of

# These divide by the variance along each direction, which a constant column makes zero.
_WHITENING = ("_PLS", "FastICA", "QuadraticDiscriminantAnalysis")
# These give fewer columns for a constant one, so the columns behind it come to stand elsewhere.
_RESIZING = ("OneHotEncoder", "KBinsDiscretizer", "VarianceThreshold", "MissingIndicator")


def without_columns(
    estimator: Any, params: Params, table: Table, y: Any, dropped: Sequence[int]
) -> tuple[Any, Params]:
    """Return a copy of the estimator, and its fit arguments, for the other columns.

    Raises `NeedsAllColumns` or `NoColumnLeft` if there is no such estimator.
    """
    if len(dropped) == table.n_columns:
        raise NoColumnLeft
    narrowed, narrowing = copy.deepcopy(estimator), _Narrowing(params)
    narrowing.adapt(narrowed, ColumnChange.of_drop(table, dropped, y), "")
    for key in params.keys() - narrowing.adapted_params.keys():
        if argument_name(key) in COLUMN_ARGUMENTS:
            # It is not known which part gets this argument.
            raise NeedsAllColumns
    return narrowed, {**params, **narrowing.adapted_params}


def new_positions(columns: Iterable[int], dropped: Sequence[int]) -> list[int]:
    """Return where the columns that are not among the `dropped`, which ascend, come to stand."""
    placed = ((column, bisect_left(dropped, column)) for column in columns)
    return [column - at for column, at in placed if at == len(dropped) or dropped[at] != column]


def fails_on_constant_columns(estimator: Any, params: Params) -> bool:
    """Tell if holding a column constant may break the estimator, or misplace other columns."""
    parts = parts_of(estimator)
    if any(inherits_from(part, _WHITENING) or getattr(part, "whiten", 0) is True for part in parts):
        return True
    if not any(inherits_from(part, _RESIZING) for part in parts):
        return False
    has_later_selection = sum(inherits_from(part, ("ColumnTransformer",)) for part in parts) > 1
    has_column_setting = any(
        names_columns(part, name, value)
        for part in parts
        if hasattr(part, "predict")
        for name, value in part.get_params(deep=False).items()
    )
    has_column_argument = any(argument_name(key) in COLUMN_ARGUMENTS for key in params)
    return has_later_selection or has_column_setting or has_column_argument


class _Narrowing:
    """Walks through an estimator, and changes each part in place."""

    def __init__(self, params: Params) -> None:
        self._params = params
        self.adapted_params: dict[str, Any] = {}

    def adapt(self, estimator: Any, change: ColumnChange, step_prefix: str) -> None:
        if not hasattr(estimator, "get_params") or isinstance(estimator, type):
            return
        if hasattr(estimator, "steps"):
            self._adapt_steps(estimator, change, step_prefix)
        elif is_exactly(estimator, "sklearn", ("ColumnTransformer",)):
            self._adapt_branches(estimator, change, step_prefix)
        elif _may_pick_columns(estimator):
            raise NeedsAllColumns
        else:
            if grid_name := grid_setting(estimator):
                grids = [_adapted_grid(estimator, grid, change) for grid in grids_of(estimator)]
                is_single = isinstance(getattr(estimator, grid_name), Mapping)
                setattr(estimator, grid_name, grids[0] if is_single else grids)
            self._adapt_settings(estimator, change, step_prefix)
            self._adapt_arguments(estimator, change, step_prefix)

    def _adapt_steps(self, pipeline: Any, change: ColumnChange, step_prefix: str) -> None:
        # The pipeline transforms these arguments itself, so they hold its own columns.
        raw_keys = self._params.keys() & (getattr(pipeline, "transform_input", None) or ())
        for key in raw_keys:
            data = self._params[key]
            self.adapted_params[key] = change.narrow_validation_data(argument_name(key), data)
        self._params = {key: self._params[key] for key in self._params.keys() - raw_keys}
        for name, step in pipeline.steps:
            old_step = copy.deepcopy(step)
            self.adapt(step, change, f"{step_prefix}{name}__")
            if hasattr(step, "transform") and not _passes_columns_on(step):
                change = change.behind(old_step, step)

    def _adapt_settings(self, estimator: Any, change: ColumnChange, step_prefix: str) -> None:
        for name, value in estimator.get_params(deep=False).items():
            if name == "transformer" and inherits_from(estimator, ("TransformedTargetRegressor",)):
                continue
            if name == "final_estimator":
                # A stack's last model gets predictions, and the columns only with passthrough.
                if getattr(estimator, "passthrough", False):
                    self.adapt(value, change.untraceable(), step_prefix)
            elif hasattr(value, "get_params"):
                self.adapt(value, change, step_prefix)
            elif _is_list_of_members(value):
                with _among_other_paths():
                    for *_, member in value:
                        self.adapt(member, change, step_prefix)
            elif (new_value := adapted(estimator, name, value, change)) is not value:
                estimator.set_params(**{name: new_value})

    def _adapt_arguments(self, estimator: Any, change: ColumnChange, step_prefix: str) -> None:
        if not self._params or not hasattr(estimator, "fit"):
            return
        for name in COLUMN_ARGUMENTS:
            key = keyword_for(estimator, name, step_prefix)
            if key in self._params and has_fit_parameter(estimator, name):
                self.adapted_params[key] = adapted(estimator, name, self._params[key], change)

    def _adapt_branches(self, transformer: Any, change: ColumnChange, step_prefix: str) -> None:
        branches, is_fed = [], False
        for name, branch, columns in transformer.transformers:
            is_selector = is_exactly(columns, "sklearn", ("make_column_selector",))
            if callable(columns) and not is_selector:
                raise NeedsAllColumns
            kept = change.remaining(columns)
            if kept and change.loses_any(columns):
                with _among_other_paths():
                    self.adapt(branch, change.within(columns, kept), step_prefix)
            is_fed = is_fed or (branch != "drop" and bool(kept))
            # One column without a list arrives as a series, as text vectorizers need it.
            new_columns = kept[0] if kept and np.isscalar(columns) else kept
            branches.append((name, branch, columns if is_selector else new_columns))
        if not is_fed and transformer.remainder == "drop":
            raise NoColumnLeft
        old, new = ([each[2] for each in listed] for listed in (transformer.transformers, branches))
        with _among_other_paths():
            self.adapt(transformer.remainder, change.outside(old, new), step_prefix)
        transformer.transformers = branches


@contextmanager
def _among_other_paths() -> Iterator[None]:
    """One of several members or branches cannot be left without columns while the others go on."""
    try:
        yield
    except NoColumnLeft:
        raise NeedsAllColumns from None


def _adapted_grid(search: Any, grid: Mapping[str, Any], change: ColumnChange) -> dict[str, Any]:
    """Adapt each candidate value, by adapting the searched estimator with that value set."""

    def adapt_candidate(key: str, value: Any) -> Any:
        if value is None or isinstance(value, float | bool):
            return value
        # The grid may also choose the step that this setting belongs to.
        owners = {name: grid[name][0] for name in grid if key.startswith(f"{name}__")}
        candidate = copy.deepcopy(search.estimator)
        candidate.set_params(**copy.deepcopy({**owners, key: value}))
        with _among_other_paths():
            _Narrowing({}).adapt(candidate, change, "")
        return candidate.get_params()[key]

    narrowed = dict(grid)
    for key, values in grid.items():
        if is_sequence(values):
            narrowed[key] = [adapt_candidate(key, value) for value in values]
        elif may_count_columns(argument_name(key)) and hasattr(values, "support"):
            # A distribution cannot be adapted, so even its largest value has to be valid.
            largest = values.support()[1]
            if isinstance(largest, Integral) and adapt_candidate(key, largest) != largest:
                raise NeedsAllColumns
    return narrowed


def _is_list_of_members(value: Any) -> bool:
    """Tell if a setting holds named estimators, as a voting ensemble's does."""
    return isinstance(value, list | tuple) and any(
        isinstance(each, list | tuple) and len(each) > 1 and hasattr(each[-1], "get_params")
        for each in value
    )


def _passes_columns_on(step: Any) -> bool:
    """Tell if a step that does not name its output is known to keep the columns as they stand."""
    return is_exactly(step, "sklearn", ("FunctionTransformer",)) and not step.feature_names_out


def _may_pick_columns(estimator: Any) -> bool:
    """Tell if a step runs the user's own code, which may name or count on any column."""
    if is_exactly(estimator, "sklearn", ("FunctionTransformer",)):
        return not isinstance(estimator.func, np.ufunc | None)
    if is_frozen(estimator):
        return True
    is_transformer = hasattr(estimator, "transform") and not hasattr(estimator, "predict")
    return is_transformer and library_of(estimator) != "sklearn"
