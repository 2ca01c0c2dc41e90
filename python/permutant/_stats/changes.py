"""Tests of whether a value differs between two independent sets of rows.

References
----------
Welch (1947). The generalization of Student's problem when several different population variances
are involved. Biometrika 34(1-2).
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr, stdtrit

from .intervals import Floats, Spread, ratio_or_zero


@dataclass(frozen=True, eq=False)
class Changes:
    """Values with their standard errors and degrees of freedom. Columns are before and after."""

    values: Floats
    errors: Floats
    degrees: Floats

    @classmethod
    def between(cls, before: Spread, after: Spread, factor: float = 1.0) -> "Changes":
        """Hold the values after against a multiple of those before."""
        return cls(
            np.column_stack([factor * before.centres, after.centres]),
            np.column_stack([factor * before.errors, after.errors]),
            np.column_stack([before.degrees, after.degrees]),
        )

    @property
    def differences(self) -> Floats:
        return self.values[:, 1] - self.values[:, 0]

    def p_values(self) -> Floats:
        """Test for a change in either direction, by Welch's t."""
        errors, degrees = self._welch()
        p_values = 2 * stdtr(degrees, -np.abs(ratio_or_zero(self.differences, errors)))
        # A perfect ROC AUC and that of a constant both have no error, and yet they differ.
        differs = ~np.isclose(self.values[:, 0], self.values[:, 1], rtol=1e-9, atol=1e-12)
        return np.where((errors == 0) & differs, 0.0, p_values)

    def p_values_of_fall(self) -> Floats:
        """Test, one-sided, for a value that is lower afterwards."""
        halves = self.p_values() / 2
        return np.where(self.differences < 0, halves, 1 - halves)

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


def error_on_other_rows(error: float, n_rows: int, n_other_rows: int) -> float:
    """Return the error that an estimate would have on another number of the same kind of rows."""
    return float(error * np.sqrt(n_rows / n_other_rows))
