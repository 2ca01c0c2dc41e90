"""Intervals and p-values from the moments of independent blocks."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaincc, ndtr, stdtr, stdtrit

from .findings import Findings, Floats

Counts = NDArray[Any]

ADJUSTMENTS = (None, "bh", "by", "holm")
FEWEST_BLOCKS = 3
SKEWED = 0.25
"""Beyond this skewness of an estimate, a few blocks decide it and its interval may be too short."""

# A sample's skewness is noisy, and too low under heavy tails. Intervals allow for each of these.
_SKEWNESS_FACTORS = (0.25, 1.0, 1.5)
# Without a floor, the p-values of nearly symmetric tables are too small far out in the tail.
_LEAST_TABLE_SKEWNESS = 0.001


def standard_errors(moments: Floats, n_blocks: Counts) -> Floats:
    return np.sqrt(moments[:, 0] * n_blocks / (n_blocks - 1))


def skewness(moments: Floats) -> Floats:
    """Return the skewness of each estimate."""
    return ratio_or_zero(moments[:, 1], moments[:, 0] ** 1.5)


def margins(moments: Floats, n_blocks: Counts, level: float) -> Floats:
    """Return what to add to each estimate for the two ends of its interval."""
    quantiles = np.outer(_t_quantiles(n_blocks, level), [1.0, -1.0])
    skew = np.multiply.outer(_SKEWNESS_FACTORS, skewness(moments))[..., np.newaxis]
    # The inverse of Hall's transformation, in a form that needs no division by the skewness.
    shifted = quantiles - skew / 6
    root = np.cbrt(1 + skew * shifted)
    ends = -3 * shifted / (root**2 + root + 1)
    widest = np.column_stack([ends[..., 0].min(axis=0), ends[..., 1].max(axis=0)])
    return standard_errors(moments, n_blocks)[:, np.newaxis] * widest


def widened(resampled: Floats, errors: Floats, n_groups: int, level: float) -> Floats:
    """Let a resampled end fall short of the t interval's only a little, as skewness is noisy."""
    plain = np.outer(errors, [-1, 1]) * stdtrit(n_groups - 1, (1 + level) / 2)
    return np.where(
        np.abs(resampled) < np.abs(plain),
        plain + _SKEWNESS_FACTORS[0] * (resampled - plain),
        resampled,
    )


def joint_bound(resampled: float, level: float, n_groups: int) -> float:
    """Turn a resampled bound in known standard errors into one in estimated standard errors."""
    return -float(stdtrit(n_groups - 1, min(ndtr(-resampled), (1 - level) / 2)))


def p_values(findings: Findings) -> Floats:
    """Test that an importance is not above zero. The more doubtful of two tests decides."""
    moments, tables, n_blocks = findings.moments, findings.tables, findings.n_blocks
    errors, skew = standard_errors(moments, n_blocks), skewness(moments)
    t = ratio_or_zero(findings.importances.mean(axis=1), errors)
    if tables is None:
        # Rare losses make a large t too likely, which Hall's transformation corrects.
        skew = np.minimum(skew, 0)
        second = stdtr(n_blocks - 1, -(t + skew * t**2 / 3 + skew**2 * t**3 / 27 + skew / 6))
    else:
        second = table_p_values(tables)
    return np.where(
        (errors == 0) | _is_rounding(findings), 1.0, np.maximum(stdtr(n_blocks - 1, -t), second)
    )


def screening_p_values(findings: Findings) -> Floats:
    """Take the permutation test alone where there is one, and one for features that raced out."""
    if findings.tables is not None:
        found = table_p_values(findings.tables)
    elif findings.groups.shape[1] < FEWEST_BLOCKS or findings.no_interval:
        found = np.ones(len(findings.moments))
    else:
        found = p_values(findings)
    raced_out = np.isnan(findings.importances[:, -1])
    return np.where(raced_out | _is_rounding(findings), 1.0, found)


def _is_rounding(findings: Findings) -> NDArray[np.bool_]:
    """Mark importances that cancel but for their last bits, which both tests would weigh."""
    return np.abs(findings.importances.mean(axis=1)) <= 1e-13 * abs(findings.baseline_score)


def table_p_values(tables: Floats) -> Floats:
    """Test that a feature is exchangeable within blocks, by a gamma curve with exact moments."""
    excess, variance, cumulant = tables.T
    skew = np.maximum(ratio_or_zero(cumulant, variance**1.5), _LEAST_TABLE_SKEWNESS)
    shape, z = 4 / skew**2, ratio_or_zero(excess, np.sqrt(variance))
    return np.where(variance == 0, 1.0, gammaincc(shape, np.maximum(0, shape + 2 * z / skew)))


def adjusted(p_values: Floats, method: str | None) -> Floats:
    if method is None:
        return p_values
    order = np.argsort(p_values)
    ordered, count, ranks = p_values[order], len(order), np.arange(1, len(order) + 1)
    if method == "holm":
        ordered = np.maximum.accumulate(ordered * ranks[::-1])
    else:
        penalty = (1 / ranks).sum() if method == "by" else 1.0
        ordered = np.fmin.accumulate((ordered * penalty * count / ranks)[::-1])[::-1]
    return np.minimum(ordered, 1.0)[np.argsort(order)]


def _t_quantiles(n_blocks: Counts, level: float) -> Floats:
    distinct, inverse = np.unique(n_blocks, return_inverse=True)
    return stdtrit(distinct - 1, (1 + level) / 2)[inverse]


def ratio_or_zero(numerator: Floats, denominator: Floats) -> Floats:
    return np.divide(numerator, denominator, out=np.zeros_like(numerator), where=denominator != 0)
