"""Errors for a stream, whose rows borrow their values from one sample of all rows.

An importance is then a mean over pairs of a row and a donor. Its error comes from both, and most
of it from the donors, as they are fewer. So each swap is added to the *cells* of both its rows.
Random bundles of rows are cells, and so are the labels of groups or times. Counting a swap in two
cells counts its own variance twice, which is taken off as in two-way clustering.

References
----------
Cameron, Gelbach and Miller (2011). Robust inference with multiway clustering. Journal of Business
and Economic Statistics 29(2).
"""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from .._inputs.row_dependence import Rule
from .estimate import MOST_BUNDLES, Estimate
from .intervals import Floats, ratio_or_zero
from .labels import LabelSums

Shape = Literal["mean", "root", "explained"]
"""How a mean loss makes a score: as it is, by its root, or as a share of the variance of y."""

_BUNDLES, _LABELS = slice(MOST_BUNDLES), slice(MOST_BUNDLES, None)


@dataclass(frozen=True, eq=False)
class StreamSums:
    """Weighted sums for one metric. Cells count the bundles first, and then the labels."""

    of_rows: Floats
    """By cell, with a row each for the weight, the loss, a *companion* and its square. That is
    y for explained variance, and the loss under the model's own odds if those were undone."""
    by_pass: Floats
    """The changes of loss. Here and below a row is a feature, and the last the swaps' weight."""
    by_cell: Floats
    squares: Floats
    """Of the single swaps."""
    slopes: Floats
    """How the total change of loss moves with each number that was fitted for the loss."""
    own_slopes: Floats
    """The same for the total loss of the untouched rows."""

    def __add__(self, other: "StreamSums") -> "StreamSums":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return StreamSums(*(own + others for own, others in pairs))

    @property
    def bundle_weights(self) -> Floats:
        return self.of_rows[0, _BUNDLES]

    @property
    def weight(self) -> float:
        return float(self.bundle_weights.sum())

    def mean_of_rows(self, at: int) -> tuple[float, Floats]:
        """Return the mean of one row of `of_rows`, with each cell's influence on it."""
        mean = self.of_rows[at, _BUNDLES].sum() / self.weight
        return float(mean), (self.of_rows[at] - mean * self.of_rows[0]) / self.weight

    def of_companion(self) -> "StreamSums":
        """Return sums whose loss is the companion."""
        return replace(self, of_rows=self.of_rows[[0, 2, 2, 3]], own_slopes=0 * self.own_slopes)


def estimate_of_stream(
    sums: StreamSums, shape: Shape, top: float, fitted: Floats, rule: Rule | None
) -> Estimate:
    """Take the score of no loss as `top`, and each cell's influence on the `fitted` numbers."""
    swap_weight, n_passes = sums.by_pass[-1].sum(), sums.by_pass.shape[1]
    loss, on_loss = sums.mean_of_rows(1)
    on_loss = on_loss + sums.own_slopes @ fitted / sums.weight
    # A few rows of one group may have drawn no donor from another.
    scale = 1 / swap_weight if swap_weight else 0.0
    passes = sums.by_pass[:-1] * n_passes * scale
    changes = passes.mean(axis=1, keepdims=True)
    on_changes = (
        sums.by_cell[:-1] - changes * sums.by_cell[-1] + sums.slopes[:-1] @ fitted
    ) * scale
    twice = (sums.squares[:-1] - changes[:, 0] ** 2 * sums.squares[-1]).clip(0) * scale**2

    # The score is top - before, and a swap lowers it by `slope` for each unit of loss.
    if shape == "root":
        before, after = np.sqrt(loss), np.sqrt((loss + changes).clip(0))
        passes = ratio_or_zero(passes, np.broadcast_to(before + after, passes.shape))
        slope, on_before = (
            ratio_or_zero(0.5 + 0 * after, after),
            on_loss * (before and 0.5 / before),
        )
        on_falls = slope * (on_loss + on_changes) - on_before
    else:
        divisor, on_divisor = _variance(sums) if shape == "explained" else (1.0, 0 * on_loss)
        before, passes, slope = loss / divisor, passes / divisor, np.full_like(changes, 1 / divisor)
        on_before = (on_loss - before * on_divisor) / divisor
        on_falls = (on_changes - changes / divisor * on_divisor) / divisor
    twice = twice * slope[:, 0] ** 2

    estimate = _of_bundles(top - before, passes, -on_before, on_falls, twice)
    if rule is None:
        return estimate
    of_ratios = ratio_or_zero(twice, (estimate.baseline_score - estimate.means) ** 2)
    labels = LabelSums(
        rule,
        baseline=-on_before[_LABELS],
        row_shares=sums.of_rows[0, _LABELS] / sums.weight,
        falls=on_falls[:, _LABELS],
        swap_shares=sums.by_cell[-1:, _LABELS] * scale,
        counted_twice=np.column_stack([twice, of_ratios]),
    )
    return estimate.with_labels(labels)


def _variance(sums: StreamSums) -> tuple[float, Floats]:
    (mean, on_mean), (square, on_square) = sums.mean_of_rows(2), sums.mean_of_rows(3)
    if square <= mean**2:
        raise ValueError("y is constant among the scored rows, so R² is not defined.")
    return square - mean**2, on_square - 2 * mean * on_mean


def _of_bundles(
    score: float, passes: Floats, on_score: Floats, on_falls: Floats, twice: Floats
) -> Estimate:
    """Return the estimate for independent rows."""
    on_score, on_falls = on_score[_BUNDLES], on_falls[:, _BUNDLES]
    # What is counted twice is at most half of all.
    kept = 1 - ratio_or_zero(twice, np.square(on_falls).sum(axis=1)).clip(max=0.5)
    after = on_score - on_falls * np.sqrt(kept)[:, np.newaxis]
    return Estimate.of_influence(float(score), passes, on_score, after)
