"""One column of documents, which a text vectorizer takes without a second axis."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._compat import cached_property
from .arrays import ArrayTable
from .base import Batch, ColumnProfile, Table, is_missing


class TextTable(Table):
    """A series, list or array of strings. It is a single feature."""

    def __init__(self, data: Any) -> None:
        name = getattr(data, "name", None)
        super().__init__(data, None if name in (None, "") else [name])
        self.n_columns, self.n_axes = 1, 2

    @classmethod
    def of(cls, X: Any, values: NDArray[Any]) -> "TextTable | None":
        """Wrap X, whose `values` have one axis, if it holds text."""
        present = values[~is_missing(values)].tolist() if values.dtype.kind in "OSUT" else []
        if not present or not all(isinstance(value, str | bytes) for value in present):
            return None
        is_series = hasattr(X, "iloc") or hasattr(X, "gather")
        return cls(X if is_series else values)

    @cached_property
    def _as_column(self) -> ArrayTable:
        return ArrayTable(np.asarray(self.data).reshape(-1, 1))

    @property
    def non_numeric_columns(self) -> list[int]:
        return [0]

    def cells(self, column: int) -> NDArray[Any]:
        return self._as_column.cells(column)

    def build(self, batch: Batch) -> Any:
        sources = next((rows for _, rows in batch.sources()), batch.rows)
        if hasattr(self.data, "iloc"):
            return self.data.iloc[sources].set_axis(self.data.index[batch.rows]).copy()
        return self.data[sources]

    def _select(self, columns: NDArray[np.intp]) -> Any:
        return self.data if len(columns) else np.empty((self.n_rows, 0))

    def _wrap(self, data: Any) -> Table:
        return TextTable(data) if len(data.shape) == 1 else ArrayTable(data)

    def codes(self, column: int) -> NDArray[np.uint64] | None:
        return self._as_column.codes(column)

    def profile(self) -> ColumnProfile:
        own = self._as_column.profile()
        return replace(own, names=tuple(self.names), types=("str",))

    def numbers(self, columns: slice | list[int]) -> NDArray[np.float64]:
        raise TypeError("it is text")
