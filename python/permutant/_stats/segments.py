"""Errors for segments of the rows, and for how far each segment lies from the others.

A segment's estimate rests only on the bundles and labels that hold one of its rows, so those set
its degrees of freedom.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtr

from .estimate import Estimate
from .intervals import Floats, Spread, ratio_or_zero
from .labels import LabelSums
from .totals import Influences

FEWEST_ROWS = 20
"""A segment with fewer has no interval."""


@dataclass(frozen=True, eq=False)
class Segment:
    influences: Influences
    weight: float
    """What it counts in a mean over segments."""
    has_bundle: NDArray[np.bool_]
    """Marks the bundles that hold one of its rows."""

    @property
    def estimate(self) -> Estimate:
        independent, sums = self.influences
        degrees = np.minimum(independent.degrees, self.has_bundle.sum() - 1.0)
        own_sums = sums and _on_own_labels(sums, sums.row_shares > 0)
        return Influences(replace(independent, degrees=degrees), own_sums).estimate


def differences_from_rest(segments: Sequence[Segment]) -> Spread:
    """Return the importances less the weighted mean of the other segments', segment by segment."""
    weights = np.array([each.weight for each in segments])
    contrasts = -weights / (weights.sum() - weights)[:, np.newaxis]
    np.fill_diagonal(contrasts, 1.0)
    independent = [each.influences.independent for each in segments]
    centres = contrasts @ [each.means for each in independent]
    bundles = np.tensordot(contrasts, [each.bundles for each in independent], axes=1)
    squares = bundles * bundles
    moments = np.stack([squares.sum(axis=2), np.einsum("ijk,ijk->ij", squares, bundles)], axis=2)
    held = _smaller_side(np.array([each.has_bundle for each in segments]))
    degrees = np.broadcast_to(held.sum(axis=1, keepdims=True) - 1.0, centres.shape)
    spreads = map(Spread, centres, moments, degrees)
    all_sums = [each.influences.sums for each in segments if each.influences.sums]
    return Spread.join(list(_over_labels(spreads, all_sums, contrasts) if all_sums else spreads))


def pooled_test(differences: Spread, own: Sequence[Spread], sizes: Sequence[int]) -> Floats:
    """Return two-sided p-values with the errors that the differences had if all rows were alike.

    Where a few rows decide an importance, a small segment often has none of them. It then has a low
    importance and a low error of its own, which together look like a clear difference.
    """
    n_rows = np.array(sizes, np.float64)
    of_a_row = n_rows**2 @ [each.variances for each in own] / n_rows.sum()
    errors = np.sqrt(np.outer(1 / n_rows + 1 / (n_rows.sum() - n_rows), of_a_row)).ravel()
    return 2 * stdtr(differences.degrees, -np.abs(ratio_or_zero(differences.centres, errors)))


def _over_labels(
    independent: Iterable[Spread], all_sums: list[LabelSums], contrasts: Floats
) -> Iterator[Spread]:
    falls = np.tensordot(contrasts, [each.falls for each in all_sums], axes=1)
    twice = np.tensordot(contrasts**2, [each.counted_twice for each in all_sums], axes=1)
    held = _smaller_side(np.array([each.row_shares > 0 for each in all_sums]))
    for at, (spread, sums) in enumerate(zip(independent, all_sums, strict=True)):
        of_difference = replace(sums, falls=falls[at], counted_twice=twice[at])
        yield _on_own_labels(of_difference, held[at]).spread(spread)


def _smaller_side(is_held: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """For each segment, mark the units that it holds, or those of the rest if they are fewer."""
    by_rest = is_held.sum(axis=0) > is_held
    is_smaller = is_held.sum(axis=1) <= by_rest.sum(axis=1)
    return np.where(is_smaller[:, np.newaxis], is_held, by_rest)


def _on_own_labels(sums: LabelSums, is_own: NDArray[np.bool_]) -> LabelSums:
    """Join the labels into at most as many as are the segment's own.

    The other labels only lend. They are shared out in runs of neighbours, so that their part of
    the error is kept.
    """
    if sums.rule not in ("groups", "time"):
        # Stretches of an order that was only found stay in place, to follow its trend.
        return replace(sums, row_shares=np.full(sums.count, 1 / sums.count))
    count = int(is_own.sum())
    if sums.rule == "time" and count > 8:
        # Stretches are joined in twos later.
        count = 1 << (count.bit_length() - 1)
    joined = np.empty(sums.count, np.intp)
    for side in (is_own, ~is_own):
        joined[side] = np.arange(side.sum()) * count // max(side.sum(), 1)
    return sums.joined(joined, count)
