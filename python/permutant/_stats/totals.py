"""Estimates from weighted sums of a value of each swap, as the core's `Totals` hold them.

An estimate is the sum of the values over the sum of the weights. By the delta method, some rows
whose swaps add x to the first and w to the second have the influence (x - estimate * w) / total.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._inputs.row_dependence import Rule
from .estimate import Estimate
from .intervals import Floats, ratio_or_zero
from .labels import LabelSums


class Influences(NamedTuple):
    """An estimate for independent rows, and what it takes to allow for their dependence."""

    independent: Estimate
    sums: LabelSums | None

    @classmethod
    def of(cls, estimate: Estimate) -> "Influences":
        return cls(*(estimate.by_label or (estimate, None)))

    @property
    def estimate(self) -> Estimate:
        return self.independent.with_labels(self.sums) if self.sums else self.independent


@dataclass(frozen=True, eq=False)
class ScoredRows:
    """The rows that received the swaps. Each array has an entry for each."""

    scores: Floats
    """Their weighted mean is the baseline score."""
    weights: Floats
    bundles: NDArray[np.uint32]
    labels: NDArray[np.uint32] | None
    rule: Rule | None

    def take(self, rows: NDArray[np.intp]) -> "ScoredRows":
        labels = None if self.labels is None else self.labels[rows]
        return ScoredRows(
            self.scores[rows], self.weights[rows], self.bundles[rows], labels, self.rule
        )

    def influences(self, totals: _core.Totals) -> Influences:
        """Return the weighted mean of each of the values."""
        by_pass, by_bundle = totals.by_pass, totals.by_bundle
        per_weight = float(ratio_or_zero(np.ones(1), by_pass[-1].sum())[0])
        importances = by_pass[:-1] * (by_pass.shape[1] * per_weight)
        means = importances.mean(axis=1)
        falls = (by_bundle[:-1] - np.outer(means, by_bundle[-1])) * per_weight
        shares = self.weights / self.weights.sum()
        baseline = float(shares @ self.scores)
        on_baseline = shares * (self.scores - baseline)
        before = _sums(self.bundles, on_baseline, by_bundle.shape[1])
        independent = Estimate.of_influence(baseline, importances, before, before - falls)
        if self.labels is None or self.rule is None:
            return Influences(independent, None)

        by_label, (squares, products) = totals.by_label, totals.row_products.T
        swap_shares = by_label[-1] * per_weight
        falls = by_label[:-1] * per_weight - np.outer(means, swap_shares)
        # What a donor brings to a jackknife is known only nearly, which leaves a small offset.
        falls -= np.outer(falls.sum(axis=1), ratio_or_zero(swap_shares, swap_shares.sum()))
        row_squares = squares[:-1] - 2 * means * products[:-1] + means**2 * squares[-1]
        twice = (row_squares * per_weight**2 - independent.moments[:, 0]).clip(0)
        sums = LabelSums(
            self.rule,
            _sums(self.labels, on_baseline, len(swap_shares)),
            _sums(self.labels, shares, len(swap_shares)),
            falls,
            swap_shares[np.newaxis],
            # What is counted twice in the logarithm of a ratio is not known, and stays in.
            np.column_stack([twice, np.zeros_like(twice)]),
        )
        return Influences(independent, sums)


def _sums(units: NDArray[np.uint32], values: Floats, count: int) -> Floats:
    return np.asarray(np.bincount(units, values, count), np.float64)
