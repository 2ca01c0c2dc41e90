"""How columns vary, which tells why one may matter on training rows and not on others."""

import numpy as np
from numpy.typing import NDArray

from .numbers import read_numbers
from .tables import Table

_MOST_ROWS = 5000
_NEARLY_ALL = 0.95


def variation_ratios(table: Table, other: Table, columns: list[int]) -> NDArray[np.float64]:
    """Return each column's variation in `table` over that in `other`, or NaN if that has none.

    It is the smaller of two ratios: of the chances that two rows differ, and of the variances of
    numbers. Variances count only if the ranges overlap, which those of a row number may not.
    """
    tables = [_some_rows(table), _some_rows(other)]
    numbers, ratios = read_numbers(tables, columns), np.full(len(columns), np.nan)
    for at, values in enumerate(numbers.values.T):
        own, others = np.split(values, [tables[0].n_rows])
        if not (reference := _chance_to_differ(others)):
            continue
        ratios[at] = _chance_to_differ(own) / reference
        own, others = own[np.isfinite(own)], others[np.isfinite(others)]
        if numbers.is_nominal[at] or not (len(own) and len(others) and others.var()):
            continue
        if own.min() <= others.max() and others.min() <= own.max():
            ratios[at] = min(ratios[at], own.var() / others.var())
    return ratios


def are_like_identifiers(table: Table, columns: list[int]) -> NDArray[np.bool_]:
    """Mark the columns of whole numbers, text or dates in which nearly no value repeats."""
    values = read_numbers([_some_rows(table)], columns).values
    ordered = np.sort(values, axis=0)
    is_distinct = (ordered[1:] > ordered[:-1]).mean(axis=0) >= _NEARLY_ALL
    return is_distinct & (np.isnan(values) | (values == np.round(values))).all(axis=0)


def _some_rows(table: Table) -> Table:
    step = -(-table.n_rows // _MOST_ROWS)
    return table.take(table.all_rows[::step])


def _chance_to_differ(values: NDArray[np.float64]) -> float:
    shares = np.unique(values, return_counts=True)[1] / len(values)
    return float(1 - shares @ shares)
