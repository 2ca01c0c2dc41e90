"""Shapley values from the importances of growing sets of features, along a few random orders."""

from dataclasses import replace

import numpy as np

from .changes import welch_degrees
from .estimate import Estimate
from .intervals import Floats, Spread, ratio_or_zero
from .labels import scaled_to
from .totals import Influences


def mean_over_orders(estimate: Estimate, steps: Floats) -> Estimate:
    """Take the importances of sets of columns, and return the mean rise at each feature's step.

    `steps` has the axes (independent draws, features, sets). Each draw's matrix turns the
    importances into rises. The spread between the draws is added to the sampling error.
    """
    (independent, sums), matrix = Influences.of(estimate), steps.mean(axis=0)
    before = independent.baseline_bundles[0]
    combined = Estimate.of_influence(
        independent.baseline_score,
        matrix @ independent.importances,
        before,
        before - matrix @ independent.bundles,
        no_interval=independent.no_interval,
    )
    if sums:
        # As large a part of a rise's variance is taken to be counted twice as of its sets'.
        part = ratio_or_zero(
            matrix**2 @ sums.counted_twice[:, 0], matrix**2 @ independent.moments[:, 0]
        )
        twice, shares = np.outer(part * combined.moments[:, 0], [1.0, 0.0]), sums.swap_shares[:1]
        sums = replace(sums, falls=matrix @ sums.falls, swap_shares=shares, counted_twice=twice)
    combined = Influences(combined, sums).estimate
    sampling = combined.spread
    of_orders = (steps @ estimate.means).var(axis=0, ddof=1) / len(steps)
    variances = sampling.variances + of_orders
    share = ratio_or_zero(of_orders, variances)
    degrees = welch_degrees(
        np.column_stack([1 - share, share]),
        np.column_stack([sampling.degrees.clip(1), np.full(len(matrix), len(steps) - 1.0)]),
    )
    skewness = sampling.skewness * (1 - share) ** 1.5
    spread = Spread.of_variances(sampling.centres, variances, skewness, degrees)
    bundles = scaled_to(combined.bundles, spread)
    return replace(
        combined, moments=spread.moments, degrees=degrees, bundles=bundles, by_label=None
    )
