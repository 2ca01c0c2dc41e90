"""Scores that Python computes, with their error from a jackknife over bundles of blocks."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import config_context

from .. import _core
from .._compat import cached_property
from .._inputs.targets import Part
from .._stats.estimate import Estimate
from .._stats.intervals import Floats
from .._stats.jackknife import influence_of_deletions
from .scores import Evaluate, ScoreReader, why_order_matters

MOST_JACKKNIFE_BUNDLES = 20
# Each bundle costs calls of the scorer. But a few more blocks would make very uneven bundles.
_USUAL_BUNDLES = 16
_KEPT_PARTS_BYTES = _core.Budget.JACKKNIFE_PARTS
# A smaller bundle saves no time, and a metric may warn of it.
_FEWEST_ROWS_ALONE = 16


class Bundles:
    """A feature's blocks, joined into bundles of nearly equal size."""

    def __init__(self, plan: _core.Plan, feature: int, count: int, whole: Part) -> None:
        bundles = bundle_of_rows(plan, feature, count)
        self.feature, self.shares = feature, np.bincount(bundles)[:, np.newaxis] / len(bundles)
        scored = bundles if whole.rows is None else bundles[whole.rows]
        self._of_rows, self._count, self._whole = scored.astype(np.uint8), count, whole
        self._kept: list[Part] = []
        # Under weights, each pass has a jackknife of its own.
        n_parts = count * (1 if plan.donor_weights is None else plan.n_passes)
        self._may_keep = n_parts * (scored.nbytes + whole.targets.n_bytes) <= _KEPT_PARTS_BYTES

    def without(self, bundle: int) -> Part:
        return self._part(np.flatnonzero(self._of_rows != bundle))

    @cached_property
    def each_alone(self) -> list[Part]:
        return [self._part(np.flatnonzero(self._of_rows == at)) for at in range(self._count)]

    @cached_property
    def can_stand_alone(self) -> bool:
        sizes = np.bincount(self._of_rows, minlength=self._count)
        return bool(sizes.min() >= _FEWEST_ROWS_ALONE and self._weights.min() > 0)

    def factors(self, *, is_mean: bool) -> tuple[Floats, Floats]:
        """Return how far each bundle's score, and that of the rest, counts in a mean or a sum."""
        ones = np.ones_like(self._weights)
        return (self._weights, 1 - self._weights) if is_mean else (ones, ones)

    @cached_property
    def _weights(self) -> Floats:
        totals = np.bincount(self._of_rows, self._whole.targets.weights, self._count)
        return totals[:, np.newaxis] / totals.sum()

    def _part(self, kept: NDArray[np.intp]) -> Part:
        rows, targets = self._whole
        return Part(kept if rows is None else rows[kept], targets.take(kept))

    def without_each(self) -> Iterable[Part]:
        parts = map(self.without, range(self._count))
        if self._may_keep and not self._kept:
            self._kept = list(parts)
        return self._kept or parts


def bundle_of_rows(plan: _core.Plan, feature: int, count: int) -> NDArray[np.int64]:
    blocks = plan.block_of_rows(feature)
    assert blocks is not None
    return blocks.astype(np.int64) * count // (int(blocks.max()) + 1)


def count_bundles(most: int) -> int:
    if most > MOST_JACKKNIFE_BUNDLES:
        return _USUAL_BUNDLES
    return most if most > 1 else 0


class Jackknife:
    """Collects one scorer's passes. A pass that is never added counts as the baseline."""

    def __init__(
        self,
        reader: ScoreReader,
        plan: _core.Plan,
        n_features: int,
        most_bundles: int,
        whole: Part,
        baseline: Evaluate,
    ) -> None:
        self._reader, self._plan, self._n_bundles = reader, plan, count_bundles(most_bundles)
        self._whole = whole
        self._bundles: Bundles | None = None
        self._is_mean: bool | None = None
        """Whether the baseline score is a mean over rows or a sum, if it is either."""
        self._baseline, self._no_interval = reader.baseline, None
        distinct = range(1 if plan.is_shared else n_features)
        try:
            before = np.array([self._influence(at, baseline, self._baseline) for at in distinct])
            # An influence is the opposite of what deleting its bundle does.
            self._no_interval = why_order_matters(reader, whole, baseline, -before[0])
        except Exception as error:
            # It has just scored all rows, so it is tied to them, as by an array of its own.
            self._no_interval = f"the scorer fails on a part of the rows ({type(error).__name__})"
            self._n_bundles, before = 0, np.empty((1, 0, len(self._baseline)))
        self._before = np.broadcast_to(before, (n_features, *before.shape[1:]))
        self._after = self._before.copy()
        self._scores = np.tile(self._baseline, (n_features, plan.n_passes, 1))

    def add(self, feature: int, pass_index: int, evaluate: Evaluate) -> None:
        self._scores[feature, pass_index] = scores = self._reader.numbers(evaluate(self._whole))
        if self._n_bundles:
            change = self._influence(feature, evaluate, scores) - self._before[feature]
            self._after[feature] += change / self._plan.n_passes

    def estimates(self) -> dict[str | None, Estimate]:
        """Return the estimates by the scorer's own keys, or under None if it gives one number."""
        importances = self._baseline - self._scores
        return {
            key: Estimate.of_influence(
                self._baseline[at],
                *(each[..., at] for each in (importances, self._before, self._after)),
                shares_blocks=self._plan.is_shared,
                no_interval=self._no_interval,
            )
            for at, key in enumerate(self._reader.keys)
        }

    def _influence(self, feature: int, evaluate: Evaluate, scores: Any) -> Floats:
        if not self._n_bundles:
            return np.empty((0, len(scores)))
        bundles = self._bundles_of(0 if self._plan.is_shared else feature)
        # The whole pass has just been checked.
        with config_context(assume_finite=True, skip_parameter_validation=True):
            without = self._without_each(bundles, evaluate, scores)
        return influence_of_deletions(scores, without, bundles.shares)

    def _without_each(self, bundles: Bundles, evaluate: Evaluate, scores: Any) -> Floats:
        """Return the score without each bundle."""
        if (derived := self._from_each_alone(bundles, evaluate, scores)) is not None:
            return derived
        without = np.array(
            [self._reader.numbers(evaluate(part)) for part in bundles.without_each()]
        )
        if scores is not self._baseline or bundles.feature or (without == scores).all(axis=0).any():
            return without
        for is_mean in (True, False):
            if _adds_up(bundles.factors(is_mean=is_mean)[1], without, (len(without) - 1) * scores):
                self._is_mean = is_mean
                # A pass that changes nothing must give the baseline's very bits.
                if (derived := self._from_each_alone(bundles, evaluate, scores)) is not None:
                    return derived
        self._is_mean = None
        return without

    def _from_each_alone(self, bundles: Bundles, evaluate: Evaluate, scores: Any) -> Floats | None:
        """Derive those scores from the bundles' own, if this pass's score is their mean or sum."""
        if self._is_mean is not None and bundles.can_stand_alone:
            own, rest = bundles.factors(is_mean=self._is_mean)
            # A metric may refuse a bundle that lacks a class.
            with suppress(Exception):
                alone = np.array(
                    [self._reader.numbers(evaluate(part)) for part in bundles.each_alone]
                )
                if _adds_up(own, alone, scores):
                    return (scores - own * alone) / rest
        return None

    def _bundles_of(self, feature: int) -> Bundles:
        if self._bundles is None or self._bundles.feature != feature:
            self._bundles = Bundles(self._plan, feature, self._n_bundles, self._whole)
        return self._bundles


def _adds_up(factors: Floats, parts: Floats, totals: Any) -> bool:
    """Tell if the weighted parts give the totals, but for far less than they differ by."""
    with np.errstate(all="ignore"):
        rounding = 4e-7 if (parts.astype(np.float32) == parts).all() else 1e-14
        gaps = np.abs((factors * parts).sum(axis=0) - totals)
        return bool((gaps <= 1e-7 * np.ptp(parts, axis=0) + rounding * np.abs(totals)).all())
