"""A model's several inputs, in a tuple or a dict. Their columns count one after another."""

import copy
from bisect import bisect_right
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._compat import cached_property
from .base import Batch, ColumnProfile, T, Table

# Well below Python's limit on recursion.
_MOST_NESTED = 32


def parts_of(inputs: Any) -> list[Any]:
    return list(inputs.values() if isinstance(inputs, Mapping) else inputs)


def packed_like(inputs: Any, parts: Iterable[Any]) -> Any:
    """Put other parts into the same kind of container."""
    if isinstance(inputs, Mapping):
        return dict(zip(inputs, parts, strict=True))
    return inputs._make(parts) if hasattr(inputs, "_make") else type(inputs)(parts)


class SeveralInputs(Table):
    def __init__(self, tables: Any) -> None:
        """Take a tuple, a list or a dict of tables that have the same number of rows."""
        self._tables, self._parts = tables, parts_of(tables)
        self._starts = [0, *accumulate(part.n_columns for part in self._parts)]
        self.data = self._packed(part.data for part in self._parts)
        self.n_rows, self.n_columns = self._parts[0].n_rows, self._starts[-1]
        self.n_axes, self.dtype = max(part.n_axes for part in self._parts), None
        self.labels = self._column_names()

    def __reduce__(self) -> tuple[Any, tuple[Any, ...]]:
        # Each copy of a part has a buffer of its own.
        return SeveralInputs, (self._packed(map(copy.copy, self._parts)),)

    def _column_names(self) -> list[str]:
        keys = self._tables if isinstance(self._tables, Mapping) else None
        keys = keys or getattr(self._tables, "_fields", None)
        names = []
        for key, part in zip(keys or range(len(self._parts)), self._parts, strict=True):
            name = str(key) if keys else f"x{key}"
            if part.labels is not None:
                names += part.names
            elif part.n_columns == 1:
                names.append(name)
            else:
                names += [f"{name}[{column}]" for column in range(part.n_columns)]
        return names

    def _packed(self, parts: Iterable[Any]) -> Any:
        return packed_like(self._tables, parts)

    def _locate(self, column: int) -> tuple[Table, int]:
        """Return the part that holds a column, and the column's position there."""
        at = bisect_right(self._starts, column) - 1
        return self._parts[at], column - self._starts[at]

    def _within(self, at: int, columns: Iterable[int]) -> list[int]:
        """Return those of the columns that lie in one part, as that part counts them."""
        start, stop = self._starts[at : at + 2]
        return [column - start for column in columns if start <= column < stop]

    def _batch_for(self, at: int, batch: Batch) -> Batch:
        column_sets = [self._within(at, columns) for columns in batch.column_sets]
        return batch._replace(column_sets=column_sets)

    @property
    def row_bytes(self) -> int:
        return sum(part.row_bytes for part in self._parts)

    @cached_property
    def non_numeric_columns(self) -> list[int]:
        pairs = zip(self._parts, self._starts, strict=False)
        return [start + column for part, start in pairs for column in part.non_numeric_columns]

    def build(self, batch: Batch) -> Any:
        parts = enumerate(self._parts)
        return self._packed(part.build(self._batch_for(at, batch)) for at, part in parts)

    def call(self, function: Callable[[Any], T], batch: Batch) -> T:
        def add_next_part(built: list[Any]) -> T:
            if (at := len(built)) == len(self._parts):
                return function(self._packed(built))
            own = self._batch_for(at, batch)
            return self._parts[at].call(lambda part: add_next_part([*built, part]), own)

        # Each part lends its buffer for the length of a call, so the calls nest.
        return (
            add_next_part([]) if len(self._parts) <= _MOST_NESTED else super().call(function, batch)
        )

    def with_columns(self, columns: Sequence[int] | NDArray[np.intp]) -> Table:
        """Return these columns, each in its own input."""
        parts = enumerate(self._parts)
        kept = (part.with_columns(self._within(at, columns)) for at, part in parts)
        return SeveralInputs(self._packed(kept))

    def _select(self, columns: NDArray[np.intp]) -> Any:
        return self.with_columns(columns).data

    def _wrap(self, data: Any) -> Table:
        pairs = zip(self._parts, parts_of(data), strict=True)
        return SeveralInputs(self._packed(part._wrap(values) for part, values in pairs))

    def at_one_step(self) -> Table:
        return SeveralInputs(self._packed(part.at_one_step() for part in self._parts))

    def cells(self, column: int) -> NDArray[Any]:
        part, own = self._locate(column)
        return part.cells(own)

    def codes(self, column: int) -> NDArray[np.uint64] | None:
        part, own = self._locate(column)
        return part.codes(own)

    def profile(self) -> ColumnProfile:
        joined = ColumnProfile.join([part.profile() for part in self._parts])
        return replace(joined, names=tuple(self.names))

    def numbers(self, columns: slice | list[int]) -> NDArray[np.float64]:
        chosen = np.arange(self.n_columns)[columns]
        values = np.empty((self.n_rows, len(chosen)), order="F")
        for at, part in enumerate(self._parts):
            is_own = (self._starts[at] <= chosen) & (chosen < self._starts[at + 1])
            if is_own.any():
                values[:, is_own] = part.numbers(self._within(at, chosen.tolist()))
        return values
