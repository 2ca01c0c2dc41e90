"""How likely some coincidences are, if rows are dealt out at random.

The report and `drift` ask this before they raise an alarm.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln, ndtr, stdtr

from .intervals import Floats, Spread, ratio_or_zero


def chance_of_one_arrangement(class_sizes: NDArray[np.intp]) -> float:
    """Return the chance that shuffled labels all land in their places: ∏ size! / n!."""
    return float(np.exp(gammaln(class_sizes + 1).sum() - gammaln(class_sizes.sum() + 1)))


def chance_of_all_in_one_sample(count: Any, share: Any) -> Any:
    """Return the chance that this many rows all fall into a sample that has this share of all."""
    return share**count


def chance_of_shared_rows(n_shared: int, sizes: NDArray[np.intp], share: float) -> float:
    """Return the chance that a random split leaves this many held-out rows a twin in training.

    `sizes` counts the copies of each distinct row in both sets together, and `share` of all rows
    are held out. Of m copies, a binomial number H is held out. They all have a twin unless H = m,
    so the S that do have E[S] = m q - m q^m, and E[S²] = E[S H] = E[H²] - m² q^m. The number of
    held-out rows is fixed, which removes the part of the variance that it explains. The tail is
    normal, with a correction for continuity.
    """
    m, q = sizes.astype(np.float64), share
    means = m * q - m * q**m
    squares = m * q * (1 - q) + (m * q) ** 2 - m**2 * q**m
    covariance = (squares - means * m * q).sum()
    variance = (squares - means**2).sum() - covariance**2 / (m.sum() * q * (1 - q))
    excess = n_shared - 0.5 - means.sum()
    return float(ndtr(-excess / np.sqrt(variance))) if variance > 0 else 1.0


def chance_of_share_difference(shares: tuple[float, float], counts: tuple[int, int]) -> float:
    """Test that two shares of rows come from one rate, by twice the tail of Fisher's exact test."""
    from scipy.stats import hypergeom

    first, second = (round(share * count) for share, count in zip(shares, counts, strict=True))
    drawn = sum(counts), first + second, counts[0]
    return min(1.0, 2 * min(hypergeom.cdf(first, *drawn), hypergeom.sf(first - 1, *drawn)))


def chance_of_mean_difference(
    difference: float, spreads: tuple[float, float], counts: tuple[float, float]
) -> float:
    """Test that two samples have one mean, by Student's t with the larger spread for both.

    A small sample that lacks a population's rare values has a spread that is too small.
    """
    error = max(spreads) * np.sqrt(1 / counts[0] + 1 / counts[1])
    return float(2 * stdtr(min(counts) - 1, -abs(difference) / error))


def chance_of_count_ratio(larger: float, smaller: float) -> float:
    """Test that two counts of rare things have one mean. Each has at most Poisson's variance."""
    return float(2 * ndtr(-(larger - smaller) / np.sqrt(larger + smaller)))


def count_moving_rows(spread: Spread, bundles: Floats) -> Floats:
    """Return about the fewest rows with unusual values whose swaps can have made each importance.

    There are two bounds, both from the Cauchy-Schwarz inequality. If k of G blocks are not zero,
    their t statistic has t² / (1 + t² / G) <= k. It takes about -G log(1 - k / G) random rows to
    reach k blocks, which makes G log(1 + t² / G). And the influences b have (Σ b²)² / Σ b⁴ <= k,
    but for the little influence that centring gives to the other blocks.
    """
    n_blocks, t = spread.degrees + 1, ratio_or_zero(spread.centres, spread.errors)
    by_size = n_blocks * np.log1p(t**2 / n_blocks)
    squares = ratio_or_zero(bundles, np.abs(bundles).max(axis=1, keepdims=True)) ** 2
    return np.maximum(by_size, ratio_or_zero(squares.sum(axis=1) ** 2, (squares**2).sum(axis=1)))


def are_jointly_unlikely(chances: Floats, limit: float) -> NDArray[np.bool_]:
    """Mark the least likely events, as long as their chances add up to at most the limit.

    By Boole's inequality, any of them then happens with at most that chance. This spends nothing
    on events that are all but impossible, unlike an equal part of the limit for each.
    """
    ordered = np.sort(chances, axis=None)
    beyond = ordered[ordered.cumsum() > limit]
    return chances < (beyond[0] if len(beyond) else np.inf)
