"""Chooses the jackknives that give the error of a score in Python, for the plan at hand."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from .. import _core
from .._inputs.row_dependence import ORDER_STRETCHES, RowDependence
from .._inputs.targets import Part
from .._stats.estimate import Estimate
from .._stats.jackknife import pool_weighted_passes
from .._stats.labels import LabelSums
from .deletions import Deletions
from .jackknife import Jackknife, bundle_of_rows, count_bundles
from .scores import Evaluate, ScoreReader, with_weights_of_swaps

# Each label costs one call of the scorer in every pass. Time needs enough to choose a length.
_MOST_LABELS = {"groups": 32, "time": 64, "order": ORDER_STRETCHES, "sorted order": ORDER_STRETCHES}

OwnEstimates = dict[str | None, Estimate]
"""By the scorer's own keys, or under None if it gives one number."""


class Collector(Protocol):
    """Collects one scorer's passes. A pass that is never added counts as the baseline."""

    def add(self, feature: int, pass_index: int, evaluate: Evaluate) -> None: ...

    def estimates(self) -> OwnEstimates: ...


def start_collecting(
    name: str,
    plan: _core.Plan,
    n_features: int,
    most_bundles: int,
    dependence: RowDependence,
    whole: Part,
    baseline: Evaluate,
) -> Collector:
    reader = ScoreReader(name, baseline(whole))
    has_labels = plan.labels is not None
    by_blocks: Collector | None
    if has_labels and dependence.is_declared:
        # The scorer may need whole groups, and the error of independent rows is not shown.
        by_blocks = None
    elif mixed := _MixedBlocks.of(reader, plan, n_features, most_bundles, whole, baseline):
        by_blocks = mixed
    elif plan.donor_weights is None:
        by_blocks = Jackknife(reader, plan, n_features, most_bundles, whole, baseline)
    else:
        by_blocks = _WeightedPasses(reader, plan, n_features, most_bundles, whole, baseline)
    if by_blocks and not has_labels:
        return by_blocks
    return _ByLabel(reader, plan, n_features, dependence, whole, baseline, by_blocks)


@dataclass(frozen=True)
class _MixedBlocks:
    """Takes bundles of blocks for labels, for a scorer that mixtures can serve."""

    reader: ScoreReader
    deletions: Deletions

    @classmethod
    def of(
        cls,
        reader: ScoreReader,
        plan: _core.Plan,
        n_features: int,
        most_bundles: int,
        whole: Part,
        baseline: Evaluate,
    ) -> "_MixedBlocks | None":
        count = count_bundles(most_bundles)
        if not (count and plan.is_shared and plan.n_passes > 1 and baseline.recording()):
            return None
        bundles = bundle_of_rows(plan, 0, count)
        deletions = Deletions(reader, plan, n_features, bundles, whole, baseline)
        return cls(reader, deletions) if deletions.is_mixing else None

    def add(self, feature: int, pass_index: int, evaluate: Evaluate) -> None:
        self.deletions.add(feature, pass_index, evaluate)

    def estimates(self) -> OwnEstimates:
        found = self.deletions.influences()
        after = found.on_baseline - found.on_falls
        return {
            key: Estimate.of_influence(
                self.reader.baseline[at],
                found.importances[..., at],
                found.on_baseline[:, at],
                after[..., at],
            )
            for at, key in enumerate(self.reader.keys)
        }


class _WeightedPasses:
    """Scores each pass, and its baseline, under the weights of that pass's swaps."""

    def __init__(
        self,
        reader: ScoreReader,
        plan: _core.Plan,
        n_features: int,
        most_bundles: int,
        whole: Part,
        baseline: Evaluate,
    ) -> None:
        (rows, targets), donor_weights = whole, plan.donor_weights
        assert plan.is_shared
        assert donor_weights is not None
        assert targets.weights is not None
        self._as_they_are = Jackknife(reader, plan, 1, most_bundles, whole, baseline)
        scored, count = slice(None) if rows is None else rows, count_bundles(most_bundles)
        bundles = bundle_of_rows(plan, 0, max(count, 1))[scored]
        self._passes, self._totals = [], np.empty((plan.n_passes, max(count, 1)))
        for index, totals in enumerate(self._totals):
            weights = targets.weights * donor_weights[plan.donors(0, index)[scored]]
            totals[:] = np.bincount(bundles, weights, len(totals))
            part = Part(rows, with_weights_of_swaps(targets, weights))
            own = ScoreReader(reader.name, baseline(part))
            self._passes.append(Jackknife(own, plan, n_features, most_bundles, part, baseline))

    def add(self, feature: int, pass_index: int, evaluate: Evaluate) -> None:
        self._passes[pass_index].add(feature, pass_index, evaluate)

    def estimates(self) -> OwnEstimates:
        passes = [each.estimates() for each in self._passes]
        return {
            key: pool_weighted_passes(own.baseline, [each[key] for each in passes], self._totals)
            for key, own in self._as_they_are.estimates().items()
        }


class _ByLabel:
    """Deletes groups or stretches. `by_blocks` gives the error of independent rows beside that."""

    def __init__(
        self,
        reader: ScoreReader,
        plan: _core.Plan,
        n_features: int,
        dependence: RowDependence,
        whole: Part,
        baseline: Evaluate,
        by_blocks: Collector | None,
    ) -> None:
        assert dependence.rule is not None
        labels = dependence.labels(_MOST_LABELS[dependence.rule])
        assert labels is not None
        self._reader, self._rule, self._by_blocks = reader, dependence.rule, by_blocks
        self._deletions = Deletions(reader, plan, n_features, labels, whole, baseline)

    def add(self, feature: int, pass_index: int, evaluate: Evaluate) -> None:
        if self._by_blocks:
            self._by_blocks.add(feature, pass_index, evaluate)
        self._deletions.add(feature, pass_index, evaluate)

    def estimates(self) -> OwnEstimates:
        found, no_interval = self._deletions.influences(), self._deletions.no_interval
        independent, estimates = self._by_blocks and self._by_blocks.estimates(), OwnEstimates()
        for at, key in enumerate(self._reader.keys):
            if independent:
                estimate = independent[key]
            else:
                estimate = Estimate.without_errors(
                    self._reader.baseline[at], found.importances[..., at]
                )
            sums = LabelSums(
                self._rule,
                found.on_baseline[:, at],
                found.row_shares,
                found.on_falls[..., at],
                found.swap_shares,
                counted_twice=np.zeros((estimate.n_features, 2)),
            )
            estimates[key] = (
                estimate.without_interval(no_interval)
                if no_interval
                else estimate.with_labels(sums)
            )
        return estimates
