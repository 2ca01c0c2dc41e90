"""What every container offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from itertools import chain
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from ... import _core
from ..._compat import cached_property
from .levels import Levels

Rows = NDArray[np.uint32]
LevelCounts = tuple[int, ...]
T = TypeVar("T")


class Batch(NamedTuple):
    """Rows to predict, each of which takes one set of columns from its donor."""

    rows: Rows
    donors: Rows
    swaps: NDArray[np.uint32]
    """Each row's index into `column_sets`."""
    column_sets: list[list[int]]
    """Each set ascends."""

    @classmethod
    def swapping(cls, rows: Rows, donors: Rows, columns: list[int]) -> "Batch":
        return cls(rows, donors, np.zeros(len(rows), np.uint32), [columns])

    @classmethod
    def untouched(cls, rows: NDArray[np.integer[Any]]) -> "Batch":
        rows = rows.astype(np.uint32, copy=False)
        return cls.swapping(rows, rows, [])

    def take(self, kept: NDArray[np.intp] | slice) -> "Batch":
        return Batch(self.rows[kept], self.donors[kept], self.swaps[kept], self.column_sets)

    def sources(self) -> Iterator[tuple[list[int], Rows]]:
        """Yield the swapped columns that move alike, with the row that each value comes from."""
        if len(self.column_sets) == 1:
            if self.column_sets[0]:
                yield self.column_sets[0], self.donors
            return
        memberships: dict[int, list[int]] = {}
        for swap, columns in enumerate(self.column_sets):
            for column in columns:
                memberships.setdefault(column, []).append(swap)
        alike: dict[tuple[int, ...], list[int]] = {}
        for column, swaps in memberships.items():
            alike.setdefault(tuple(swaps), []).append(column)
        for members, columns in alike.items():
            is_member = np.zeros(len(self.column_sets), dtype=bool)
            is_member[list(members)] = True
            yield columns, np.where(is_member[self.swaps], self.donors, self.rows)


class ByteChunk(NamedTuple):
    """Columns of one-byte values on their way to a native engine, where they stay that small."""

    values: NDArray[np.uint8]
    numbers: list[float]
    """The number that each of the 256 bytes stands for."""


class SparseChunk(NamedTuple):
    """Compressed sparse columns on their way to a native engine."""

    starts: NDArray[np.int64]
    rows: Rows
    values: NDArray[np.float64]


@dataclass(frozen=True)
class ColumnProfile:
    """What a result remembers of X, with one entry for each column. It holds no cell value."""

    names: tuple[str, ...]
    types: tuple[str, ...]
    missing_shares: tuple[float, ...]
    n_levels: tuple[int | None, ...]
    """None for a numeric column."""
    level_counts: tuple[LevelCounts | None, ...] | None = None
    """How often each column's most frequent levels occur, from the most frequent on."""
    level_marks: tuple[tuple[int, ...] | None, ...] | None = None
    """A byte for each common level among those, by which another run can tell that it is new."""

    @classmethod
    def of(
        cls,
        names: Sequence[str],
        types: Sequence[str],
        missing_shares: Sequence[float],
        levels: Sequence[Levels | None],
    ) -> "ColumnProfile":
        """Take the levels of each column, or None for a numeric one."""
        n_levels = tuple(None if each is None else len(each.counts) for each in levels)
        profile = cls(tuple(names), tuple(types), tuple(missing_shares), n_levels)
        if all(each is None for each in levels):
            return profile
        summaries = ((None, None) if each is None else each.summary() for each in levels)
        counts, marks = zip(*summaries, strict=True)
        return replace(profile, level_counts=counts, level_marks=marks)

    @classmethod
    def join(cls, parts: Sequence["ColumnProfile"]) -> "ColumnProfile":
        """Put the columns of several profiles side by side."""
        joined: dict[str, Any] = {}
        for name in (field.name for field in fields(cls)):
            if any(getattr(part, name) is not None for part in parts):
                each = (getattr(part, name) or (None,) * len(part.names) for part in parts)
                joined[name] = tuple(chain.from_iterable(each))
        return cls(**joined)


class Table(ABC):
    """The user's X. Nothing writes to it, and no model is ever handed its memory."""

    def __init__(self, data: Any, labels: Sequence[Hashable] | None = None) -> None:
        self.data = data
        self.labels = labels
        self.n_rows: int = data.shape[0]
        self.n_columns: int = data.shape[-1]
        self.n_axes = len(data.shape)
        self.dtype = getattr(data, "dtype", None) if labels is None else None
        """The type of all values, unless X is a frame."""

    def __reduce__(self) -> tuple[type[Self], tuple[Any]]:
        return type(self), (self.data,)

    @cached_property
    def names(self) -> list[str]:
        if self.labels is None:
            return [f"x{column}" for column in range(self.n_columns)]
        return [str(label) for label in self.labels]

    @cached_property
    def all_rows(self) -> Rows:
        return np.arange(self.n_rows, dtype=np.uint32)

    def is_whole(self, rows: Rows) -> bool:
        return rows is self.all_rows or np.array_equal(rows, self.all_rows)

    def is_every_column(self, columns: slice | list[int]) -> bool:
        return columns == slice(0, self.n_columns)

    @property
    def row_bytes(self) -> int:
        return 8 * self.n_columns

    @property
    def swaps_in_place(self) -> bool:
        """Whether a call costs next to nothing if its rows are those of the last call."""
        return False

    @property
    def is_float32(self) -> bool:
        """Whether every column holds single-precision numbers."""
        return bool(self.dtype == np.float32)

    @cached_property
    def categorical_columns(self) -> list[int]:
        """The columns whose type is a category, as opposed to text or numbers."""
        return []

    @property
    def non_numeric_columns(self) -> Collection[int]:
        return () if self.data.dtype.kind in "biuf" else range(self.n_columns)

    @property
    def has_times(self) -> bool:
        """Whether it is a frame with dates or durations, which libraries convert differently."""
        return False

    def cells(self, column: int) -> NDArray[Any]:
        """Return a column's values. Ordered categories come as numbers, and others as objects."""
        return self.data[:, column] if self.non_numeric_columns else self.numbers([column])[:, 0]

    def recode(self, column: int, levels: Sequence[Any] | None) -> tuple[NDArray[np.float64], bool]:
        """Return each value's position among `levels`, or NaN, and whether any level is unseen.

        Without `levels`, the column's own are used.
        """
        raise TypeError(f"column {self.names[column]!r} has no categories")

    def factorize(self, column: int) -> tuple[NDArray[np.float64], list[Any]]:
        """Return each value's position among the column's distinct values, and those values."""
        if (codes := self.codes(column)) is None:
            raise TypeError(f"the values of column {self.names[column]!r} cannot be told apart")
        _, rows, positions = np.unique(codes, return_index=True, return_inverse=True)
        return positions.astype(np.float64), self._values_at(rows, column)

    def _values_at(self, rows: NDArray[np.intp], column: int) -> list[Any]:
        return self.data[rows, column].tolist()

    def take(self, rows: NDArray[np.integer[Any]]) -> "Table":
        return self._wrap(self.build(Batch.untouched(rows)))

    def swapped(self, donors: Rows, columns: Sequence[int]) -> "Table":
        """Return all rows, with these columns taken from their donors."""
        return self._wrap(self.build(Batch.swapping(self.all_rows, donors, list(columns))))

    def at_one_step(self) -> "Table":
        """Return a table with two axes. Rows that have several steps keep one of them."""
        return self

    def draw(self, rows: NDArray[np.integer[Any]]) -> "Table":
        """Like `take`, but the copy may be put off until something needs it."""
        return self.take(rows)

    def without(self, columns: Sequence[int]) -> "Table":
        return self.with_columns(np.delete(np.arange(self.n_columns), columns))

    def with_columns(self, columns: Sequence[int] | NDArray[np.intp]) -> "Table":
        """Return these columns, in this order."""
        return self._wrap(self._select(np.asarray(columns, np.intp)))

    def _wrap(self, data: Any) -> "Table":
        return type(self)(data)

    def call(self, function: Callable[[Any], T], batch: Batch) -> T:
        """Apply `function` to the batch. Its input may be overwritten by the next call."""
        return function(self.build(batch))

    def chunks(self, recoded: Mapping[int, NDArray[np.float64]] | None = None) -> Iterator[Any]:
        """Yield the columns as numbers, a few at a time, with `recoded` ones replaced."""
        if self.has_times:
            raise TypeError("it has dates or durations")
        width = max(1, _core.Budget.COLUMN_CHUNK // (8 * self.n_rows))
        for start in range(0, self.n_columns, width):
            columns = range(start, min(start + width, self.n_columns))
            if not recoded:
                yield self._only_numbers(slice(columns.start, columns.stop))
                continue
            chunk = np.empty((self.n_rows, len(columns)), order="F")
            if plain := [column for column in columns if column not in recoded]:
                chunk[:, np.subtract(plain, start)] = self._only_numbers(plain)
            for column in recoded.keys() & columns:
                chunk[:, column - start] = recoded[column]
            yield chunk

    def _only_numbers(self, columns: slice | list[int]) -> NDArray[np.float64]:
        try:
            return self.numbers(columns)
        except (TypeError, ValueError):
            # NumPy's message quotes a cell, and this one may be saved as an engine's reason.
            raise TypeError("it has values that are not numbers") from None

    @abstractmethod
    def build(self, batch: Batch) -> Any:
        """Return the batch as a new container of the user's kind."""

    @abstractmethod
    def _select(self, columns: NDArray[np.intp]) -> Any:
        """Return these columns in a container of the user's kind."""

    @abstractmethod
    def codes(self, column: int) -> NDArray[np.uint64] | None:
        """Return codes that are equal only where the column's values are, if that can be told."""

    @abstractmethod
    def profile(self) -> ColumnProfile: ...

    @abstractmethod
    def numbers(self, columns: slice | list[int]) -> NDArray[np.float64]: ...


def value_codes(values: NDArray[Any]) -> NDArray[np.uint64] | None:
    """Return codes that are equal only where the values are."""
    if values.dtype.kind in "biufmM" and values.itemsize <= 8:
        return values.view(f"u{values.itemsize}").astype(np.uint64)
    keys = values.tolist()
    if len(set(map(type, keys))) > 1:
        # 1, 1.0 and True are equal, but not to every model.
        keys = list(zip(map(type, keys), keys, strict=True))
    try:
        codes = {key: code for code, key in enumerate(dict.fromkeys(keys))}
    except TypeError:
        return None
    return np.fromiter(map(codes.__getitem__, keys), np.uint64, len(keys))


def is_missing(values: NDArray[Any]) -> NDArray[np.bool_]:
    """Mark NaN, NaT, None and pandas' NA."""
    if values.dtype != object:
        return values != values
    return np.fromiter(map(_is_missing, values.flat), bool, values.size).reshape(values.shape)


def _is_missing(value: Any) -> bool:
    if isinstance(value, float | np.floating):
        return bool(value != value)
    return value is None or type(value).__name__ in ("NAType", "NaTType")
