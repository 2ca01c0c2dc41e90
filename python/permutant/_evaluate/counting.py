"""Tells a plan how much each swap counts, and by which labels it is added up."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from .. import _core
from .._inputs.data import Data
from .._inputs.row_dependence import RowDependence
from .._stats.estimate import Estimate
from .._stats.intervals import Floats, ratio_or_zero
from .._stats.labels import LabelSums
from .donors import Donors, SimilarRows

_MOST_LABELS, _FEWEST_LABELS_TO_KEEP = 256, 64
_MOST_KEPT_INFLUENCES = 4_000_000


@dataclass(frozen=True)
class CountedDonors:
    """Donors that follow the weights of the rows, and that know which rows belong together."""

    donors: Donors
    weights: Floats | None
    dependence: RowDependence
    most_labels: int

    @classmethod
    def of(
        cls, donors: Donors, weights: Floats | None, dependence: RowDependence, n_features: int
    ) -> Donors:
        """Return the donors as they are if every swap counts alike."""
        if weights is not None and (weights == weights[0]).all():
            weights = None
        if weights is None and dependence.rule is None:
            return donors
        most_labels = max(_FEWEST_LABELS_TO_KEEP, _MOST_KEPT_INFLUENCES // n_features)
        # Only under powers of two do the labels of different runs nest.
        return cls(
            donors, weights, dependence, min(_MOST_LABELS, 1 << most_labels.bit_length() - 1)
        )

    @property
    def n_passes(self) -> int:
        return self.donors.n_passes

    @property
    def fewest_blocks(self) -> int:
        return self.donors.fewest_blocks

    def first_passes(self, count: int) -> "CountedDonors":
        return replace(self, donors=self.donors.first_passes(count))

    def select(self, features: Sequence[int]) -> "CountedDonors":
        return replace(self, donors=self.donors.select(features))

    def partition(self, features: list[int]) -> list[list[int]]:
        if self.weights is None or not isinstance(self.donors, SimilarRows):
            return self.donors.partition(features)
        # One plan has one weight for each donor.
        return self.donors.alike(features)

    def plans(self) -> Iterator[_core.Plan]:
        weights, dependence = self.weights, self.dependence
        groups = dependence.groups
        if isinstance(self.donors, SimilarRows):
            # The rows most like a row are often those of its own group, so these have to count.
            groups = None
            weights = None if weights is None else _among_similar(weights, self.donors)
        labels = dependence.labels(self.most_labels)
        count = 0 if labels is None else int(labels.max()) + 1
        for plan in self.donors.plans():
            yield plan.counted(
                donor_weights=None if weights is None else weights / weights.mean(),
                groups=groups,
                labels=labels,
                n_labels=count,
            )


def _among_similar(weights: Floats, donors: SimilarRows) -> Floats:
    """Divide each weight by the mean weight of the rows that are like it.

    Or else rows would count once as recipients and again for having heavy neighbours.
    """
    similarity, n_rows = donors.similarities[0], len(weights)
    cells = np.zeros(n_rows, np.int64)
    if similarity.keys is not None:
        key, n_bins = similarity.keys[:, 0], round(n_rows ** (1 / 3))
        cells += np.searchsorted(np.sort(key), key) * n_bins // n_rows
    if similarity.levels is not None:
        cells += similarity.levels.astype(np.int64) * n_rows
    cells = np.unique(cells, return_inverse=True)[1]
    means = np.bincount(cells, weights) / np.bincount(cells)
    return ratio_or_zero(weights, means[cells])


def estimate_of_sums(
    sums: _core.Sums, plan: _core.Plan, data: Data, dependence: RowDependence
) -> Estimate:
    """Return the estimate of a run in Rust, with the errors that the plan's labels give."""
    n_features, labels = len(sums.importances), plan.labels
    estimate = Estimate.of_sums(sums, plan.n_blocks(n_features), shares_blocks=plan.is_shared)
    if labels is None or dependence.rule is None:
        return estimate
    weights = data.scored_weights
    distinct = range(1 if plan.is_shared else n_features)
    by_label = LabelSums.of_sums(
        dependence.rule,
        sums,
        row_shares=np.bincount(labels, weights) / weights.sum(),
        swap_shares=np.array([plan.label_shares(feature, weights) for feature in distinct]),
    )
    return estimate.with_labels(by_label)
