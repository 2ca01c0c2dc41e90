"""What makes rows similar for each feature, given its partners."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._compat import cached_property
from .._inputs.numbers import Numbers, read_numbers
from .._inputs.row_dependence import RowDependence
from .._inputs.tables import Table
from .matched_fit import Floats, Match, Matcher

# Several partners' levels are crossed only while few rows end up in cells too small to swap in.
_SMALL_CELL, _MOST_IN_SMALL_CELLS = 8, 0.05


@dataclass(frozen=True)
class Similarity:
    """Rows swap within their level, with others whose keys are near."""

    partners: list[int]
    levels: NDArray[np.uint32] | None = None
    keys: Floats | None = None
    is_fitted: bool = False


class Partners:
    """Finds similarities among the columns `needed`. A fit is made on `train` if that is given.

    `dependence` is that of the rows of the fit.
    """

    def __init__(
        self,
        table: Table,
        train: Table | None,
        dependence: RowDependence,
        needed: list[int],
        seed: int,
    ) -> None:
        self._tables, self._needed = [table, train] if train else [table], needed
        self._n_rows, self._dependence, self._seed = table.n_rows, dependence, seed
        # Features with the same partners then share one similarity, and so one plan.
        self._exact = cache(self._match_exactly)
        self._position = {column: at for at, column in enumerate(needed)}

    @cached_property
    def _numbers(self) -> Numbers:
        return read_numbers(self._tables, self._needed)

    def similarities(
        self,
        features: Sequence[list[int]],
        named: Sequence[list[int] | None],
        context: _core.Context,
    ) -> list[Similarity]:
        """Partners that are not named are those that a fit on all other columns selects."""
        found = [None if partners is None else self._exact(*partners) for partners in named]
        if unmatched := [at for at, similarity in enumerate(found) if similarity is None]:
            rng = np.random.default_rng(self._seed)
            wanted = [
                (self._positions(features[at]), self._positions(named[at] or ()) or None)
                for at in unmatched
            ]
            matcher = Matcher(self._numbers, self._n_rows, self._dependence, rng, context)
            for at, match in zip(unmatched, matcher.match(wanted), strict=True):
                found[at] = self._match_on_fit(match, named[at])
        return [similarity for similarity in found if similarity]

    def _positions(self, columns: Sequence[int]) -> list[int]:
        return [self._position[column] for column in columns]

    def _match_on_fit(self, match: Match, partners: list[int] | None) -> Similarity:
        selected = [self._needed[at] for at in match.partners]
        if exact := self._exact(*selected):
            return Similarity(partners or selected, exact.levels, exact.keys, is_fitted=True)
        # Rounding lets fits that are equal but for their last bits tie.
        keys = match.main_directions()[0]
        return Similarity(
            partners or selected, None, (keys / (keys.std() or 1)).round(9), is_fitted=True
        )

    def _match_exactly(self, *partners: int) -> Similarity | None:
        """Match on the partners themselves, if at most one of them is more than a few levels."""
        if not partners:
            return Similarity([])
        at = self._positions(partners)
        values, is_nominal = self._numbers.values[: self._n_rows, at], self._numbers.is_nominal[at]
        keys, cells = None, values
        if not is_nominal.all():
            counts = [len(np.unique(column)) if len(at) > 1 else 1 for column in values.T]
            finest = int(np.argmax(np.where(is_nominal, 0, counts)))
            keys, cells = values[:, [finest]], values.copy()
            cells[:, finest] = np.isnan(keys[:, 0])
            keys = np.where(np.isnan(keys), 0, keys)
        if not cells.any():
            return Similarity(list(partners), None, keys)
        levels = np.zeros(self._n_rows, dtype=np.intp)
        for column in cells.T:
            codes = np.unique(column, return_inverse=True)[1]
            levels = np.unique(levels * (codes.max() + 1) + codes, return_inverse=True)[1]
        sizes = np.bincount(levels)[levels]
        # Sorting within a cell needs many rows to find near ones.
        small = _SMALL_CELL if keys is None or max(counts) <= _SMALL_CELL else 8 * _SMALL_CELL
        if len(partners) > 1 and (sizes < small).mean() > _MOST_IN_SMALL_CELLS:
            return None
        return Similarity(list(partners), levels.astype(np.uint32), keys)
