"""Tests of whether a value differs between two independent sets of rows.

References
----------
Welch (1947). The generalization of Student's problem when several different population variances
are involved. Biometrika 34(1-2).
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr, stdtrit

from .intervals import Floats, ratio_or_zero


@dataclass(frozen=True, eq=False)
class Changes:
    """Values with their standard errors and degrees of freedom. Columns are before and after."""

    values: Floats
    errors: Floats
    degrees: Floats

    @property
    def differences(self) -> Floats:
        return self.values[:, 1] - self.values[:, 0]

    def p_values(self) -> Floats:
        """Test for a change in either direction, by Welch's t."""
        errors, degrees = self._welch()
        return 2 * stdtr(degrees, -np.abs(ratio_or_zero(self.differences, errors)))

    def interval(self, level: float) -> Floats:
        errors, degrees = self._welch()
        margins = np.outer(errors * stdtrit(degrees, (1 + level) / 2), [-1, 1])
        return self.differences[:, np.newaxis] + margins

    def _welch(self) -> tuple[Floats, Floats]:
        errors = error_of_difference(*self.errors.T)
        is_known = errors[:, np.newaxis] > 0
        shares = np.divide(
            self.errors, errors[:, np.newaxis], out=np.ones_like(self.errors), where=is_known
        )
        return errors, welch_degrees(shares**2, self.degrees.clip(1))


def error_of_difference(first: Floats, second: Floats) -> Floats:
    """Take the errors of two independent estimates, whose variances add up."""
    return np.hypot(first, second)


def welch_degrees(shares: Floats, degrees: Floats) -> Floats:
    """Return the degrees of freedom of sums of variances, from each part's share in a column."""
    return 1 / (shares**2 / degrees).sum(axis=1)


def error_of_share_difference(shares: tuple[float, float], counts: tuple[int, int]) -> float:
    """Return the binomial error of the difference of two shares, if both come from one rate."""
    pooled = (shares[0] * counts[0] + shares[1] * counts[1]) / sum(counts)
    return float(np.sqrt(max(0, pooled * (1 - pooled)) * (1 / counts[0] + 1 / counts[1])))
