"""Rows that occur in two tables."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .numbers import read_numbers
from .tables import SparseTable, Table

_READ_CELLS = 2_000_000
# From here on a float64 cannot tell neighbouring integers apart. Their last twelve bits can.
_INEXACT, _LAST_BITS = 2.0**53, 0xFFF

Hashes = NDArray[np.uint64]


@dataclass(frozen=True)
class Overlap:
    n_shared: int
    """How many rows of the first table equal a row of the second in every column."""
    repeated_share: float
    """The share of the second table's rows that equal another of its own rows."""
    copies: NDArray[np.intp]
    """How often each distinct row occurs in both tables together."""


def find_overlap(table: Table, other: Table) -> Overlap:
    _, codes, copies = np.unique(_hash_rows(table, other), return_inverse=True, return_counts=True)
    in_other = np.bincount(codes[table.n_rows :], minlength=len(copies))
    n_shared = np.count_nonzero(in_other[codes[: table.n_rows]])
    return Overlap(int(n_shared), float(in_other[in_other > 1].sum() / other.n_rows), copies)


def _hash_rows(table: Table, other: Table) -> Hashes:
    hashes = np.zeros(table.n_rows + other.n_rows, np.uint64)
    if isinstance(table, SparseTable) and isinstance(other, SparseTable):
        entries = sparse.vstack([table.data, other.data], format="csr").tocoo()
        np.add.at(hashes, entries.row, _hash(entries.data, entries.col))
        large = np.abs(entries.data.astype(np.float64)) >= _INEXACT
        last_bits = _hash(_last_bits(entries.data[large]), entries.col[large])
        np.add.at(hashes, entries.row[large], last_bits)
        return hashes
    width = max(1, _READ_CELLS // len(hashes))
    for start in range(0, table.n_columns, width):
        band = range(start, min(start + width, table.n_columns))
        values, columns = read_numbers([table, other], band).values, np.array(band)
        hashes += _hash(values, columns).sum(axis=1)
        for column in columns[(np.abs(values) >= _INEXACT).any(axis=0)].tolist():
            parts = [_last_bits(_exact_cells(each, column)) for each in (table, other)]
            hashes += _hash(np.concatenate(parts), np.array([column]))
    return hashes


def _exact_cells(table: Table, column: int) -> NDArray[Any]:
    return table.data[:, column] if isinstance(table.data, np.ndarray) else table.cells(column)


def _last_bits(cells: NDArray[Any]) -> NDArray[np.int64]:
    """Return the last bits of each whole number or date, and zero for any other value."""
    if cells.dtype.kind in "iumM":
        return cells.astype(np.int64) & _LAST_BITS
    return np.fromiter(map(_last_bits_of_cell, cells.tolist()), np.int64, len(cells))


def _last_bits_of_cell(cell: Any) -> int:
    try:
        return int(cell) & _LAST_BITS
    except (TypeError, ValueError, OverflowError):
        return 0


def _hash(values: NDArray[Any], columns: NDArray[Any]) -> Hashes:
    """Mix each value's bits with its column. Zero stays zero, whether it is stored or not."""
    bits: NDArray[Any] = np.where(np.isnan(values), np.nan, values.astype(np.float64) + 0.0).view(
        np.uint64
    )
    odd = 2 * columns.astype(np.uint64) + 1
    for factor in (np.uint64(0x9E3779B97F4A7C15), odd, np.uint64(0xBF58476D1CE4E5B9)):
        bits = (bits ^ bits >> 31) * factor
    return bits ^ bits >> 29
