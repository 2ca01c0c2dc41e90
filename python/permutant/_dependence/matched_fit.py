"""Predicts features from other columns, so that rows can be matched on the prediction."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._inputs.numbers import Numbers
from .._inputs.row_dependence import RowDependence

Floats = NDArray[np.float64]
Wanted = tuple[Sequence[int], Sequence[int] | None]
"""A feature's columns, and its candidates for partners. None stands for all other columns."""

_MOST_FIT_ROWS = 20_000
_MOST_FIT_CELLS = 4_000_000
_MOST_TARGETS = 4
# Features are fitted together, on all threads, as far as their rows are this few in all.
_CELLS_AT_ONCE = 1_000_000
# A direction with less of the fit's variance than this would only blur the others.
_LEAST_SHARE = 0.02


@dataclass(frozen=True)
class Match:
    partners: list[int]
    """The columns that the fit uses, as positions among the numbers."""
    fitted: Floats
    """For each row to match, the prediction of the feature's main directions."""
    own: Floats
    """The feature's own values in those directions."""

    def main_directions(self) -> tuple[Floats, Floats]:
        """Return the fit along the directions in which it varies most, and those directions."""
        centred = self.fitted - self.fitted.mean(axis=0)
        variances, directions = np.linalg.eigh(centred.T @ centred)
        kept = directions[:, variances >= _LEAST_SHARE * variances.sum()][:, ::-1]
        return centred @ kept, kept


class Matcher:
    """Fits on the rows from `n_matched` on if there are any, and else on the rows to match.

    `dependence` is that of the rows that it fits on.
    """

    def __init__(
        self,
        numbers: Numbers,
        n_matched: int,
        dependence: RowDependence,
        rng: np.random.Generator,
        context: _core.Context,
    ) -> None:
        (n_rows, n_columns), self._n_matched = numbers.values.shape, n_matched
        rows = np.arange(n_matched if n_rows > n_matched else 0, n_rows, dtype=np.uint32)
        most = min(_MOST_FIT_ROWS, max(1000, _MOST_FIT_CELLS // n_columns))
        self._rows = rows if len(rows) <= most else np.sort(rng.choice(rows, most, replace=False))
        self._features_at_once = max(2, _CELLS_AT_ONCE // n_rows)
        codes = dependence.take(self._rows - rows[0]).codes
        related = None if codes is None else (codes, dependence.rule != "groups")
        seed = int(rng.integers(2**31))
        self._core = _core.Matcher(
            numbers.values, numbers.is_nominal, self._rows, related, n_matched, seed, context
        )

    def match(self, wanted: Sequence[Wanted], *, with_spread: bool = False) -> Iterator[Match]:
        """Predict each feature, and with `with_spread` also how far it lies from its middle."""
        for start in range(0, len(wanted), self._features_at_once):
            together = wanted[start : start + self._features_at_once]
            targets = [self._targets(columns, with_spread) for columns, _ in together]
            requests = [
                (own.take(self._rows, axis=0), *each)
                for own, each in zip(targets, together, strict=True)
            ]
            for own, (partners, fitted) in zip(targets, self._core.fit(requests), strict=True):
                yield Match(partners, fitted, own[: self._n_matched])

    def _targets(self, columns: Sequence[int], with_spread: bool) -> Floats:
        """Return the main directions of the columns, centred, for all rows."""
        targets = self._core.standardise(columns, with_spread)
        sample = targets.T.take(self._rows, axis=1).T
        means = sample.mean(axis=0)
        _, sizes, directions = np.linalg.svd(sample - means, full_matrices=False)
        kept = directions[sizes > 1e-6 * np.sqrt(len(self._rows))][:_MOST_TARGETS]
        targets -= means
        return targets @ kept.T
