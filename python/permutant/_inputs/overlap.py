"""Rows that occur in two tables."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .numbers import read_numbers
from .tables import SparseTable, Table

_READ_CELLS = 2_000_000


def count_shared_rows(table: Table, other: Table) -> int:
    """Return how many rows of `table` equal a row of `other` in every column."""
    hashes = np.zeros(table.n_rows + other.n_rows, np.uint64)
    if isinstance(table, SparseTable) and isinstance(other, SparseTable):
        entries = sparse.vstack([table.data, other.data], format="csr").tocoo()
        np.add.at(hashes, entries.row, _hash(entries.data, entries.col))
    else:
        width = max(1, _READ_CELLS // len(hashes))
        for start in range(0, table.n_columns, width):
            band = range(start, min(start + width, table.n_columns))
            hashes += _hash(read_numbers([table, other], band).values, np.array(band)).sum(axis=1)
    return int(np.isin(hashes[: table.n_rows], hashes[table.n_rows :]).sum())


def _hash(values: NDArray[Any], columns: NDArray[Any]) -> NDArray[np.uint64]:
    """Mix each value's bits with its column. Zero stays zero, whether it is stored or not."""
    bits: NDArray[Any] = np.where(np.isnan(values), np.nan, values.astype(np.float64) + 0.0).view(
        np.uint64
    )
    odd = 2 * columns.astype(np.uint64) + 1
    for factor in (np.uint64(0x9E3779B97F4A7C15), odd, np.uint64(0xBF58476D1CE4E5B9)):
        bits = (bits ^ bits >> 31) * factor
    return bits ^ bits >> 29
