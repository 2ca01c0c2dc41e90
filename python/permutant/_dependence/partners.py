"""What makes rows similar for each feature, given its partners."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from numpy.typing import NDArray

from .._inputs.numbers import Numbers, read_numbers
from .._inputs.tables import Table
from .matched_fit import Matcher
from .terms import Floats

# Several partners' levels are crossed only while few rows end up in cells too small to swap in.
_SMALL_CELL, _MOST_IN_SMALL_CELLS = 8, 0.05
# A direction with less of the fit's variance than this would only blur the others.
_LEAST_SHARE = 0.02


@dataclass(frozen=True)
class Likeness:
    """Rows swap within their level, with others whose keys are near."""

    partners: list[int]
    levels: NDArray[np.uint32] | None = None
    keys: Floats | None = None
    is_fitted: bool = False


class Partners:
    """Finds likenesses among the columns `needed`. A fit is made on `train` if that is given."""

    def __init__(self, table: Table, train: Table | None, needed: list[int], seed: int) -> None:
        self._tables, self._needed = [table, train] if train else [table], needed
        self._n_rows, self._seed = table.n_rows, seed
        # Features with the same partners then share one likeness, and so one plan.
        self._exact = cache(self._match_exactly)
        self._position = {column: at for at, column in enumerate(needed)}

    @cached_property
    def _numbers(self) -> Numbers:
        return read_numbers(self._tables, self._needed)

    @cached_property
    def _matcher(self) -> Matcher:
        return Matcher(self._numbers, self._n_rows, np.random.default_rng(self._seed))

    def likeness(self, columns: list[int], partners: list[int] | None) -> Likeness:
        """Without `partners`, they are those that a fit on all other columns selects."""
        if partners is not None and (exact := self._exact(*partners)):
            return exact
        candidates = partners or [column for column in self._needed if column not in columns]
        match = self._matcher.match(
            *([self._position[at] for at in each] for each in (columns, candidates))
        )
        selected = [self._needed[at] for at in match.partners]
        if exact := self._exact(*selected):
            return Likeness(partners or selected, exact.levels, exact.keys, is_fitted=True)
        # Rounding lets fits that are equal but for their last bits tie.
        keys = main_directions(match.fitted)[0]
        return Likeness(
            partners or selected, None, (keys / (keys.std() or 1)).round(9), is_fitted=True
        )

    def _match_exactly(self, *partners: int) -> Likeness | None:
        """Match on the partners themselves, if at most one of them is more than a few levels."""
        if not partners:
            return Likeness([])
        at = [self._position[column] for column in partners]
        values, is_nominal = self._numbers.values[: self._n_rows, at], self._numbers.is_nominal[at]
        keys, cells = None, values
        if not is_nominal.all():
            counts = [len(np.unique(column)) if len(at) > 1 else 1 for column in values.T]
            finest = int(np.argmax(np.where(is_nominal, 0, counts)))
            keys, cells = values[:, [finest]], values.copy()
            cells[:, finest] = np.isnan(keys[:, 0])
            keys = np.where(np.isnan(keys), 0, keys)
        if not cells.any():
            return Likeness(list(partners), None, keys)
        levels = np.zeros(self._n_rows, dtype=np.intp)
        for column in cells.T:
            codes = np.unique(column, return_inverse=True)[1]
            levels = np.unique(levels * (codes.max() + 1) + codes, return_inverse=True)[1]
        sizes = np.bincount(levels)[levels]
        # Sorting within a cell needs many rows to find near ones.
        small = _SMALL_CELL if keys is None or max(counts) <= _SMALL_CELL else 8 * _SMALL_CELL
        if len(partners) > 1 and (sizes < small).mean() > _MOST_IN_SMALL_CELLS:
            return None
        return Likeness(list(partners), levels.astype(np.uint32), keys)


def main_directions(fitted: Floats) -> tuple[Floats, Floats]:
    """Return the fit along the directions in which it varies most, and those directions."""
    centred = fitted - fitted.mean(axis=0)
    variances, directions = np.linalg.eigh(centred.T @ centred)
    kept = directions[:, variances >= _LEAST_SHARE * variances.sum()][:, ::-1]
    return centred @ kept, kept
