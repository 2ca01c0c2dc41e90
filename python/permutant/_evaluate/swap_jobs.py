"""Prepares the core's runs that add up a value of each swap: by row, segment, order or pair."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .. import _core
from .._metrics.scorers import MetricKey, targets_for
from .._models.engines import Choice, EngineUsed, Route
from .._stats.intervals import Floats
from .._stats.totals import ScoredRows
from .donors import RandomBlocks
from .evaluator import Evaluator, count_bundles
from .jackknife import bundle_of_rows
from .progress import Advance


class Job(NamedTuple):
    """As the core takes it."""

    plan: _core.Plan
    features: Sequence[list[int]]
    weights: Floats
    n_bundles: int
    source: _core.Native | _core.Callback
    context: _core.Context


@dataclass(frozen=True, eq=False)
class SwapJobs:
    """One set of blocks, whose swaps count by the weights and the dependence of the rows."""

    evaluator: Evaluator
    plan: _core.Plan
    weights: Floats
    n_bundles: int

    @classmethod
    def of(
        cls, evaluator: Evaluator, key: MetricKey, donors: RandomBlocks, n_values: int
    ) -> "SwapJobs":
        """Prepare to keep the sums of this many values, for the metric with this key."""
        (plan,), data = evaluator.counted(donors, n_values).plans(), evaluator.data
        weights = targets_for(evaluator.scorers[key], data.targets).weights
        weights = np.ones(data.n_rows) if weights is None else np.ascontiguousarray(weights)
        return cls(evaluator, plan, weights, count_bundles(n_values, donors))

    def job(self, route: Route, advance: Advance) -> Job:
        context = self.evaluator.execution.threads.for_rust(advance)
        source = route.predictor.source
        return Job(self.plan, route.column_sets, self.weights, self.n_bundles, source, context)

    def rows(self, metric: _core.Metric) -> ScoredRows:
        """Take a metric that is a mean of one loss for each row."""
        losses = metric.row_losses()
        assert losses is not None
        best = metric.baseline_score + np.average(losses, weights=self.weights)
        bundles = bundle_of_rows(self.plan, 0, self.n_bundles).astype(np.uint32)
        rule = self.evaluator.dependence.rule
        return ScoredRows(best - losses, self.weights, bundles, self.plan.labels, rule)


def row_metrics(evaluator: Evaluator, route: Route) -> dict[MetricKey, _core.Metric]:
    """Return those of the metrics that are a mean of one loss for each row."""
    bound = evaluator.metrics_in_rust(route.predictor)
    return {key: each.metric for key, each in bound.items() if each.metric.row_losses() is not None}


def choose_one_route(evaluator: Evaluator, column_sets: Sequence[list[int]]) -> Choice:
    """Return a predictor that can swap any of the features together."""
    choice = evaluator.choose(column_sets)
    if len(choice.routes) == 1:
        return choice
    # The last route runs the pipeline's steps each time, so it can swap any column of X.
    route = Route(choice.routes[-1].predictor, list(range(len(column_sets))), list(column_sets))
    reason = "a step of the pipeline mixes some features, so the steps run on every pass."
    return Choice(EngineUsed("callback", reason), [route])
