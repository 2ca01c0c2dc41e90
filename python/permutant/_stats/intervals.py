"""Standard errors and confidence intervals, from the influence of independent blocks of rows.

The *influence* of some rows is what they add to an estimate's error, to first order. Influences sum
to zero, and the sum of their squares estimates the variance (Hampel, 1974).

References
----------
Hall (1992). On the removal of skewness by transformation. JRSS B 54(1).
Hampel (1974). The influence curve and its role in robust estimation. JASA 69(346).
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, stdtr, stdtrit

from .. import _core

Floats = NDArray[np.float64]

# Under light tails, the skewness of n blocks seldom exceeds this over the root of n.
_SKEWNESS_BY_CHANCE = 2.8
_SKEWNESS_LIMITS = (0.4, 0.8)
# A class is rare if it has fewer rows than this, and less than this part of an even share.
_FEWEST_OF_A_CLASS, _RARE_SHARE = 20, 0.2
# With more classes, none of them decides their mean.
_FEW_CLASSES = 10

# A sample's skewness is noisy, and too low under heavy tails. Intervals allow for each of these.
_SKEWNESS_FACTORS = (0.25, 1.0, 1.5)
_FEWEST_GROUPS_OF_A_CLASS = 8


@dataclass(frozen=True, eq=False)
class Spread:
    """A value for each feature, with what is known of its sampling error."""

    centres: Floats
    moments: Floats
    """The sums of the squares and of the cubes of the blocks' influence, in two columns."""
    degrees: Floats
    """The degrees of freedom: one fewer than the blocks, for a single run."""

    @classmethod
    def of_variances(
        cls, centres: Floats, variances: Floats, skewness: Floats, degrees: Floats
    ) -> "Spread":
        """Return the spread whose properties of these names have these values."""
        squares = variances * degrees / (degrees + 1)
        return cls(centres, np.column_stack([squares, skewness * squares**1.5]), degrees)

    @classmethod
    def join(cls, parts: list["Spread"]) -> "Spread":
        return cls(*map(np.concatenate, zip(*(vars(each).values() for each in parts), strict=True)))

    @property
    def variances(self) -> Floats:
        """Centring the influences costs one block, which the usual factor n / (n - 1) restores."""
        return ratio_or_zero(self.moments[:, 0] * (self.degrees + 1), self.degrees)

    @property
    def errors(self) -> Floats:
        return np.sqrt(self.variances)

    @property
    def skewness(self) -> Floats:
        return ratio_or_zero(self.moments[:, 1], self.moments[:, 0] ** 1.5)

    @property
    def is_skewed(self) -> NDArray[np.bool_]:
        """Marks the values that a few blocks decide, whose intervals may be too short."""
        limits = np.clip(_SKEWNESS_BY_CHANCE / np.sqrt(self.degrees + 1), *_SKEWNESS_LIMITS)
        return np.abs(self.skewness) > limits

    def interval(self, level: float) -> Floats:
        """Return both ends of a t interval with Hall's correction for skewness.

        Hall's g(t) = t + a t² / 3 + a² t³ / 27 + a / 6 is nearly symmetric for a skewness a. Its
        inverse is written here in a form that needs no division by a.
        """
        quantiles = np.outer(_t_quantiles(self.degrees, level), [1.0, -1.0])
        skew = np.multiply.outer(_SKEWNESS_FACTORS, self.skewness)[..., np.newaxis]
        shifted = quantiles - skew / 6
        root = np.cbrt(1 + skew * shifted)
        ends = -3 * shifted / (root**2 + root + 1)
        widest = np.column_stack([ends[..., 0].min(axis=0), ends[..., 1].max(axis=0)])
        return self.centres[:, np.newaxis] + self.errors[:, np.newaxis] * widest

    def t_test(self, *, corrects_skewness: bool = False) -> Floats:
        """Return one-sided p-values for centres above zero.

        Rare losses make a large t too likely. Hall's transformation corrects that, and is not
        applied where it would lower a p-value.
        """
        t = ratio_or_zero(self.centres, self.errors)
        if corrects_skewness:
            t = _hall(t, np.minimum(self.skewness, 0))
        return stdtr(self.degrees, -t)

    def two_sided_test(self) -> Floats:
        """Return the p-values that are below 1 - level just where `interval` leaves out zero."""
        t = ratio_or_zero(self.centres, self.errors)
        transformed = _hall(t, np.multiply.outer(_SKEWNESS_FACTORS, self.skewness))
        nearest = np.maximum(transformed.min(axis=0), -transformed.max(axis=0))
        return np.minimum(2 * stdtr(self.degrees, -nearest), 1.0)


def _hall(t: Floats, skew: Floats) -> Floats:
    return t + skew * t**2 / 3 + skew**2 * t**3 / 27 + skew / 6


@dataclass(frozen=True)
class Resampling:
    """The settings of a studentised bootstrap (Efron and Tibshirani, 1993, chapter 12)."""

    n_resamples: int
    level: float
    seed: int
    context: _core.Context

    def run(
        self, spread: Spread, bundles: Floats, *, are_shared: bool, are_labels: bool
    ) -> tuple[Floats, Floats]:
        """Return the intervals of the values and of their ranks, from the bundles' influence.

        Groups of unequal size and short stretches of time `are_labels` that have fewer degrees of
        freedom than their number suggests.
        """
        degrees = np.full(len(bundles), bundles.shape[1] - 1.0)
        if are_labels:
            degrees = np.minimum(degrees, spread.degrees)
        margins, bound = _core.bootstrap(
            bundles, self.n_resamples, self.level, self.seed, self.context
        )
        # The bound for all features together is in known standard errors, and ours are estimated.
        bound = -float(stdtrit(degrees.min(), min(ndtr(-bound), (1 - self.level) / 2)))
        centres = spread.centres
        ranks = _core.rank_intervals(centres.tolist(), bundles, bound, are_shared, self.context)
        # Skewness is noisy, so a resampled end may fall only a little short of the t interval's.
        plain = np.outer(spread.errors * _t_quantiles(degrees, self.level), [-1, 1])
        is_short = np.abs(margins) < np.abs(plain)
        margins = np.where(is_short, plain + _SKEWNESS_FACTORS[0] * (margins - plain), margins)
        return centres[:, np.newaxis] + margins, ranks.astype(np.float64)


def _t_quantiles(degrees: Floats, level: float) -> Floats:
    """Return how many standard errors a symmetric interval reaches to either side."""
    distinct, inverse = np.unique(degrees, return_inverse=True)
    return stdtrit(distinct, (1 + level) / 2)[inverse]


def why_class_is_too_rare(counts: NDArray[np.intp], *, each_class_counts: bool) -> str | None:
    """Say why there is no interval, if a handful of rows of a rare class decide a metric.

    The blocks then look alike but for those few, and their number overstates what is known. The
    limits are those at which simulated intervals fall below 92% coverage.
    """
    total, n_classes = int(counts.sum()), len(counts)
    if each_class_counts and n_classes <= _FEW_CLASSES:
        few, even_share, where = int(counts.min()), total / n_classes, "in the rarest class"
    else:
        few, even_share, where = total - int(counts.max()), total / 2, "outside the largest class"
    if not 0 < few < min(_FEWEST_OF_A_CLASS, _RARE_SHARE * even_share):
        return None
    return f"only {few} of {total} rows lie {where}, and an error needs {_FEWEST_OF_A_CLASS}"


def why_class_is_in_too_few_groups(
    classes: NDArray[np.intp], groups: NDArray[np.uint32]
) -> str | None:
    """Say the same if all rows outside the largest class lie in a handful of many groups."""
    few = len(np.unique(groups[classes != np.bincount(classes).argmax()]))
    total = np.count_nonzero(np.bincount(groups))
    if not 0 < few < min(_FEWEST_GROUPS_OF_A_CLASS, total / 3):
        return None
    return (
        f"only {few} of {total} groups have rows outside the largest class, and an error needs "
        f"{_FEWEST_GROUPS_OF_A_CLASS}"
    )


def shuffle_errors(passes: Floats) -> Floats:
    """Return the standard error of each row's mean over its passes, or NaN for a single pass."""
    degrees = passes.shape[1] - 1
    return passes.std(axis=1) / (np.sqrt(degrees) if degrees else np.nan)


def ratio_or_zero(numerator: Floats, denominator: Floats) -> Floats:
    return np.divide(numerator, denominator, out=np.zeros_like(numerator), where=denominator != 0)
