"""NumPy arrays, with the features on the last axis."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ... import _core
from .base import Batch, ColumnProfile, T, Table, is_missing, value_codes

# Copying rows this wide for every call would cost as much as a fast model's prediction.
_IN_PLACE_ROW_BYTES = 512
_REFUSED_WRITE = re.compile(r"read-?only|writ(e?able|ing)", re.IGNORECASE)


class ArrayTable(Table):
    def __init__(self, data: NDArray[Any]) -> None:
        super().__init__(data)
        self._buffer = _Buffer.of(data)

    @property
    def row_bytes(self) -> int:
        return self.data[0].nbytes

    @property
    def swaps_in_place(self) -> bool:
        return self._buffer is not None and self._buffer.in_place

    def build(self, batch: Batch) -> NDArray[Any]:
        built = self.data[batch.rows]
        for columns, sources in batch.sources():
            for column in columns:
                built[..., column] = self.data[sources, ..., column]
        return built

    def call(self, function: Callable[[Any], T], batch: Batch) -> T:
        return self._buffer.call(function, batch) if self._buffer else super().call(function, batch)

    def _select(self, columns: NDArray[np.intp]) -> NDArray[Any]:
        return self.data.take(columns, axis=-1)

    def codes(self, column: int) -> NDArray[np.uint64] | None:
        return value_codes(self.data[:, column]) if self.data.ndim == 2 else None

    def slabs(self, recoded: Mapping[int, NDArray[np.float64]] | None = None) -> Iterator[Any]:
        if self.data.dtype in (np.float32, np.float64) and self.data.flags.aligned and not recoded:
            return iter([self.data])
        if self.data.dtype in (np.bool_, np.int8, np.uint8) and not recoded:
            numbers = np.arange(256, dtype=np.uint8).view(self.data.dtype).astype(np.float64)
            return iter([(self.data.view(np.uint8), numbers.tolist())])
        return super().slabs(recoded)

    def profile(self) -> ColumnProfile:
        data, kind = self.data, self.data.dtype.kind
        shares = np.zeros(self.n_columns)
        if kind in "OmM" or (kind == "f" and np.isnan(data.min())):
            shares = is_missing(data).mean(axis=tuple(range(data.ndim - 1)))
        levels: list[int | None] = [None] * self.n_columns
        if kind in "OSUT":
            levels = [_count_levels(data[..., column]) for column in range(self.n_columns)]
        types = (str(data.dtype),) * self.n_columns
        return ColumnProfile(tuple(self.names), types, tuple(shares.tolist()), tuple(levels))

    def numbers(self, columns: slice | list[int]) -> NDArray[np.float64]:
        return self.data[:, columns].astype(np.float64)


def _count_levels(values: NDArray[Any]) -> int | None:
    present = values[~is_missing(values)].tolist()
    return len(set(present)) if all(isinstance(value, str | bytes) for value in present) else None


class _Buffer:
    """Memory in which Rust swaps the columns of plain values, reused from call to call.

    Narrow rows are rewritten for every call. Wide rows stay in place, and the model gets them
    read-only until it shows that it needs to write.
    """

    def __init__(self, data: NDArray[Any], source: NDArray[Any]) -> None:
        self._data, self._source = data, source
        self._stack = _core.Stack()
        self._memory = np.empty(0, source.dtype)
        self.in_place = data[0].nbytes >= _IN_PLACE_ROW_BYTES
        self._checked = False

    @classmethod
    def of(cls, data: NDArray[Any]) -> "_Buffer | None":
        plain = data.dtype.kind in "biufmM" and data.itemsize <= 8 and data.flags.aligned
        if not plain or data.ndim > 3 or data.size == 0:
            return None
        bits = data.view(f"u{data.itemsize}")
        return cls(data, bits if data.ndim == 3 else bits[:, np.newaxis])

    def call(self, function: Callable[[Any], T], batch: Batch) -> T:
        if self.in_place:
            try:
                result = function(self._fill(batch))
            except (ValueError, TypeError, RuntimeError, BufferError) as error:
                if not _REFUSED_WRITE.search(str(error)):
                    raise
                self.in_place = False
            else:
                if not self._checked:
                    self.in_place, self._checked = self._is_intact(batch), True
                return result
        return function(self._fill(batch))

    def _fill(self, batch: Batch) -> NDArray[Any]:
        size = len(batch.rows) * self._source[0].size
        if size > len(self._memory):
            self._stack, self._memory = _core.Stack(), np.empty(size, self._source.dtype)
        self._stack.fill(self._source, self._memory, batch, self.in_place)
        # Unlike an array's flag, a read-only view of memory cannot be switched back.
        memory = self._memory.data.toreadonly() if self.in_place else self._memory.data
        return np.frombuffer(memory, self._data.dtype, size).reshape(-1, *self._data.shape[1:])

    def _is_intact(self, batch: Batch) -> bool:
        """Look for writes by native code that ignores the read-only flag."""
        held = self._memory.reshape(-1, *self._source.shape[1:])
        some = slice(0, len(batch.rows), max(1, len(batch.rows) // 64))
        same = held[some] == self._source[batch.rows[some]]
        same[..., [column for columns in batch.groups for column in columns]] = True
        return bool(same.all())
