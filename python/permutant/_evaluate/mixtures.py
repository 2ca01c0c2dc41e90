"""The influence of each label's swaps on a score in Python, from one call for all passes together.

A jackknife calls the scorer once for each label in each pass. But only the sum over the passes is
wanted, and to first order influences add up. So the swaps of one label, from all passes, are
appended to one whole pass. How far that *mixture* moves the score tells their sum. The whole pass
keeps every class in view, and keeps the step small.

This holds for a metric that depends on the rows only through their distribution, or that is a sum
over them. `Mixtures.fits` tests that on the untouched rows, against the jackknife.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn import config_context

from .. import _core
from .._inputs.targets import Part, Targets
from .._stats.intervals import Floats
from .scores import ROUNDING, Recording, ScoreReader

_MOST_PASSES = 16
_BYTES = _core.Budget.JACKKNIFE_PARTS // 2
# The influences may differ from the jackknife's by this share, which moves an error by about 3%.
_TOLERANCE = 0.25

Arrays = list[NDArray[Any]]


class Swaps(NamedTuple):
    """Those of one pass, with an entry for each scored row."""

    labels: NDArray[np.integer[Any]]
    donor_labels: NDArray[np.integer[Any]]
    weights: Floats
    """Zero for a swap that does not count."""


class _Mixture(NamedTuple):
    places: NDArray[np.intp]
    """Its rows among those of some passes, which lie one after another."""
    targets: Targets
    added_weight: float


class Mixtures:
    """Sums, by label, the weighted fall of the score over the swaps that it takes part in."""

    def __init__(
        self,
        reader: ScoreReader,
        baseline: Recording,
        whole: Part,
        n_labels: int,
        swaps_of: Callable[[int], Swaps],
    ) -> None:
        self._reader, self._score, self._swaps_of = reader, baseline.score, swaps_of
        self._rows, self._targets, self._n_labels = whole.rows, whole.targets, n_labels
        self._baseline = self._scored(baseline)
        self._n_rows, weights = len(self._baseline[0]), whole.targets.weights
        self._total = float(self._n_rows if weights is None else weights.sum())
        self._is_sum = np.zeros(len(reader.keys), bool)
        self.n_together = min(_MOST_PASSES, _BYTES // sum(each.nbytes for each in self._baseline))
        """The most passes that are mixed at once."""
        self._prepared: dict[range, tuple[list[_Mixture] | None, Floats]] = {}

    def fits(self, n_passes: int, influence: Floats) -> bool:
        """Tell if mixing untouched rows gives each label the `influence` that deleting it does."""
        count, scores = min(n_passes, self.n_together), self._reader.baseline
        if count < 2 or not influence.any(axis=0).all():
            return False
        labels, weights = self._swaps_of(0).labels, self._targets.weights
        own = Swaps(labels, labels, np.ones(self._n_rows) if weights is None else weights)
        try:
            order = np.random.default_rng(0).permutation(self._n_rows)
            shuffled = self._mixed_score(
                self._baseline, _Mixture(order, self._targets.take(order), 0)
            )
            # A metric that reads queries or neighbours from the order would misread a mixture.
            if not np.allclose(shuffled, scores, rtol=ROUNDING, atol=0):
                return False
            everything = self._mixture(np.arange(self._n_rows), own.weights)
            twice = self._mixed_score(self._baseline, everything)
            self._is_sum = np.abs(twice - 2 * scores) < np.abs(twice - scores)
            sums = self._sums([self._baseline] * count, self._mixtures([own] * count))
        except Exception:
            # It has scored the rows as they are, so it objects to repeated rows.
            return False
        shares = np.bincount(labels, own.weights, self._n_labels)[:, np.newaxis] / self._total
        gaps = (sums - shares * sums.sum(axis=0)) / (count * self._total) - influence
        return bool(
            (np.linalg.norm(gaps, axis=0) <= _TOLERANCE * np.linalg.norm(influence, axis=0)).all()
        )

    def falls(self, passes: range, recordings: dict[int, Recording]) -> Floats:
        """Return the sums by label and key. A pass without a recording is the baseline."""
        if passes not in self._prepared:
            n_bytes = (self._n_labels + 2 * len(passes)) * (
                8 * self._n_rows + self._targets.n_bytes
            )
            may_keep = n_bytes <= _BYTES and passes.start == 0
            kept = list(self._mixtures_of(passes)) if may_keep else None
            before = self._sums([self._baseline] * len(passes), kept or self._mixtures_of(passes))
            self._prepared[passes] = kept, before
        kept, before = self._prepared[passes]
        arrays = [
            self._scored(recordings[at]) if at in recordings else self._baseline for at in passes
        ]
        return before - self._sums(arrays, kept or self._mixtures_of(passes))

    def _scored(self, recording: Recording) -> Arrays:
        rows = self._rows
        return [each if rows is None else each.take(rows, axis=0) for each in recording.arrays]

    def _mixtures_of(self, passes: range) -> Iterator[_Mixture]:
        return self._mixtures([self._swaps_of(index) for index in passes])

    def _mixtures(self, passes: list[Swaps]) -> Iterator[_Mixture]:
        labels, donor_labels, weights = map(np.concatenate, zip(*passes, strict=True))
        counts = weights > 0
        for label in range(self._n_labels):
            added = np.flatnonzero(((labels == label) | (donor_labels == label)) & counts)
            yield self._mixture(added, weights[added])

    def _mixture(self, added: NDArray[np.intp], weights: Floats) -> _Mixture:
        """Append these places, with their weights, to the first pass."""
        places = np.concatenate([np.arange(self._n_rows), added])
        y, own = self._targets.take(places % self._n_rows).y, self._targets.weights
        if own is None:
            return _Mixture(places, Targets(y, None), len(added))
        return _Mixture(places, Targets(y, np.concatenate([own, weights])), weights.sum())

    def _sums(self, passes: list[Arrays], mixtures: Iterable[_Mixture]) -> Floats:
        """Return, for each mixture, the weighted sum of the scores of the rows that it adds."""
        joined = [np.concatenate(each) for each in zip(*passes, strict=True)]
        # Each pass has been checked already.
        with config_context(assume_finite=True, skip_parameter_validation=True):
            alone = self._total * np.array(
                self._reader.numbers(self._score(passes[0], self._targets))
            )
            sums = [
                self._scaled(self._mixed_score(joined, each), each) - alone for each in mixtures
            ]
        return np.array(sums)

    def _mixed_score(self, joined: Arrays, mixture: _Mixture) -> Floats:
        arrays = [each.take(mixture.places, axis=0) for each in joined]
        return np.array(self._reader.numbers(self._score(arrays, mixture.targets)))

    def _scaled(self, scores: Floats, mixture: _Mixture) -> Floats:
        """Turn a mean into a total. A sum is put on the same scale."""
        return scores * (self._total + ~self._is_sum * mixture.added_weight)
