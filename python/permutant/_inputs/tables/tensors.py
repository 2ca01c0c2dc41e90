"""PyTorch's tensors on any device, and arrays whose features lie along a chosen axis."""

import math
import sys
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._compat import cached_property
from ..host import is_tensor, on_host
from .arrays import ArrayTable, WritableArrayTable, one_step_each
from .base import Batch, ColumnProfile, T, Table


@dataclass(frozen=True, eq=False)
class Along:
    """An array or a tensor, with the axis on which its features lie, and their names."""

    values: Any
    axis: int = -1
    names: Sequence[str] | None = None


class TensorTable(Table):
    """Batches are built where the values lie. With a single axis, they are one column."""

    def __init__(self, data: Any, axis: int = -1, names: Sequence[str] | None = None) -> None:
        super().__init__(data.detach() if is_tensor(data) else data, names)
        self._axis = axis % data.ndim
        self._by_column = self._with_columns_last(self.data)
        self.n_columns, self.n_axes = self._by_column.shape[-1], self._by_column.ndim
        self.dtype = self._array.dtype if self._array else None

    def __reduce__(self) -> tuple[Any, tuple[Any, ...]]:
        return TensorTable, (self.data, self._axis, self.labels)

    @property
    def _library(self) -> Any:
        return sys.modules["torch"] if is_tensor(self.data) else np

    def _with_columns_last(self, values: Any) -> Any:
        """Return a view."""
        if values.ndim == 1:
            return values[:, None]
        return self._library.moveaxis(values, self._axis, -1)

    @cached_property
    def _array(self) -> ArrayTable | None:
        """The same memory as an array, if NumPy can read it."""
        values = self._by_column
        if not is_tensor(values):
            return WritableArrayTable(values)
        is_readable = values.device.type == "cpu" and values.dtype != self._library.bfloat16
        return WritableArrayTable(values.numpy()) if is_readable else None

    def _beside_data(self, indices: Any) -> Any:
        """Send indices to the device of the values."""
        indices = np.array(indices, np.int64)
        if not is_tensor(self.data):
            return indices
        return self._library.from_numpy(indices).to(self.data.device)

    @property
    def row_bytes(self) -> int:
        return self.data.nbytes // self.n_rows

    @property
    def non_numeric_columns(self) -> Collection[int]:
        return self._array.non_numeric_columns if self._array else ()

    def build(self, batch: Batch) -> Any:
        built = self.data[self._beside_data(batch.rows)]
        by_column = self._with_columns_last(built)
        for columns, sources in batch.sources():
            lenders = self._beside_data(sources)
            if len(columns) == 1:
                by_column[..., columns[0]] = self._by_column[..., columns[0]][lenders]
            else:
                chosen = self._beside_data(columns)
                by_column[..., chosen] = self._by_column[lenders][..., chosen]
        # Modules may call `view`, which needs the rows one after another.
        return built.contiguous() if is_tensor(built) else np.ascontiguousarray(built)

    def call(self, function: Callable[[Any], T], batch: Batch) -> T:
        if self._array is None or self._axis != self.data.ndim - 1:
            return super().call(function, batch)

        def call_on_own_kind(values: NDArray[Any]) -> T:
            values = np.ascontiguousarray(values.reshape(-1, *self.data.shape[1:]))
            return function(self._library.from_numpy(values) if is_tensor(self.data) else values)

        return self._array.call(call_on_own_kind, batch)

    def with_columns(self, columns: Sequence[int] | NDArray[np.intp]) -> Table:
        names = None if self.labels is None else [self.names[at] for at in columns]
        return TensorTable(self._select(np.asarray(columns, np.intp)), self._axis or -1, names)

    def _select(self, columns: NDArray[np.intp]) -> Any:
        if self.data.ndim == 1 and len(columns):
            return self.data
        chosen = self._by_column[..., self._beside_data(columns)]
        return self._library.moveaxis(chosen, -1, self._axis or -1)

    def _wrap(self, data: Any) -> Table:
        return TensorTable(data, self._axis, None if self.labels is None else self.names)

    def at_one_step(self) -> Table:
        if self.n_axes == 2:
            return self
        picks = map(self._beside_data, one_step_each(self._by_column.shape))
        return TensorTable(self._by_column[tuple(picks)], names=self.names)

    def cells(self, column: int) -> NDArray[Any]:
        return self._array.cells(column) if self._array else self.numbers([column])[:, 0]

    def codes(self, column: int) -> NDArray[np.uint64] | None:
        # Fetching each column from a device would cost more than the rows that it may spare.
        return self._array.codes(column) if self._array else None

    def profile(self) -> ColumnProfile:
        if self._array:
            return replace(self._array.profile(), names=tuple(self.names))
        values, count = self._by_column, self.n_columns
        n_missing = on_host(values.isnan().sum(dim=tuple(range(values.ndim - 1))))
        shares = (n_missing / math.prod(values.shape[:-1])).tolist()
        kind = str(values.dtype).removeprefix("torch.")
        return ColumnProfile.of(self.names, [kind] * count, shares, [None] * count)

    def numbers(self, columns: slice | list[int]) -> NDArray[np.float64]:
        chosen = columns if isinstance(columns, slice) else self._beside_data(columns)
        return on_host(self._by_column[:, chosen]).astype(np.float64)
