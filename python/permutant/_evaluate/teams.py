"""The donor plan for one chunk of a stream. Each *team* of eight rows shares a donor in each pass.

Donors come from a *window*: a run of the rows of the sample, which is in random order. A chunk's
window lies where the chunk lies among all rows, so that all rows of the sample lend about as often.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._inputs.tables.base import Rows
from .._stats.intervals import Floats

_TEAM = 8
# The model predicts a window once more, so it has about one row for this many of its chunk.
_ROWS_FOR_EACH_DONOR, _FEWEST_DONORS = 16, 1024


class Teams(NamedTuple):
    """Rows count those of the chunk, and then those of its window."""

    segments: list[tuple[Rows, Rows]]
    """Each segment's rows, and the donors of one team after another."""
    n_passes: int
    donor_weights: Floats | None
    groups: Rows | None
    """A swap within a group does not count."""
    cells: list[Rows]
    """For each way to cut the rows into cells: every row's cell."""
    n_cells: int


def window_of(start: int, n_rows: int, n_sampled: int, n_all: int) -> NDArray[np.intp]:
    """Return the rows of the sample that lend to a chunk, whose first row has this position."""
    rate = max(n_sampled / n_all, 1 / _ROWS_FOR_EACH_DONOR)
    size = min(n_sampled, max(_FEWEST_DONORS, round(n_rows * rate)))
    return (round(start * rate) + np.arange(size)) % n_sampled


def assign_donors(segments: list[Rows], window: range, n_passes: int) -> list[tuple[Rows, Rows]]:
    """Hand out the rows of the window in turn."""
    counts = [-(-len(rows) // _TEAM) * n_passes for rows in segments]
    donors = np.resize(np.arange(window.start, window.stop, dtype=np.uint32), sum(counts))
    return list(zip(segments, np.split(donors, np.cumsum(counts[:-1], dtype=np.intp)), strict=True))
