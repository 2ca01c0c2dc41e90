"""What a result remembers of the values of numeric columns: averages and counts, never a value."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .tables import Table

# Every run pays for this, so it reads only a sample.
_MOST_ROWS, _FEWEST_ROWS, _MOST_CELLS = 1024, 128, 256_000
# An average of fewer values, or of values that hardly differ, would tell what they are.
_FEWEST_AVERAGED, _LEAST_SPREAD = 10, 0.01


@dataclass(frozen=True, eq=False)
class ValueSummary:
    """Arrays have one entry for each column, which is NaN where it is not known."""

    n_sampled: int
    """How many rows were sampled."""
    n_zeros: NDArray[np.float64]
    """How many of them are zero."""
    top_counts: NDArray[np.float64]
    """How many have the most frequent other value."""
    n_nonzero: NDArray[np.float64]
    """How many have a finite value other than zero."""
    log_sizes: NDArray[np.float64]
    """The mean logarithm of the size of those values. A change of unit adds a constant to it."""
    log_spreads: NDArray[np.float64]
    """The standard deviation of the logarithms, which a change of unit leaves as it is."""


def summarize_values(table: Table) -> ValueSummary | None:
    """Return None for a table that has no numeric column, or too many."""
    others = set(table.non_numeric_columns)
    columns = [column for column in range(table.n_columns) if column not in others]
    if table.n_axes != 2 or not 0 < table.n_columns * _FEWEST_ROWS <= _MOST_CELLS or not columns:
        return None
    count = min(_MOST_ROWS, _MOST_CELLS // table.n_columns)
    if count < table.n_rows:
        rows = np.random.default_rng(0).choice(table.n_rows, count, replace=False, shuffle=False)
        table = table.take(np.sort(rows))
    values = np.array(table.numbers(columns).T, order="C")
    values.sort()
    known = np.full((5, table.n_columns), np.nan)
    known[:, columns] = (values == 0).sum(axis=1), _longest_runs(values), *_log_moments(values)
    return ValueSummary(table.n_rows, *known)


def _longest_runs(values: NDArray[np.float64]) -> NDArray[np.intp]:
    """Return the length of each row's longest run of one value, other than zero and NaN."""
    n_rows, length = values.shape
    is_start = values == 0
    is_start[:, 0] = True
    is_start[:, 1:] |= values[:, 1:] != values[:, :-1]
    starts = np.flatnonzero(is_start)
    lengths = np.diff(starts, append=values.size)
    return np.maximum.reduceat(lengths, np.searchsorted(starts, length * np.arange(n_rows)))


def _log_moments(values: NDArray[np.float64]) -> tuple[NDArray[np.float64], ...]:
    is_used = np.isfinite(values) & (values != 0)
    counts, logs = is_used.sum(axis=1), np.log(np.where(is_used, np.abs(values), 1.0))
    means = logs.sum(axis=1) / counts.clip(1)
    spreads = np.sqrt((np.einsum("ij,ij->i", logs, logs) / counts.clip(1) - means**2).clip(0))
    is_kept = (counts >= _FEWEST_AVERAGED) & (spreads >= _LEAST_SPREAD)
    return counts, *(np.where(is_kept, each.round(3), np.nan) for each in (means, spreads))
