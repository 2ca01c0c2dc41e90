"""The mean over the members of a forest, each of which was scored on its own out-of-bag rows."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from operator import add

import numpy as np

from .estimate import Estimate, rebundle
from .intervals import Floats
from .labels import LabelSums


class MeanOfMembers:
    """A running mean. All members use the same blocks, so their influences add up."""

    def __init__(self) -> None:
        self._count = 0
        self._total: Estimate | None = None
        self._shares: Floats | None = None
        self._by_label: LabelSums | None = None

    def add(self, estimate: Estimate, block_shares: Floats) -> None:
        """Take a member's estimate, and each block's share of that member's weight."""
        if estimate.by_label:
            estimate, sums = estimate.by_label
            sums = _shifted_labels(sums, estimate, 1)
            self._by_label = sums if self._by_label is None else self._by_label + sums
        # A metric that falls back to Python for one member has fewer bundles there.
        count = min(estimate.n_bundles, (self._total or estimate).n_bundles)
        shares = rebundle(block_shares[np.newaxis], count)
        # A member's influences are about its own mean, and have to be about the common one.
        uncentred = _shifted(estimate, shares)
        self._total = uncentred if self._total is None else self._total + uncentred
        self._shares = shares if self._shares is None else rebundle(self._shares, count) + shares
        self._count += 1

    def estimate(self) -> Estimate:
        assert self._total is not None
        assert self._shares is not None
        mean = _shifted(self._total.scaled(1 / self._count), -self._shares / self._count)
        if self._by_label is None:
            return mean
        return mean.with_labels(_shifted_labels(self._by_label.scaled(1 / self._count), mean, -1))


def mean_of_labels(parts: Sequence[tuple[Estimate, LabelSums]], mean: Estimate) -> LabelSums:
    """Return each label's influence on the mean of several estimates, each with its own sums."""
    uncentred = (_shifted_labels(sums, estimate, 1) for estimate, sums in parts)
    return _shifted_labels(reduce(add, uncentred).scaled(1 / len(parts)), mean, -1)


def _shifted_labels(sums: LabelSums, estimate: Estimate, sign: int) -> LabelSums:
    """Add to each label's influence its share of the estimate itself, or take that away."""
    return replace(
        sums,
        baseline=sums.baseline + sign * estimate.baseline_score * sums.row_shares,
        falls=sums.falls + sign * estimate.means[:, np.newaxis] * sums.swap_shares,
    )


def _shifted(estimate: Estimate, shares: Floats) -> Estimate:
    """Add to each bundle's influence its share of the estimate itself."""
    count = shares.shape[1]
    before = rebundle(estimate.baseline_bundles, count) + estimate.baseline_score * shares
    falls = rebundle(estimate.bundles, count) + estimate.means[:, np.newaxis] * shares
    return _with_influence(estimate, before, falls)


def allow_for_shared_rows(estimate: Estimate) -> Estimate:
    """Widen the errors, as each row has also trained the members that score the other rows.

    Two neighbours predict each other, so their errors come in pairs, which the spread of blocks
    counts only once. That at most doubles the variance. A swap parts the neighbours, so it also
    adds no more than the variance of the baseline score.
    """
    estimate, sums = estimate.by_label or (estimate, None)
    before = np.broadcast_to(estimate.baseline_bundles, estimate.bundles.shape)
    own, paired = (np.square(each).sum(axis=1) for each in (estimate.bundles, before))
    share = np.divide(paired, own, out=np.ones_like(own), where=own > paired)
    factor = np.sqrt(1 + share)[:, np.newaxis]
    widened = _with_influence(estimate, factor * before, factor * estimate.bundles)
    if sums is None:
        return widened
    baseline, twice = factor[0] * sums.baseline, factor**2 * sums.counted_twice
    falls = factor * sums.falls
    return widened.with_labels(replace(sums, baseline=baseline, falls=falls, counted_twice=twice))


def _with_influence(estimate: Estimate, before: Floats, falls: Floats) -> Estimate:
    return Estimate.of_influence(
        estimate.baseline_score,
        estimate.importances,
        before,
        before - falls,
        no_interval=estimate.no_interval,
    )
