"""Importance in each segment of the rows, or for each output. Donors come from all rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .. import _core
from .._evaluate.donors import Draws, RandomBlocks
from .._evaluate.evaluation import Evaluation
from .._evaluate.evaluator import Evaluator, count_bundles
from .._evaluate.jackknife import bundle_of_rows
from .._evaluate.progress import ProgressBar
from .._evaluate.runners import EngineRunner, all_passes, join_features
from .._evaluate.swap_jobs import SwapJobs, row_metrics
from .._inputs.segments import Split
from .._metrics.scorers import MetricKey
from .._models.engines import Choice
from .._models.outputs import non_finite_error
from .._stats.estimate import Estimate
from .._stats.intervals import Spread
from .._stats.labels import LabelSums
from .._stats.segments import FEWEST_ROWS, Segment, differences_from_rest
from .._stats.totals import Influences
from .marginal import marginal
from .rare_classes import without_unsafe_intervals


@dataclass(frozen=True, eq=False)
class BySegment:
    evaluations: list[Evaluation]
    """Of each segment."""
    differences: Spread
    """From the mean of the other segments: of all features in one segment after another."""

    @classmethod
    def of(cls, described: list[Evaluation], segments: list[Segment], split: Split) -> "BySegment":
        evaluations = []
        for evaluation, segment, n_rows in zip(described, segments, split.sizes, strict=True):
            estimate, why = segment.estimate, evaluation.estimate.no_interval
            if n_rows < FEWEST_ROWS:
                why = f"an error needs at least {FEWEST_ROWS} rows in a segment"
            evaluations.append(
                evaluation.with_estimate(estimate.without_interval(why) if why else estimate)
            )
        return cls(evaluations, differences_from_rest(segments))


def by_segment(
    evaluator: Evaluator, column_sets: Sequence[list[int]], split: Split, draws: Draws
) -> BySegment:
    """Take an evaluator with one metric."""
    (key,), donors = evaluator.scorers, draws.random_blocks(evaluator.data.n_rows)
    choice = evaluator.choose(column_sets) if evaluator.metric_scorers else None
    if split.codes is None:
        described, segments = _of_outputs(evaluator, choice, donors, len(split.labels))
    elif choice and key in row_metrics(evaluator, choice.routes[0]):
        described, segments = _of_row_losses(evaluator, choice, donors, split)
    else:
        described, segments = _one_by_one(evaluator, column_sets, draws, split)
    return BySegment.of(described, segments, split)


def _of_row_losses(
    evaluator: Evaluator, choice: Choice, donors: RandomBlocks, split: Split
) -> tuple[list[Evaluation], list[Segment]]:
    """Predict once, and add up each swap's change of loss by the segment of its row."""
    assert split.codes is not None
    (key,), members = evaluator.scorers, split.members
    n_features = sum(len(route.features) for route in choice.routes)
    jobs, by_route = SwapJobs.of(evaluator, key, donors, n_features * len(members)), []
    rows = jobs.rows(row_metrics(evaluator, choice.routes[0])[key])
    own_rows = [rows.take(each) for each in members]
    execution, total = evaluator.execution, n_features * donors.n_passes * donors.n_rows
    with ProgressBar(execution.progress, total) as bar, execution.threads.for_python():
        for route in choice.routes:
            job, metric = jobs.job(route, bar.advance), row_metrics(evaluator, route)[key]
            totals = _core.segment_changes(job, metric, split.codes, len(members), rows.bundles)
            by_route.append([own.influences(t) for own, t in zip(own_rows, totals, strict=True)])
    order, segments = np.argsort(np.concatenate([each.features for each in choice.routes])), []
    for own, *parts in zip(own_rows, *by_route, strict=True):
        independent = Estimate.join_features([each.independent for each in parts], order)
        if not np.isfinite(independent.importances).all():
            raise non_finite_error("predict")
        sums = parts[0].sums and LabelSums.join_features([each.sums for each in parts], order)
        has_bundle = np.bincount(own.bundles, minlength=jobs.n_bundles) > 0
        segments.append(Segment(Influences(independent, sums), own.weights.sum(), has_bundle))
    return [_describe(evaluator, choice, segments[0])] * len(segments), segments


def _of_outputs(
    evaluator: Evaluator, choice: Choice | None, donors: RandomBlocks, n_outputs: int
) -> tuple[list[Evaluation], list[Segment]]:
    """Predict once, and score each output with a metric of its own."""
    (key,), parts = evaluator.scorers, []
    unfit = ValueError(
        f"by='output' needs a metric that is a mean of losses over the outputs, such as "
        f"'neg_mean_squared_error' or 'r2', but scoring is {evaluator.scorers[key].name!r}."
    )
    if choice is None:
        raise unfit
    n_features = sum(len(route.features) for route in choice.routes)
    n_bundles = count_bundles(n_features * n_outputs, donors)
    total = n_features * donors.n_passes * donors.n_rows
    with ProgressBar(evaluator.execution.progress, total) as bar:
        settings = evaluator.settings(donors, n_bundles, bar.advance)
        for route in choice.routes:
            bound = evaluator.metrics_in_rust(route.predictor).get(key)
            metrics = bound.metric.of_each_output(route.predictor.baseline) if bound else []
            if len(metrics) != n_outputs:
                raise unfit
            keyed: dict[MetricKey, _core.Metric] = {str(at): m for at, m in enumerate(metrics)}
            runner = EngineRunner(route, keyed, {}, settings)
            parts += all_passes(runner, evaluator.counted(donors, n_features * n_outputs))
    has_bundle = np.ones(n_bundles, bool)
    estimates = join_features(parts).values()
    segments = [Segment(Influences.of(each), 1.0, has_bundle) for each in estimates]
    return [_describe(evaluator, choice, segments[0])] * n_outputs, segments


def _one_by_one(
    evaluator: Evaluator, column_sets: Sequence[list[int]], draws: Draws, split: Split
) -> tuple[list[Evaluation], list[Segment]]:
    """For a metric that needs all its rows at once: run the same swaps for each segment."""
    (plan,) = draws.random_blocks(evaluator.data.n_rows).plans()
    evaluations, segments = [], []
    for code, (label, rows) in enumerate(zip(split.labels, split.members, strict=True)):
        scoring = evaluator.scoring_only(split.codes == code)
        try:
            evaluation, *others = marginal(scoring, column_sets, draws).values()
        except ValueError as error:
            raise ValueError(
                f"In the segment {label!r}: {error} A mean over rows, such as 'neg_brier_score' or "
                "'neg_mean_squared_error', is defined for any segment."
            ) from error
        if others:
            raise ValueError("scoring must give one number to compare segments, not a dict.")
        influences = Influences.of(evaluation.estimate)
        count = influences.independent.n_bundles
        has_bundle = np.bincount(bundle_of_rows(plan, 0, count)[rows], minlength=count) > 0
        evaluations.append(evaluation)
        segments.append(Segment(influences, scoring.data.scored_weights.sum(), has_bundle))
    return evaluations, segments


def _describe(evaluator: Evaluator, choice: Choice, segment: Segment) -> Evaluation:
    """Return the metric and the engine that all segments share, and why none has an interval."""
    (key,), estimate = evaluator.scorers, segment.influences.independent
    described = evaluator.describe({(key, None): estimate}, choice)
    return without_unsafe_intervals(described, evaluator)[key]
