"""Associations between all pairs of columns, on the scale of a correlation.

Numbers and ordered categories use Spearman's correlation. Nominal columns use the correlation
ratio on ranks, or Cramér's V among themselves, both less what chance gives for their levels.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .. import _core
from .._inputs.numbers import read_numbers
from .._inputs.tables import SparseTable, Table

Strip = NDArray[np.float32]

_STRIP_CELLS = 8_000_000
_READ_CELLS = 2_000_000
_FEWEST_SHARED_ROWS = 10
# Products of a sparse matrix's ranks are faster dense, if it is small or not very sparse.
_FEW_CELLS, _MOST_DENSE_CELLS, _SPARSE_SHARE = 50_000, 12_000_000, 0.03


def association_strips(table: Table, context: _core.Context) -> Iterator[Strip]:
    """Yield, for a few columns at a time, their associations with themselves and all later ones."""
    columns = _columns_of(table, context)
    height = max(64, _STRIP_CELLS // table.n_columns)
    for start in range(0, table.n_columns, height):
        yield columns.strip(start, min(start + height, table.n_columns))


def scaled_ranks(table: Table, context: _core.Context) -> Any:
    """Return one row of ranks for each column, of length one once centred, or zero if nominal."""
    return _columns_of(table, context).ordered_ranks()


def _columns_of(table: Table, context: _core.Context) -> "_DenseColumns | _SparseColumns":
    n_cells = table.n_rows * table.n_columns
    stays_sparse = isinstance(table, SparseTable) and (
        n_cells > min(_MOST_DENSE_CELLS, _FEW_CELLS + table.data.nnz / _SPARSE_SHARE)
    )
    return (_SparseColumns if stays_sparse else _DenseColumns)(table, context)


def _bands(table: Table) -> Iterator[range]:
    width = max(8, _READ_CELLS // table.n_rows)
    return (range(at, min(at + width, table.n_columns)) for at in range(0, table.n_columns, width))


def _scaled(values: Any, squares: Any) -> Any:
    return values / np.sqrt(np.where(squares > 0, squares, np.inf), dtype=np.float32)


class _DenseColumns:
    def __init__(self, table: Table, context: _core.Context) -> None:
        ranks, codes = np.empty((table.n_columns, table.n_rows), np.float32), []
        for band in _bands(table):
            numbers = read_numbers([table], band)
            ranks[band.start : band.stop] = _core.centred_ranks(numbers.values, context)
            nominal = np.flatnonzero(numbers.is_nominal)
            codes += [(band[at], numbers.values[:, at].astype(np.uint32)) for at in nominal]
        self._nominal = [column for column, _ in codes]
        self._of_nominal = _core.nominal_associations(codes, ranks, context)
        absent = np.isnan(ranks)
        # In a sparse matrix, NaN takes the middle rank however the ranks are held.
        has_gaps = absent.any() and not isinstance(table, SparseTable)
        self._present = (~absent).astype(np.float32) if has_gaps else None
        ranks[absent] = 0
        self._ranks = _scaled(ranks, np.einsum("ij,ij->i", ranks, ranks)[:, np.newaxis])

    def ordered_ranks(self) -> Any:
        self._ranks[self._nominal] = 0
        return self._ranks

    def strip(self, start: int, stop: int) -> Strip:
        own, later = self._ranks[start:stop], self._ranks[start:]
        strip = own @ later.T
        if self._present is not None:
            # Each pair counts only the rows that both have.
            has_own, has_later = self._present[start:stop], self._present[start:]
            strip = _scaled(strip, (own**2 @ has_later.T) * (has_own @ (later**2).T))
            strip[has_own @ has_later.T < min(_FEWEST_SHARED_ROWS, own.shape[1] // 2)] = 0
        for column, associations in zip(self._nominal, self._of_nominal, strict=True):
            if column >= start:
                strip[:, column - start] = associations[start:stop]
            if start <= column < stop:
                strip[column - start] = associations[start:]
        return strip


class _SparseColumns:
    """Ranks counted from the rank of zero stay sparse."""

    def __init__(self, table: Table, context: _core.Context) -> None:
        parts = []
        for band in _bands(table):
            values = read_numbers([table], band).values
            ranks = np.nan_to_num(_core.centred_ranks(values, context))
            is_zero = (values == 0).T
            of_zero = ranks[np.arange(len(band)), is_zero.argmax(axis=1)] * is_zero.any(axis=1)
            ranks = _scaled(ranks - of_zero[:, np.newaxis], (ranks**2).sum(axis=1, keepdims=True))
            parts.append(sparse.csr_array(ranks))
        self._ranks = sparse.vstack(parts, format="csr")
        self._means = self._ranks.sum(axis=1) / np.float32(np.sqrt(table.n_rows))

    def ordered_ranks(self) -> Any:
        return self._ranks

    def strip(self, start: int, stop: int) -> Strip:
        products = (self._ranks[start:] @ self._ranks[start:stop].T).toarray().T
        return products - np.outer(self._means[start:stop], self._means[start:])
