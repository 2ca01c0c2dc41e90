"""The order check, which finds neighbouring rows that depend on one another.

It reads y and a few columns of X, and no model, so all methods agree about the same rows. Sorting
independent rows also makes neighbours alike. So after an alarm the check looks for *keys*, columns
that are sorted in one run or in a few, and asks again with a test that a sort should pass.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._inputs.data import Data
from .._inputs.numbers import read_numbers
from .._inputs.row_dependence import INDEPENDENT, RowDependence
from .._inputs.tables import Table
from .._inputs.tables.base import value_codes
from .._inputs.tables.sparse import SparseTable
from .._inputs.targets import Targets
from .._stats.intervals import Floats
from .._stats.serial import excess_over_chance
from .._threads import ONE_THREAD

_FEWEST_ROWS = 96
# A long table is read in evenly spaced runs of neighbours, so the cost has a limit.
_N_RUNS, _RUN_LENGTH = 64, 64
_MOST_TESTED_COLUMNS, _MOST_TESTED_OUTPUTS, _MOST_SEARCHED_COLUMNS = 12, 4, 256
_SHORTEST_SORTED_RUN = 32
# A key that rises this many times for each fall may have many runs. Any other needs very few.
_RISES_FOR_EACH_FALL, _MOST_FLAT_RUNS = 8, 10
_LEAST_RECURRENCE = 1.5
# Other columns jump where a key with this few values changes.
_FEW_VALUES, _FEW_VALUES_OF_Y = 10, 100

Rows = NDArray[np.intp]


def checked_dependence(data: Data) -> RowDependence:
    """Return what the user has declared, or else what the order of the rows shows."""
    if data.dependence is not None:
        return data.dependence
    strongest, found = 0.0, INDEPENDENT
    for order in _orders(data.table) if data.n_rows >= _FEWEST_ROWS else ():
        excess, is_sorted = _test(data, order[_sampled_places(data.n_rows)])
        if excess > strongest:
            strongest, found = excess, RowDependence.of_order(order, is_sorted=is_sorted)
    return found


def dependence_of_rows(table: Table, declared: RowDependence | None = None) -> RowDependence:
    """Do the same for rows without a y."""
    return checked_dependence(Data(table, Targets(None, None), dependence=declared))


def _orders(table: Table) -> list[Rows]:
    """Return the rows as they stand, and in the order of a datetime index if that differs."""
    index: Any = None if table.labels is None else getattr(table.data, "index", None)
    is_dated = type(index).__name__ in ("DatetimeIndex", "PeriodIndex")
    if is_dated and not index.is_monotonic_increasing:
        return [np.arange(table.n_rows), np.argsort(index.asi8, kind="stable")]
    return [np.arange(table.n_rows)]


def _sampled_places(n_rows: int) -> Rows | slice:
    if n_rows <= _N_RUNS * _RUN_LENGTH:
        return slice(None)
    starts = np.arange(_N_RUNS) * (n_rows - _RUN_LENGTH) // (_N_RUNS - 1)
    return np.add.outer(starts, np.arange(_RUN_LENGTH)).ravel()


def _test(data: Data, rows: Rows) -> tuple[float, bool]:
    """Return the evidence beyond chance, and whether these rows are sorted by a key."""
    outputs, context = _read_outputs(data, rows), ONE_THREAD.for_rust()
    series = np.hstack([outputs, _read_columns(data.table, rows, _MOST_TESTED_COLUMNS)])
    if not series.size:
        return 0.0, False
    excess = excess_over_chance(_core.serial_scores(series, [], context))
    if excess <= 0:
        return excess, False
    columns = _read_columns(data.table, rows, _MOST_SEARCHED_COLUMNS)
    keys = _jumps_of_keys(outputs, _FEW_VALUES_OF_Y) + _jumps_of_keys(columns, _FEW_VALUES)
    if not keys:
        return excess, False
    # Over longer distances, a column may follow a key along any curve.
    jumps = np.unique(np.concatenate(keys)).tolist()
    return excess_over_chance(_core.serial_scores(series, jumps, context)[:, :1]), True


def _jumps_of_keys(columns: Floats, few_values: int) -> list[Rows]:
    """For each column that is a key, return the places at which the rows may jump."""
    with np.errstate(invalid="ignore"):
        steps = np.diff(columns, axis=0)
    n_rises, n_falls = (steps > 0).sum(axis=0), (steps < 0).sum(axis=0)
    n_runs, n_changes = 1 + np.minimum(n_rises, n_falls), n_rises + n_falls
    is_steep = np.maximum(n_rises, n_falls) >= _RISES_FOR_EACH_FALL * (n_runs - 1)
    has_long_runs = n_runs * _SHORTEST_SORTED_RUN <= len(columns)
    is_candidate = (n_changes > 0) & has_long_runs & (is_steep | (n_runs <= _MOST_FLAT_RUNS))
    jumps = []
    for at in np.flatnonzero(is_candidate):
        counts = np.unique(columns[:, at], return_counts=True)[1]
        # A column with a few rare values has few falls in any order.
        n_unusual = np.count_nonzero(~np.isnan(columns[:, at])) - counts.max()
        has_order = n_unusual >= _SHORTEST_SORTED_RUN / 2 * n_runs[at]
        # The values of a key come back in each run. Those of a column of groups do not.
        is_sorted = is_steep[at] or n_changes[at] + 1 >= _LEAST_RECURRENCE * len(counts)
        if has_order and is_sorted and _are_mostly_known(steps[:, at]):
            backwards = steps[:, at] < 0 if n_falls[at] <= n_rises[at] else steps[:, at] > 0
            is_jump = np.abs(steps[:, at]) > 0 if len(counts) <= few_values else backwards
            jumps.append(1 + np.flatnonzero(is_jump))
    return jumps


def _are_mostly_known(steps: Floats) -> bool:
    """Missing values that are strewn among the others hide the steps between those."""
    is_unknown = np.isnan(steps)
    return bool(np.count_nonzero(np.diff(is_unknown)) <= 2 * _MOST_FLAT_RUNS)


def _read_outputs(data: Data, rows: Rows) -> Floats:
    if data.targets.y is None:
        return np.empty((len(rows), 0))
    y = data.targets.values
    if y.dtype.names:
        outputs = [y[name][rows, 0] for name in y.dtype.names]
    else:
        outputs = [y[rows, at] for at in _evenly(y.shape[1], _MOST_TESTED_OUTPUTS)]
    return np.column_stack([_as_numbers(output) for output in outputs])


def _as_numbers(values: NDArray[Any]) -> Floats:
    if values.dtype.kind in "biuf":
        return values.astype(np.float64)
    # Labels are numbered as they first appear, so sorted ones still rise.
    codes = value_codes(values)
    return np.zeros(len(values)) if codes is None else codes.astype(np.float64)


def _read_columns(table: Table, rows: Rows, most: int) -> Floats:
    if table.n_axes != 2:
        return np.empty((len(rows), 0))
    columns = _evenly(table.n_columns, most)
    # Copy the narrower or the shorter part of X, whichever is smaller.
    if table.n_rows * len(columns) > len(rows) * table.n_columns:
        return read_numbers([table.take(rows)], columns).values
    if isinstance(table, SparseTable):
        # Reading from the whole matrix would keep a second copy of it, by column.
        table, columns = table.with_columns(columns), range(len(columns))
    return read_numbers([table], columns).values[rows]


def _evenly(count: int, most: int) -> Sequence[int]:
    return range(count) if count <= most else [at * count // most for at in range(most)]
