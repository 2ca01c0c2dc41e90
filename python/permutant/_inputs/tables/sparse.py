"""SciPy's sparse matrices and arrays. None is ever made dense."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ... import _core
from ..._compat import cached_property
from .base import Batch, ColumnProfile, SparseChunk, Table, value_codes


class SparseTable(Table):
    @property
    def row_bytes(self) -> int:
        return 32 * (1 + self.data.nnz // self.n_rows)

    @cached_property
    def _by_row(self) -> Any:
        return _canonical(self.data.tocsr())

    @cached_property
    def _by_column(self) -> Any:
        return _canonical(self.data.tocsc())

    @cached_property
    def _row_index(self) -> tuple[NDArray[np.int64], NDArray[np.uint32]]:
        return _index_of(self._by_row)

    def build(self, batch: Batch) -> Any:
        source = self._by_row
        entries, starts = _core.swap_entries(*self._row_index, self.n_columns, batch)
        if starts[-1] <= np.iinfo(source.indptr.dtype).max:
            starts = starts.astype(source.indptr.dtype)
        parts = (source.data.take(entries), source.indices.take(entries), starts)
        return type(source)(parts, shape=(len(batch.rows), self.n_columns)).asformat(
            self.data.format
        )

    def _select(self, columns: NDArray[np.intp]) -> Any:
        return self._by_row[:, columns].asformat(self.data.format)

    def codes(self, column: int) -> NDArray[np.uint64] | None:
        source = self._by_column
        stored = slice(*source.indptr[column : column + 2])
        if (values := value_codes(source.data[stored])) is None:
            return None
        # A stored zero differs from an absent one, which XGBoost takes for missing.
        codes = np.zeros(self.n_rows, dtype=np.uint64)
        codes[source.indices[stored]] = 1 + np.unique(values, return_inverse=True)[1]
        return codes

    def chunks(self, recoded: Mapping[int, NDArray[np.float64]] | None = None) -> Iterator[Any]:
        if recoded:
            raise TypeError("a sparse matrix has no categorical columns")
        source = _canonical(self.data.tocsc())
        yield SparseChunk(*_index_of(source), np.ascontiguousarray(source.data, dtype=np.float64))

    def profile(self) -> ColumnProfile:
        shares = np.zeros(self.n_columns)
        source = self._by_column if self.data.format == "csc" else self._by_row
        if (source.data != source.data).any():
            entries = source.tocoo()
            missing = entries.col[entries.data != entries.data]
            shares = np.bincount(missing, minlength=self.n_columns) / self.n_rows
        types, levels = (str(self.data.dtype),) * self.n_columns, (None,) * self.n_columns
        return ColumnProfile(tuple(self.names), types, tuple(shares.tolist()), levels)

    def numbers(self, columns: slice | list[int]) -> NDArray[np.float64]:
        chosen = self.data if self.is_every_column(columns) else self._by_column[:, columns]
        return chosen.toarray().astype(np.float64, copy=False)


def _canonical(matrix: Any) -> Any:
    """Return the matrix with sorted, distinct indices. It may be the user's own, so copy first."""
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return matrix


def _index_of(matrix: Any) -> tuple[NDArray[np.int64], NDArray[np.uint32]]:
    indices = np.ascontiguousarray(matrix.indices)
    indices = indices.view(np.uint32) if indices.dtype == np.int32 else indices.astype(np.uint32)
    return matrix.indptr.astype(np.int64), indices
