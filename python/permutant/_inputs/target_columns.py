"""Finds y among the columns of X, where users of formulas and of whole frames leave it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .tables import Table
from .tables.base import value_codes
from .targets import Targets

_GLANCE_ROWS = 16
_FEWEST_ROWS_FOR_EACH_LABEL = 4


def find_target_columns(table: Table, targets: Targets) -> list[int]:
    """Return the columns that hold an output of y, or its labels under the name that y has."""
    if targets.y is None or table.n_axes != 2:
        return []
    y = targets.values
    outputs = [y[name][:, 0] for name in y.dtype.names] if y.dtype.names else list(y.T)
    outputs = [output for output in outputs if (output != output[0]).any()]
    found = {column for output in outputs for column in _equal_columns(table, output)}
    name = getattr(targets.y, "name", None)
    if outputs and name is not None and name in (table.labels or ()):
        column = list(table.labels or ()).index(name)
        found |= {column} if _is_recoding(table.cells(column), outputs[0]) else set()
    return sorted(found)


def _equal_columns(table: Table, output: NDArray[Any]) -> list[int]:
    # Most columns differ on a few rows already. These include two values of y, also if it is rare.
    rows = np.append(np.arange(min(_GLANCE_ROWS, table.n_rows)), np.argmax(output != output[0]))
    few, others = table.take(rows), set(table.non_numeric_columns)
    candidates = [column for column in others if _are_equal(few.cells(column), output[rows])]
    plain = [column for column in range(table.n_columns) if column not in others]
    if plain and output.dtype.kind in "biuf":
        numbers = few.numbers(plain if others else slice(0, table.n_columns))
        is_equal = (numbers == output[rows, np.newaxis]).all(axis=0)
        candidates += [plain[at] for at in np.flatnonzero(is_equal)]
    return [column for column in candidates if _are_equal(table.cells(column), output)]


def _are_equal(cells: NDArray[Any], output: NDArray[Any]) -> bool:
    try:
        return cells.tolist() == output.tolist()
    except (TypeError, ValueError):
        # A missing value of pandas, or an array in a cell, is neither equal nor unequal.
        return False


def _is_recoding(cells: NDArray[Any], output: NDArray[Any]) -> bool:
    """Tell if each value of one stands for one value of the other, as after encoding labels."""
    codes = [value_codes(np.ascontiguousarray(each)) for each in (cells, output)]
    if codes[0] is None or codes[1] is None:
        return False
    n_pairs = np.unique(np.stack([codes[0], codes[1]]), axis=1).shape[1]
    # Any two columns of distinct values match one to one, such as today's and tomorrow's sales.
    are_labels = n_pairs * _FEWEST_ROWS_FOR_EACH_LABEL <= len(cells)
    return are_labels and n_pairs == len(np.unique(codes[0])) == len(np.unique(codes[1]))
