"""What a result remembers of the levels of a column of text or categories."""

import zlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

_MOST_COUNTED = 64
# A rarer level could stand for one person.
_FEWEST_MARKED_ROWS, _LEAST_MARKED_SHARE = 10, 0.01


class Levels(NamedTuple):
    """The distinct values of a column, with the number of rows that have each."""

    counts: NDArray[np.integer[Any]]
    values: Sequence[Any]

    def summary(self) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """Return the largest counts in falling order, and a mark for the common levels among them.

        A mark is one byte of a checksum. That shows when levels change, but one in 256 of all texts
        has the same.
        """
        order = np.argsort(-self.counts, kind="stable")[:_MOST_COUNTED]
        counts = self.counts[order]
        fewest = max(_FEWEST_MARKED_ROWS, _LEAST_MARKED_SHARE * self.counts.sum())
        # One count stays unmarked, which bounds those of all unmarked levels.
        marked = order[counts >= fewest][: _MOST_COUNTED - 1].tolist()
        return tuple(counts.tolist()), tuple(_mark(self.values[at]) for at in marked)


def _mark(level: Any) -> int:
    # A missing value turns whole numbers into floats, and some containers hold them as text.
    if isinstance(level, float | np.floating) and float(level).is_integer():
        level = int(level)
    text = level if isinstance(level, bytes) else str(level).encode(errors="surrogatepass")
    return zlib.crc32(text) % 256
