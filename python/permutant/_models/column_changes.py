"""Tells how the input of an estimator's part differs once X has lost some columns.

Behind a pipeline's steps, that is found out by fitting the steps on X with and without those
columns, and comparing the names of what comes out. This is only done where a setting needs it.
"""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._compat import cached_property
from .._inputs.tables import Batch, Table, as_table
from .learner import unfitted


class NeedsAllColumns(Exception):
    """The estimator may rely on where columns stand, in a way that cannot be adapted."""


class NoColumnLeft(Exception):
    """The estimator reads none of the columns that remain."""


@dataclass(frozen=True)
class _Input:
    """What a part of the estimator is fitted on."""

    table: Table
    names: list[str]

    @cached_property
    def positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.names)}

    def only(self, positions: Sequence[int]) -> "_Input":
        if not positions:
            raise NeedsAllColumns
        selected = as_table(self.table._select(np.asarray(positions, np.intp)))
        return _Input(selected, [self.names[position] for position in positions])

    def transformed(self, step: Any, y: Any) -> "_Input":
        try:
            with warnings.catch_warnings(action="ignore"):
                step = unfitted(step)
                output = step.fit_transform(
                    self.table.build(Batch.untouched(self.table.all_rows)), y
                )
                return _Input(as_table(output), list(step.get_feature_names_out(self.names)))
        except (AttributeError, TypeError, ValueError):
            # The step does not name its output, or cannot be fitted by itself.
            raise NeedsAllColumns from None


class ColumnChange:
    """A part's old input, from all of X, and its new input, from the columns that remain."""

    def __init__(self, find_inputs: Callable[[], tuple[_Input, _Input]], y: Any) -> None:
        self._find_inputs, self._y = find_inputs, y

    @classmethod
    def of_drop(cls, table: Table, dropped: Sequence[int], y: Any) -> "ColumnChange":
        old = _Input(table, table.names)
        kept = np.delete(np.arange(table.n_columns), dropped).tolist()
        return cls(lambda: (old, old.only(kept)), y)

    def behind(self, old_step: Any, new_step: Any) -> "ColumnChange":
        """Return the change in what a step gives. `new_step` is already adapted."""
        y = self._y
        return ColumnChange(
            lambda: (self._old.transformed(old_step, y), self._new.transformed(new_step, y)), y
        )

    def within(self, old_columns: Any, new_columns: Any) -> "ColumnChange":
        """Return the change in a selection of columns, by name, position or function."""

        def select(source: _Input, columns: Any) -> _Input:
            return source.only([_position(column, source) for column in _listed(columns, source)])

        return ColumnChange(
            lambda: (select(self._old, old_columns), select(self._new, new_columns)), self._y
        )

    def outside(self, old_selections: list[Any], new_selections: list[Any]) -> "ColumnChange":
        """Return the change in the columns that none of the selections takes."""

        def rest(source: _Input, selections: list[Any]) -> _Input:
            listed = (column for each in selections for column in _listed(each, source))
            taken = {_position(column, source) for column in listed}
            return source.only([at for at in range(len(source.names)) if at not in taken])

        return ColumnChange(
            lambda: (rest(self._old, old_selections), rest(self._new, new_selections)), self._y
        )

    def untraceable(self) -> "ColumnChange":
        """Return a change of which nothing is known."""

        def fail() -> tuple[_Input, _Input]:
            raise NeedsAllColumns

        return ColumnChange(fail, self._y)

    @cached_property
    def _inputs(self) -> tuple[_Input, _Input]:
        return self._find_inputs()

    @property
    def _old(self) -> _Input:
        return self._inputs[0]

    @property
    def _new(self) -> _Input:
        return self._inputs[1]

    @property
    def old_width(self) -> int:
        return len(self._old.names)

    @property
    def new_width(self) -> int:
        return len(self._new.names)

    @cached_property
    def _new_position(self) -> dict[str, int]:
        if len(set(self._old.names)) < self.old_width:
            raise NeedsAllColumns
        return {name: position for position, name in enumerate(self._new.names)}

    def old_positions(self) -> list[int]:
        """Return where each column of the new input stood in the old one."""
        return [_position(name, self._old) for name in self._new_position]

    def loses_any(self, columns: Any) -> bool:
        """Tell if a selection from the old input holds a column that is gone."""
        return len(self.remaining(columns)) < len(_listed(columns, self._old))

    def remaining(self, columns: Any) -> list[Any]:
        """Return those of these columns that remain: names as they are, and positions anew."""
        kept: list[Any] = []
        for column in _listed(columns, self._old):
            name = self._old.names[_position(column, self._old)]
            if name in self._new_position:
                kept.append(name if isinstance(column, str) else self._new_position[name])
        return kept

    def narrow_validation_data(self, name: str, data: Any) -> Any:
        """Take the lost columns out of validation data."""

        def narrow(table: Table) -> Any:
            if table.n_columns != self.old_width:
                raise NeedsAllColumns
            has_names = table.labels is not None and set(table.names) == set(self._old.names)
            source = _Input(table, table.names if has_names else self._old.names)
            return source.only([_position(each, source) for each in self._new.names]).table.data

        return map_validation_tables(name, data, narrow)


def map_validation_tables(name: str, data: Any, change: Callable[[Table], Any]) -> Any:
    """Change each X in the validation data that a fit takes as its argument `name`."""
    if isinstance(data, list | tuple):
        # These arguments hold pairs (X, y). The others hold X alone.
        if name in ("eval_set", "validation_data") and data and _is_table(data[0]):
            return type(data)([change(as_table(data[0])), *data[1:]])
        return type(data)(map_validation_tables(name, each, change) for each in data)
    if not _is_table(data):
        # A library's own data set, such as CatBoost's Pool.
        raise NeedsAllColumns
    return change(as_table(data))


def _is_table(data: Any) -> bool:
    is_container = hasattr(data, "__array__") or hasattr(data, "tocsr")
    return is_container and len(getattr(data, "shape", ())) >= 2


def _listed(columns: Any, source: _Input) -> list[Any]:
    """Return a selection as a list of names or positions."""
    if callable(columns):
        columns = columns(source.table.data)
    if isinstance(columns, slice):
        if isinstance(columns.start, str) or isinstance(columns.stop, str):
            # A slice of names includes its end.
            first = 0 if columns.start is None else _position(columns.start, source)
            stop = None if columns.stop is None else _position(columns.stop, source) + 1
            return source.names[first : stop : columns.step]
        return list(range(len(source.names))[columns])
    if isinstance(columns, set | frozenset):
        return sorted(columns)
    listed = np.atleast_1d(np.asarray(columns, dtype=object)).tolist()
    is_mask = bool(listed) and isinstance(listed[0], bool | np.bool_)
    return np.flatnonzero(listed).tolist() if is_mask else listed


def _position(column: Any, source: _Input) -> int:
    if not isinstance(column, str):
        return int(column) % len(source.names)
    if column not in source.positions:
        raise NeedsAllColumns
    return source.positions[column]
