"""Chooses the jackknives that give the error of a score in Python, for the plan at hand."""

from functools import lru_cache, partial
from typing import Protocol

import numpy as np

from .. import _core
from .._inputs.row_dependence import ORDER_STRETCHES, RowDependence
from .._inputs.targets import Part
from .._stats.estimate import Estimate
from .._stats.labels import LabelSums
from .deletions import Deletions
from .jackknife import Jackknife, bundle_of_rows, count_bundles
from .scores import Evaluate, ScoreReader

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
    elif plan.donor_weights is None:
        by_blocks = Jackknife(reader, plan, n_features, most_bundles, whole, baseline)
    else:
        by_blocks = _WeightedBlocks(reader, plan, n_features, most_bundles, whole, baseline)
    if by_blocks and not has_labels:
        return by_blocks
    return _ByLabel(reader, plan, n_features, dependence, whole, baseline, by_blocks)


class _WeightedBlocks:
    """Deletes bundles of blocks, whose swaps have weights."""

    def __init__(
        self,
        reader: ScoreReader,
        plan: _core.Plan,
        n_features: int,
        most_bundles: int,
        whole: Part,
        baseline: Evaluate,
    ) -> None:
        count = max(1, count_bundles(most_bundles))
        bundles_of = lru_cache(1)(partial(bundle_of_rows, plan, count=count))
        self._reader, self._shares_blocks = reader, plan.is_shared
        self._deletions = deletions = Deletions(
            reader, plan, n_features, bundles_of, whole, baseline
        )
        self._no_interval = deletions.no_interval or deletions.why_order_matters(baseline)
        self.add = deletions.add

    def estimates(self) -> OwnEstimates:
        found = self._deletions.influences()
        after = found.on_baseline - found.on_falls
        return {
            key: Estimate.of_influence(
                self._reader.baseline[at],
                *(each[..., at] for each in (found.importances, found.on_baseline, after)),
                shares_blocks=self._shares_blocks,
                no_interval=self._no_interval,
            )
            for at, key in enumerate(self._reader.keys)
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
        self._deletions = Deletions(reader, plan, n_features, lambda _: labels, whole, baseline)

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
                found.on_baseline[0, :, at],
                found.row_shares[0],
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
