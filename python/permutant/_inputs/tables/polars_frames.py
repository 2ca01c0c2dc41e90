"""Polars frames, whose columns are immutable and can be shared among batches."""

import sys
from collections.abc import Callable, Iterator
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from ..._compat import cached_property
from .base import Batch, T
from .frames import FrameTable

# With more columns, a piece of a pass would be too short to repay the cost of each column.
_WIDE_COLUMNS = 512


class PolarsTable(FrameTable):
    def __init__(self, data: Any) -> None:
        super().__init__(data)
        self._polars = sys.modules["polars"]
        self._own_copy: Any = None
        """What whole passes share, since native code could write even to an immutable column."""

    def _labels(self) -> list[str]:
        return self.data.columns

    @cached_property
    def non_numeric_columns(self) -> list[int]:
        return [at for at, dtype in enumerate(self.data.dtypes) if not dtype.is_numeric()]

    @cached_property
    def dtypes(self) -> list[Any]:
        own = self.data.dtypes
        one_of_each = {dtype: column for column, dtype in enumerate(own)}
        known = {dtype: self._series(column).dtype for dtype, column in one_of_each.items()}
        return [known[dtype] for dtype in own]

    @property
    def swaps_in_place(self) -> bool:
        return self.n_columns > _WIDE_COLUMNS

    def build(self, batch: Batch) -> Any:
        return self._swap(self._gather(batch.rows), batch)

    def call(self, function: Callable[[Any], T], batch: Batch) -> T:
        if self.is_whole(batch.rows):
            if self._own_copy is None:
                self._own_copy = self._gather(self.all_rows)
            return function(self._swap(self._own_copy.clone(), batch))
        # A run has room for only one copy of X.
        self._own_copy = None
        return super().call(function, batch)

    def _swap(self, built: Any, batch: Batch) -> Any:
        for columns, sources in batch.sources():
            rows = self._polars.Series(sources)
            for column in columns:
                built.replace_column(column, self.data.to_series(column)[rows])
        return built

    def _gather(self, rows: NDArray[np.uint32]) -> Any:
        return self.data[self._polars.Series(rows)]

    def _series(self, column: int) -> Any:
        return nw.from_native(self.data.to_series(column), series_only=True)

    def _each_column(self) -> Iterator[Any]:
        return self.data.iter_columns()

    def _select(self, columns: NDArray[np.intp]) -> Any:
        return self._polars.DataFrame(list(map(self.data.to_series, columns.tolist())))

    def numbers(self, columns: slice | list[int]) -> NDArray[np.float64]:
        chosen = self.data
        if not self.is_every_column(columns):
            chosen = self._select(np.arange(self.n_columns)[columns])
        return chosen.to_numpy().astype(np.float64, copy=False)
