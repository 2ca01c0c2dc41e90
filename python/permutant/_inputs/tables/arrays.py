"""NumPy arrays, with the features on the last axis."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ... import _core
from ..._compat import cached_property
from .base import Batch, ByteChunk, ColumnProfile, Rows, T, Table, is_missing, value_codes
from .levels import Levels

# Copying rows this wide for every call would cost as much as a fast model's prediction.
_IN_PLACE_ROW_BYTES = 512
# A whole pass of this size no longer fits the cache, however narrow its rows.
_IN_PLACE_PASS_BYTES = 16 << 20
_DRAWN_CHUNK_BYTES = _core.Budget.DRAWN_CHUNK
_REFUSED_WRITE = re.compile(r"read-?only|writ(e?able|ing)", re.IGNORECASE)


class ArrayTable(Table):
    @cached_property
    def _buffer(self) -> "_Buffer | None":
        return _Buffer.of(self.data)

    @property
    def row_bytes(self) -> int:
        return self.data[0].nbytes

    @property
    def swaps_in_place(self) -> bool:
        return self._buffer is not None and self._buffer.keeps_wide_rows

    def build(self, batch: Batch) -> NDArray[Any]:
        built = self.data[batch.rows]
        for columns, sources in batch.sources():
            for column in columns:
                built[..., column] = self.data[sources, ..., column]
        return built

    def call(self, function: Callable[[Any], T], batch: Batch) -> T:
        return self._buffer.call(function, batch) if self._buffer else super().call(function, batch)

    def draw(self, rows: NDArray[np.integer[Any]]) -> Table:
        is_large = len(rows) * self.row_bytes > _DRAWN_CHUNK_BYTES
        # A small share is cheaper to copy than to pick out for each chunk.
        is_most = 2 * len(rows) > self.n_rows
        if not (is_large and is_most) or self.n_axes != 2 or self.non_numeric_columns:
            return self.take(rows)
        return _DrawnRows(self, rows.astype(np.uint32))

    def _select(self, columns: NDArray[np.intp]) -> NDArray[Any]:
        return self.data.take(columns, axis=-1)

    def at_one_step(self) -> Table:
        return self if self.n_axes == 2 else ArrayTable(self.data[one_step_each(self.data.shape)])

    def codes(self, column: int) -> NDArray[np.uint64] | None:
        return value_codes(self.data[:, column]) if self.data.ndim == 2 else None

    def chunks(self, recoded: Mapping[int, NDArray[np.float64]] | None = None) -> Iterator[Any]:
        if self.data.dtype in (np.float32, np.float64) and self.data.flags.aligned and not recoded:
            return iter([self.data])
        if self.data.dtype in (np.bool_, np.int8, np.uint8) and not recoded:
            numbers = np.arange(256, dtype=np.uint8).view(self.data.dtype).astype(np.float64)
            return iter([ByteChunk(self.data.view(np.uint8), numbers.tolist())])
        return super().chunks(recoded)

    def profile(self) -> ColumnProfile:
        data, kind = self.data, self.data.dtype.kind
        shares = np.zeros(self.n_columns)
        if kind in "OmM" or (kind == "f" and np.isnan(data.min())):
            shares = is_missing(data).mean(axis=tuple(range(data.ndim - 1)))
        levels: list[Levels | None] = [None] * self.n_columns
        if kind in "OSUT":
            levels = [_count_levels(data[..., column]) for column in range(self.n_columns)]
        types = (str(data.dtype),) * self.n_columns
        return ColumnProfile.of(self.names, types, shares.tolist(), levels)

    def numbers(self, columns: slice | list[int]) -> NDArray[np.float64]:
        return self.data[:, columns].astype(np.float64)


class WritableArrayTable(ArrayTable):
    """For PyTorch, which has no read-only tensors. Each batch is written afresh."""

    @cached_property
    def _buffer(self) -> "_Buffer | None":
        return _Buffer.of(self.data, model_writes=True)


class _DrawnRows(ArrayTable):
    """Most rows of a large array. A native engine reads them in chunks, and so needs no copy."""

    def __init__(self, whole: ArrayTable, rows: Rows) -> None:
        self._whole, self._rows = whole, rows
        self.labels, self.dtype, self.n_axes = None, whole.dtype, whole.n_axes
        self.n_rows, self.n_columns = len(rows), whole.n_columns

    def __reduce__(self) -> tuple[Any, tuple[Any]]:
        return ArrayTable, (self.data,)

    @cached_property
    def data(self) -> NDArray[Any]:
        return self._whole.data[self._rows]

    @property
    def row_bytes(self) -> int:
        return self._whole.row_bytes

    @property
    def non_numeric_columns(self) -> Collection[int]:
        return self._whole.non_numeric_columns

    def numbers(self, columns: slice | list[int]) -> NDArray[np.float64]:
        chosen = np.arange(self.n_columns)[columns]
        return self._whole.data[np.ix_(self._rows, chosen)].astype(np.float64, copy=False)

    def _wrap(self, data: Any) -> Table:
        return ArrayTable(data)

    def build(self, batch: Batch) -> NDArray[Any]:
        rows, donors = self._rows[batch.rows], self._rows[batch.donors]
        return self._whole.build(batch._replace(rows=rows, donors=donors))

    def call(self, function: Callable[[Any], T], batch: Batch) -> T:
        if len(batch.rows) < self.n_rows and "data" not in vars(self):
            return function(self.build(batch))
        return super().call(function, batch)

    def chunks(self, recoded: Mapping[int, NDArray[np.float64]] | None = None) -> Iterator[Any]:
        if recoded:
            yield from super().chunks(recoded)
            return
        for part in self._parts():
            yield from part.chunks()

    def profile(self) -> ColumnProfile:
        whole = self._whole.profile()
        if not any(whole.missing_shares):
            return whole
        shares = [share for part in self._parts() for share in part.profile().missing_shares]
        return replace(whole, missing_shares=tuple(shares))

    def _parts(self) -> Iterator[ArrayTable]:
        values = self._whole.data
        width = max(1, _DRAWN_CHUNK_BYTES // (self.n_rows * values.itemsize))
        for start in range(0, self.n_columns, width):
            yield ArrayTable(values[self._rows, start : start + width])


def one_step_each(shape: Sequence[int]) -> tuple[NDArray[np.intp], ...]:
    """Return indices that pick a random step of each row, with all its columns."""
    rng = np.random.default_rng(0)
    return np.arange(shape[0]), *(rng.integers(size, size=shape[0]) for size in shape[1:-1])


def _count_levels(values: NDArray[Any]) -> Levels | None:
    present = values[~is_missing(values)].tolist()
    if not all(isinstance(value, str | bytes) for value in present):
        return None
    counts = Counter(present)
    return Levels(np.fromiter(counts.values(), np.intp), list(counts))


class _Buffer:
    """Memory in which Rust swaps the columns of plain values, reused from call to call.

    Wide rows and long passes stay in place, and the model gets them read-only until it shows that
    it needs to write. Any others are rewritten for every call.
    """

    def __init__(self, data: NDArray[Any], source: NDArray[Any], model_writes: bool) -> None:
        self._data, self._source = data, source
        self._stack = _core.Stack()
        self._memory = np.empty(0, source.dtype)
        self._row_size = source[0].size
        self._is_wide = data[0].nbytes >= _IN_PLACE_ROW_BYTES
        self._model_writes = model_writes
        self._is_checked = self._is_intact = False
        self._unchecked: Batch | None = None
        """What the memory should still hold. It is looked at only if it is used again."""

    @property
    def keeps_wide_rows(self) -> bool:
        return self._is_wide and not self._model_writes

    @classmethod
    def of(cls, data: NDArray[Any], *, model_writes: bool = False) -> "_Buffer | None":
        plain = data.dtype.kind in "biufmM" and data.itemsize <= 8 and data.flags.aligned
        if not plain or data.ndim > 3 or data.size == 0:
            return None
        bits = data.view(f"u{data.itemsize}")
        return cls(data, bits if data.ndim == 3 else bits[:, np.newaxis], model_writes)

    def call(self, function: Callable[[Any], T], batch: Batch) -> T:
        if self._unchecked is not None:
            self._model_writes, self._is_checked = self._was_written(self._unchecked), True
            self._unchecked = None
        is_long = len(batch.rows) == len(self._data) and self._data.nbytes > _IN_PLACE_PASS_BYTES
        if not self._model_writes and (self._is_wide or (is_long and any(batch.column_sets))):
            try:
                result = function(self._fill(batch, in_place=True))
            except (ValueError, TypeError, RuntimeError, BufferError) as error:
                if not _REFUSED_WRITE.search(str(error)):
                    raise
                self._model_writes = True
            else:
                # On wide rows, a look after every call would cost as much as rewriting them.
                if not (self._is_wide and self._is_checked):
                    self._unchecked = batch
                return result
        return function(self._fill(batch, in_place=False))

    def _fill(self, batch: Batch, *, in_place: bool) -> NDArray[Any]:
        size = len(batch.rows) * self._row_size
        if size > len(self._memory):
            self._stack, self._memory = _core.Stack(), np.empty(size, self._source.dtype)
        self._stack.fill(self._source, self._memory, batch, in_place and self._is_intact)
        self._is_intact = in_place
        # Unlike an array's flag, a read-only view of memory cannot be switched back.
        memory = self._memory.data.toreadonly() if in_place else self._memory.data
        return np.frombuffer(memory, self._data.dtype, size).reshape(-1, *self._data.shape[1:])

    def _was_written(self, batch: Batch) -> bool:
        """Look for writes by native code that ignores the read-only flag."""
        held = self._memory.reshape(-1, *self._source.shape[1:])
        some = slice(0, len(batch.rows), max(1, len(batch.rows) // 64))
        same = held[some] == self._source[batch.rows[some]]
        same[..., [column for columns in batch.column_sets for column in columns]] = True
        return not same.all()
