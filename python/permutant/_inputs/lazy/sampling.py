"""Draws evenly from all rows of a lazy frame, in one scan and without loading the others.

Every row gets a random *key*, which a later scan can draw again. A sample is the rows with the
lowest keys.
"""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from ..row_dependence import draw_groups
from .roles import Roles
from .sources import Frame, Source, join_frames, source_of

Keys = NDArray[np.uint64]

# A scan keeps this many standard deviations more rows than it needs.
_SPARE = 7


@dataclass(frozen=True, eq=False)
class KeyedRows:
    frame: Frame
    keys: Keys
    positions: NDArray[np.int64]
    """Each row's number among all rows."""

    def __len__(self) -> int:
        return len(self.keys)

    def __reduce__(self) -> tuple[Any, ...]:
        return _keyed_rows, (self.frame.to_native(), self.keys, self.positions)

    def take(self, rows: NDArray[np.intp]) -> "KeyedRows":
        return KeyedRows(self.frame[rows], self.keys[rows], self.positions[rows])

    @classmethod
    def join(cls, parts: list["KeyedRows"]) -> "KeyedRows":
        keys = np.concatenate([part.keys for part in parts])
        positions = np.concatenate([part.positions for part in parts])
        return cls(join_frames([part.frame for part in parts]), keys, positions)

    def without_weightless(self, column: str | None) -> "KeyedRows":
        if column is None:
            return self
        is_kept = self.frame.get_column(column).to_numpy() != 0
        return self if is_kept.all() else self.take(np.flatnonzero(is_kept))


def _keyed_rows(native: Any, keys: Keys, positions: NDArray[np.int64]) -> KeyedRows:
    return KeyedRows(nw.from_native(native, eager_only=True), keys, positions)


def with_keys(chunks: Iterator[Frame], seed: int, part: int, start: int) -> Iterator[KeyedRows]:
    """Give keys to the chunks of a part whose first row has this position."""
    bits = np.random.PCG64([seed, part])
    for frame in chunks:
        yield KeyedRows(frame, bits.random_raw(len(frame)), np.arange(start, start + len(frame)))
        start += len(frame)


class Sample(NamedTuple):
    rows: KeyedRows
    """In the order of the frame."""
    starts: list[int]
    """The position of each part's first row."""
    seed: int


def draw_rows(source: Source, count: int, seed: int) -> Sample:
    if source.n_rows < 2:
        raise ValueError(f"X needs at least two rows to swap values, but has {source.n_rows}.")
    share = (count + _SPARE * (math.sqrt(count) + _SPARE)) / source.n_rows
    parts = source.add_up(_keep_low_keys, (seed, min(int(share * 2**64), 2**64 - 1)))
    starts = np.cumsum([0, *(n_rows for _, n_rows in parts)]).tolist()
    kept = [
        replace(rows, positions=rows.positions + start)
        for (chunks, _), start in zip(parts, starts, strict=False)
        for rows in chunks
    ]
    rows = KeyedRows.join(kept)
    return Sample(rows.take(np.sort(np.argsort(rows.keys)[:count])), starts[:-1], seed)


def _keep_low_keys(
    settings: tuple[int, int], part: int, chunks: Iterator[Frame]
) -> list[tuple[list[KeyedRows], int]]:
    (seed, highest), kept, n_rows = settings, [], 0
    for rows in with_keys(chunks, seed, part, 0):
        kept.append(rows.take(np.flatnonzero(rows.keys <= np.uint64(highest))))
        n_rows += len(rows)
    return [(kept, n_rows)]


def collected(
    X: Any, most_rows: int, seed: int, groups: Any = None, time: Any = None
) -> tuple[Any, Any, Any]:
    """Return X, groups and time: for up to this many rows of a lazy frame, or else as given."""
    if (source := source_of(X)) is None:
        return X, groups, time
    roles = Roles(None, None, groups, time)
    roles.check(source.columns)
    drawn = roles.split(draw_rows(source, most_rows, seed).rows.frame)
    return drawn["X"], drawn["groups"], drawn["time"]


def draw_whole_groups(source: Source, column: str, count: int, seed: int) -> Frame:
    """Draw groups with about this many rows in all. It takes two scans."""
    sizes = source.add_up(_count_groups, column)
    labels = sorted(sizes)
    drawn = draw_groups(np.array([sizes[label] for label in labels]), count, seed)
    frames = source.add_up(_keep_groups, (column, [labels[at] for at in drawn]))
    return join_frames([nw.from_native(frame, eager_only=True) for frame in frames])


def _count_groups(column: str, _: int, chunks: Iterator[Frame]) -> Counter[Any]:
    return Counter(chain.from_iterable(frame.get_column(column).to_list() for frame in chunks))


def _keep_groups(settings: tuple[str, list[Any]], _: int, chunks: Iterator[Frame]) -> list[Any]:
    column, labels = settings
    return [frame.filter(nw.col(column).is_in(labels)).to_native() for frame in chunks]
