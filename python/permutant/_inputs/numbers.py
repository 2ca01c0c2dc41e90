"""Any column as numbers, for measuring how columns depend on one another."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .tables import Table
from .tables.base import is_missing, value_codes

MOST_CELLS = 500_000_000


@dataclass(frozen=True)
class Numbers:
    values: NDArray[np.float64]
    """NaN is a missing number. The levels of a nominal column, missing too, count from zero."""
    is_nominal: NDArray[np.bool_]
    """Marks the columns with three or more levels that have no order."""


def read_numbers(tables: Sequence[Table], columns: Sequence[int]) -> Numbers:
    """Return these columns of the tables' rows, one table below the other."""
    if any(table.n_axes != 2 for table in tables):
        raise ValueError("X must have two axes to measure how its columns depend on one another.")
    n_rows = sum(table.n_rows for table in tables)
    if n_rows * len(columns) > MOST_CELLS:
        raise ValueError(
            f"{n_rows:,} rows of {len(columns):,} columns of X are more than the {MOST_CELLS:,} "
            "values among which partners can be searched. Use fewer rows or name the partners."
        )
    others = set().union(*(table.non_numeric_columns for table in tables))
    if len(tables) == 1 and not others:
        chosen = slice(columns.start, columns.stop) if isinstance(columns, range) else [*columns]
        values = np.require(tables[0].numbers(chosen), requirements=["ALIGNED"])
        return Numbers(values, np.zeros(len(columns), bool))
    values, is_nominal = np.empty((n_rows, len(columns)), order="F"), np.zeros(len(columns), bool)
    if plain := [at for at, column in enumerate(columns) if column not in others]:
        chosen = [columns[at] for at in plain]
        values[:, plain] = np.vstack([table.numbers(chosen) for table in tables])
    for at, column in enumerate(columns):
        if column in others:
            cells = np.concatenate([table.cells(column) for table in tables])
            is_category = column in tables[0].categorical_columns
            values[:, at], is_nominal[at] = _as_numbers(cells, is_category)
    return Numbers(values, is_nominal)


def _as_numbers(cells: NDArray[Any], is_category: bool) -> tuple[NDArray[np.float64], bool]:
    if cells.dtype.kind in "mM":
        return np.where(np.isnat(cells), np.nan, cells.astype(np.int64)), False
    if cells.dtype.kind in "biuf":
        return cells.astype(np.float64), False
    codes = value_codes(cells)
    if codes is None:
        codes = value_codes(np.array([repr(cell) for cell in cells]))
    assert codes is not None
    _, firsts, inverse = np.unique(codes, return_index=True, return_inverse=True)
    levels = cells[firsts]
    missing = is_missing(levels)
    if not is_category and all(isinstance(level, Real) for level in levels[~missing]):
        return np.where(missing, np.nan, levels).astype(np.float64)[inverse], False
    # Sorting by text makes the numbers the same for every container and order of rows.
    texts = ["" if absent else f" {level}" for level, absent in zip(levels, missing, strict=True)]
    position = {text: at for at, text in enumerate(sorted(set(texts)))}
    return np.array([position[text] for text in texts], np.float64)[inverse], len(position) > 2
