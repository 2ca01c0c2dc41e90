"""Associations between all pairs of columns, on the scale of a correlation.

Numbers and ordered categories use Spearman's correlation. Nominal columns use the correlation
ratio on ranks, or Cramér's V among themselves, both less what chance gives for their levels.
"""

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, Self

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


class Associations(ABC):
    _ranks: Any
    """One row for each column."""

    def __len__(self) -> int:
        return int(self._ranks.shape[0])

    def strips(self) -> Iterator[Strip]:
        """Yield, a few columns at a time, their associations with themselves and all later ones."""
        height = max(64, _STRIP_CELLS // len(self))
        for start in range(0, len(self), height):
            yield self._strip(start, min(start + height, len(self)))

    def scaled_ranks(self) -> Any:
        """Return each column's ranks, of length one once centred, or zero if it is nominal."""
        return self._ranks

    @abstractmethod
    def take(self, columns: NDArray[np.intp]) -> Self:
        """Return the associations among these columns, which ascend."""

    @abstractmethod
    def _strip(self, start: int, stop: int) -> Strip: ...


def associate(table: Table, context: _core.Context) -> Associations:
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


class _DenseColumns(Associations):
    def __init__(self, table: Table, context: _core.Context) -> None:
        ranks, codes = np.empty((table.n_columns, table.n_rows), np.float32), []
        for band in _bands(table):
            numbers = read_numbers([table], band)
            ranks[band.start : band.stop] = _core.centred_ranks(numbers.values, context)
            nominal = np.flatnonzero(numbers.is_nominal)
            codes += [(band[at], numbers.values[:, at].astype(np.uint32)) for at in nominal]
        self._nominal = np.array([column for column, _ in codes], dtype=np.intp)
        self._of_nominal = _core.nominal_associations(codes, ranks, context)
        absent = np.isnan(ranks)
        # In a sparse matrix, NaN takes the middle rank however the ranks are held.
        has_gaps = absent.any() and not isinstance(table, SparseTable)
        self._present = (~absent).astype(np.float32) if has_gaps else None
        ranks[absent] = 0
        self._ranks = _scaled(ranks, np.einsum("ij,ij->i", ranks, ranks)[:, np.newaxis])
        self._ranks[self._nominal] = 0

    def take(self, columns: NDArray[np.intp]) -> Self:
        part, is_kept = copy.copy(self), np.isin(self._nominal, columns)
        part._ranks = self._ranks[columns]
        part._present = None if self._present is None else self._present[columns]
        part._nominal = np.searchsorted(columns, self._nominal[is_kept])
        part._of_nominal = self._of_nominal[np.ix_(is_kept, columns)]
        return part

    def _strip(self, start: int, stop: int) -> Strip:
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


class _SparseColumns(Associations):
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

    def take(self, columns: NDArray[np.intp]) -> Self:
        part = copy.copy(self)
        part._ranks, part._means = self._ranks[columns], self._means[columns]
        return part

    def _strip(self, start: int, stop: int) -> Strip:
        products = (self._ranks[start:] @ self._ranks[start:stop].T).toarray("F").T
        return products - np.outer(self._means[start:stop], self._means[start:])
