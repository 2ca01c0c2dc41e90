"""Finds the clusters that no swap changes, and about which a test therefore says nothing."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .._evaluate.donors import Donors, SimilarRows
from .._inputs.tables import Table

# Two rows cannot tell the effect of a row from that of its donor.
_FEWEST_IN_BLOCK = 3
_GLANCED_ROWS = 16


def is_swapped(
    table: Table, column_sets: list[list[int]], donors: Donors, has_effect: NDArray[np.bool_]
) -> NDArray[np.bool_]:
    """Tell, for each cluster, whether it varies inside any block.

    Those that are known to have had an effect are not looked at.
    """
    if not isinstance(donors, SimilarRows):
        # Random blocks mix all values.
        return is_varying(table, column_sets, has_effect) & (table.n_rows >= _FEWEST_IN_BLOCK)
    found = has_effect.copy()
    for clusters in donors.partition(np.flatnonzero(~has_effect).tolist()):
        (plan,) = donors.select(clusters).plans()
        for at, cluster in enumerate(clusters):
            blocks = plan.block_of_rows(at)
            assert blocks is not None
            rows = np.flatnonzero(np.bincount(blocks)[blocks] >= _FEWEST_IN_BLOCK)
            # The same one row of each block stands for it.
            models = np.zeros(table.n_rows, np.intp)
            models[blocks[rows]] = rows
            found[cluster] = _differs(table, column_sets[cluster], rows, models[blocks[rows]])
    return found


def is_varying(
    table: Table, column_sets: list[list[int]], is_known: NDArray[np.bool_]
) -> NDArray[np.bool_]:
    """Tell, for each cluster, whether its values differ between any rows. Some are known to."""
    found = is_known.copy()
    if found.all():
        return found
    first_columns = [columns[0] for columns in column_sets]
    surely_varies = _glance(table)
    found |= surely_varies[first_columns]
    for cluster in np.flatnonzero(~found).tolist():
        columns = column_sets[cluster]
        if sparse.issparse(table.data):
            found[cluster] = surely_varies[columns].any()
        else:
            found[cluster] = _differs(table, columns, slice(None), slice(1))
    return found


def _glance(table: Table) -> NDArray[np.bool_]:
    """Mark, all at once, most of the columns that vary, and for a sparse matrix all of them."""
    if sparse.issparse(table.data):
        by_column = table.data.tocsc()
        return (by_column.max(axis=0) != by_column.min(axis=0)).toarray().ravel()
    if table.n_axes != 2 or table.non_numeric_columns:
        return np.zeros(table.n_columns, bool)
    try:
        values = table.take(table.all_rows[:_GLANCED_ROWS]).numbers(slice(None))
    except (TypeError, ValueError):
        return np.zeros(table.n_columns, bool)
    return ((values < values[0]) | (values > values[0])).any(axis=0)


def _differs(
    table: Table,
    columns: list[int],
    rows: NDArray[np.intp] | slice,
    others: NDArray[np.intp] | slice,
) -> bool:
    """Values that cannot be compared are taken to differ."""
    codes = map(table.codes, columns)
    return any(each is None or (each[rows] != each[others]).any() for each in codes)
