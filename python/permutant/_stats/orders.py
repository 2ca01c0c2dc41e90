"""Shapley values from the importances of growing sets of features, along a few random orders."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from .changes import welch_degrees
from .estimate import Estimate
from .intervals import Spread, ratio_or_zero
from .labels import scaled_to
from .totals import Influences


def mean_over_orders(estimate: Estimate, draws: Sequence[sparse.csr_array]) -> Estimate:
    """Take the importances of sets of columns, and return the mean rise at each feature's step.

    Each independent draw of orders is a matrix that turns the importances into rises. The spread
    between the draws is added to the sampling error.
    """
    (independent, sums), matrix = Influences.of(estimate), sum(draws[1:], draws[0]) / len(draws)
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
    of_orders = np.var([each @ estimate.means for each in draws], axis=0, ddof=1) / len(draws)
    variances = sampling.variances + of_orders
    share = ratio_or_zero(of_orders, variances)
    degrees = welch_degrees(
        np.column_stack([1 - share, share]),
        np.column_stack([sampling.degrees.clip(1), np.full(len(share), len(draws) - 1.0)]),
    )
    skewness = sampling.skewness * (1 - share) ** 1.5
    spread = Spread.of_variances(sampling.centres, variances, skewness, degrees)
    bundles = scaled_to(combined.bundles, spread)
    combined = replace(combined, moments=spread.moments, degrees=degrees, bundles=bundles)
    # The sets with and without an idle feature cancel but for their last bits.
    rounding = 1e-13 * np.abs(estimate.means).max()
    return combined.with_zeros(np.maximum(np.abs(spread.centres), spread.errors) <= rounding)
