"""Errors for rows that depend on one another, from the influence of labelled sets of rows.

A *label* is a group, a bundle of groups or a stretch of time. Labels are taken to be independent.
A swap ties two of them together, so its influence is added to the label of its recipient and to
that of its donor, as for any U-statistic (Hoeffding, 1948).

References
----------
Efron and Stein (1981). The jackknife estimate of variance. Annals of Statistics 9(3).
Gasser, Sroka and Jennen-Steinmetz (1986). Residual variance and residual pattern in nonlinear
regression. Biometrika 73(3).
Hoeffding (1948). A class of statistics with asymptotically normal distribution. Annals of
Mathematical Statistics 19(3).
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._compat import cached_property
from .._inputs.row_dependence import FEWEST_LABELS, Rule
from .intervals import Floats, Spread, ratio_or_zero

FEW_DEGREES = 9
"""Below this many degrees of freedom, an interval over groups may be too short."""

_STRETCH_COUNTS, _FEWEST_STRETCHES = (64, 32, 16), 8
_RESAMPLED_STRETCHES = 32
_MOST_NEIGHBOUR_CORRELATION = 0.2
# A sort leaves jumps that look like dependence of any strength, so its widening has a limit.
_MOST_WIDENING_IF_SORTED = 4.0
# A label that takes part in nearly every swap cannot be deleted.
_MOST_SHARE = 0.95
_BY_LABEL = ("baseline", "row_shares", "falls", "swap_shares")


@dataclass(frozen=True, eq=False)
class LabelSums:
    """The influence of each label. The last axis of every array counts the labels."""

    rule: Rule
    baseline: Floats
    """On the baseline score."""
    row_shares: Floats
    """Each label's share of the weight of the scored rows. In a sum of estimates, these shares and
    those of the swaps add up too."""
    falls: Floats
    """On each feature's importance."""
    swap_shares: Floats
    """For each feature: the share of the swaps' weight that a label receives, plus that which it
    lends. One row may stand for all features."""
    counted_twice: Floats
    """For each feature: how far the squares of the labels' influence overstate the variance of the
    importance, and of the logarithm of the ratio.

    The part of a swap that is due to neither row alone enters the labels of both (Efron and
    Stein). Its variance shows as the excess of the rows' squared influence over the blocks'."""

    @classmethod
    def of_sums(
        cls, rule: Rule, sums: _core.Sums, *, row_shares: Floats, swap_shares: Floats
    ) -> "LabelSums":
        block_squares = np.column_stack([sums.moments[:, 0], sums.ratio_moments[:, 0]])
        twice = (sums.row_squares - block_squares).clip(0)
        return cls(rule, sums.baseline_labels, row_shares, sums.labels, swap_shares, twice)

    @property
    def count(self) -> int:
        return len(self.baseline)

    @property
    def why_no_interval(self) -> str | None:
        if (count := np.count_nonzero(self.row_shares)) >= FEWEST_LABELS:
            return None
        what = "groups" if self.rule == "groups" else "distinct times"
        return f"an error needs at least {FEWEST_LABELS} {what}, but the rows have {count}"

    def spread(self, independent: Spread) -> Spread:
        """Return the errors of the importances, given those for independent rows."""
        twice = self.counted_twice[:, 0]
        return _spread(self.rule, self.falls, self._shares, twice, independent, self._n_stretches)

    def log_ratio_spread(self, influence: Floats, independent: Spread) -> Spread:
        """Do the same for the logarithms of the ratios. Time is cut as for the importances."""
        twice = self.counted_twice[:, 1]
        return _spread(self.rule, influence, self._shares, twice, independent, self._n_stretches)

    def baseline_spread(self, independent: Spread) -> Spread:
        shares = self.row_shares[np.newaxis] / self.row_shares.sum()
        return _spread(self.rule, self.baseline[np.newaxis], shares, np.zeros(1), independent)

    def falls_to(self, others: Sequence["LabelSums"]) -> "LabelSums":
        """Return the sums for how far other baseline scores on the same rows lie below this one."""
        count = min(each.count for each in (self, *others))
        own = self.merged(count)
        falls = own.baseline - np.array([each.merged(count).baseline for each in others])
        twice = np.zeros((len(others), 2))
        shares = own.row_shares[np.newaxis]
        return replace(own, falls=falls, swap_shares=shares, counted_twice=twice)

    def take(self, features: Any) -> "LabelSums":
        return replace(self, **{name: each[features] for name, each in self._by_feature().items()})

    def scaled(self, factor: float) -> "LabelSums":
        scaled = {name: factor * getattr(self, name) for name in _BY_LABEL}
        return replace(self, **scaled, counted_twice=self.counted_twice * [factor**2, 1])

    def __add__(self, other: "LabelSums") -> "LabelSums":
        """Add two on the same rows. What is then counted twice is not known, and stays in."""
        first, second = (each.merged(min(self.count, other.count)) for each in (self, other))
        sums = {name: getattr(first, name) + getattr(second, name) for name in _BY_LABEL}
        return replace(self, **sums, counted_twice=np.zeros_like(self.counted_twice))

    def merged(self, count: int) -> "LabelSums":
        """Join labels into `count`, just as fewer labels would have been given to the rows."""
        if count == self.count:
            return self
        old = np.arange(self.count)
        new = old % count if self.rule == "groups" else old * count // self.count
        return self.joined(new, count)

    def joined(self, new: NDArray[np.intp], count: int) -> "LabelSums":
        """Give each label a new one, below `count`."""
        joins = np.equal.outer(new, np.arange(count)).astype(np.float64)
        return replace(self, **{name: getattr(self, name) @ joins for name in _BY_LABEL})

    @staticmethod
    def join_features(parts: Sequence["LabelSums"], order: NDArray[np.intp]) -> "LabelSums":
        arrays = [part._by_feature() for part in parts]
        joined: dict[str, Any] = {
            name: np.concatenate([each[name] for each in arrays])[order] for name in arrays[0]
        }
        return replace(parts[0], **joined)

    @cached_property
    def _n_stretches(self) -> NDArray[np.intp] | None:
        return _count_stretches(self.falls) if self.rule == "time" else None

    @property
    def _shares(self) -> Floats:
        return self.swap_shares / self.row_shares.sum()

    def _by_feature(self) -> dict[str, Any]:
        shares = np.broadcast_to(self.swap_shares, self.falls.shape)
        return {"falls": self.falls, "swap_shares": shares, "counted_twice": self.counted_twice}


def _spread(
    rule: Rule,
    influence: Floats,
    shares: Floats,
    counted_twice: Floats,
    independent: Spread,
    n_stretches: NDArray[np.intp] | None = None,
) -> Spread:
    """Return the error of each row of `influence`, which is never below that of independent rows.

    Time is cut into `n_stretches` for each row, by default into as many as suit its influence.
    """
    if rule == "groups":
        variances, skewness, degrees = _jackknife(influence, shares)
    elif rule == "time":
        counts = _count_stretches(influence) if n_stretches is None else n_stretches
        variances, skewness, degrees = _over_long_stretches(influence, shares, counts)
    else:
        variances, skewness, degrees = _around_a_trend(influence)
    variances = np.maximum(variances - counted_twice, independent.variances)
    if rule == "sorted order":
        variances = np.minimum(variances, _MOST_WIDENING_IF_SORTED**2 * independent.variances)
        skewness = independent.skewness
    return Spread.of_variances(independent.centres, variances, skewness, degrees)


def bundles_by_label(rule: Rule, influence: Floats, spread: Spread) -> Floats:
    """Return influences for resampling: those of the labels, scaled to give the errors."""
    count = influence.shape[1]
    bundles = _join_neighbours(
        influence, min(count, _RESAMPLED_STRETCHES) if rule == "time" else count
    )
    bundles = bundles - bundles.mean(axis=1, keepdims=True)
    return scaled_to(bundles, spread)


def scaled_to(bundles: Floats, spread: Spread) -> Floats:
    """Scale each row so that its squares add up as those behind the spread do."""
    scale = np.sqrt(ratio_or_zero(spread.moments[:, 0], _dots(bundles, bundles)))
    return bundles * scale[:, np.newaxis]


def _jackknife(influence: Floats, shares: Floats) -> Floats:
    """Return the variance, the skewness and the degrees of freedom from deleting each label.

    Deleting a share s of a mean moves it by its influence over 1 - s. Labels of unequal size count
    as many as equal ones that have the same sum of squared shares (Kish's effective number).
    """
    moves = influence / (1 - np.minimum(shares, _MOST_SHARE))
    count = np.maximum((shares > 0).sum(axis=1), 1)
    variances = _dots(moves, moves) * (count - 1) / count
    effective = ratio_or_zero(shares.sum(axis=1) ** 2, _dots(shares, shares))
    degrees = np.maximum(effective - 1, np.ones(len(moves)))
    return np.array([variances, _skewness(moves), degrees])


def _over_long_stretches(influence: Floats, shares: Floats, counts: NDArray[np.intp]) -> Floats:
    """Take a jackknife over this many stretches for each row."""
    found = np.empty((3, len(influence)))
    for count in set(counts.tolist()):
        rows = counts == count
        own_shares = shares if len(shares) == 1 else shares[rows]
        found[:, rows] = _jackknife(
            *(_join_neighbours(each, count) for each in (influence[rows], own_shares))
        )
    return found


def _count_stretches(influence: Floats) -> NDArray[np.intp]:
    """Return, for each row, the most stretches whose halves and quarters look independent."""
    look_independent = {}
    counts = np.full(len(influence), min(influence.shape[1], _FEWEST_STRETCHES))
    while (count := influence.shape[1]) >= 2 * min(_STRETCH_COUNTS):
        lagged, squares = _dots(influence[:, 1:], influence[:, :-1]), _dots(influence, influence)
        look_independent[count] = lagged <= _MOST_NEIGHBOUR_CORRELATION * squares
        influence = _join_neighbours(influence, count // 2)
    for count in sorted(_STRETCH_COUNTS):
        if 4 * count in look_independent:
            counts[look_independent[4 * count] & look_independent[2 * count]] = count
    return counts


def _around_a_trend(influence: Floats) -> Floats:
    """Take the variance from second differences, in which a smooth trend cancels (Gasser et al.).

    A second difference of independent values has six times their variance. It has the correlations
    -2/3 and 1/6 with the next two, so m of them have m / (1 + 2 (4/9 + 1/36)) degrees of freedom.
    """
    differences = np.diff(influence, 2, axis=1)
    variances = influence.shape[1] * np.square(differences).mean(axis=1) / 6
    degrees = np.full(len(influence), differences.shape[1] * 18 / 35)
    return np.array([variances, _skewness(influence), degrees])


def _skewness(influence: Floats) -> Floats:
    centred = influence - influence.mean(axis=1, keepdims=True)
    return ratio_or_zero(_dots(centred * centred, centred), _dots(centred, centred) ** 1.5)


def _dots(first: Floats, second: Floats) -> Floats:
    return np.einsum("ij,ij->i", first, second)


def _join_neighbours(values: Floats, count: int) -> Floats:
    """Add up neighbours in twos, until each row has `count` values."""
    while values.shape[1] > count:
        values = values[:, ::2] + values[:, 1::2]
    return values
