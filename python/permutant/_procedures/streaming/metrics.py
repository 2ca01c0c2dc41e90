"""The metrics that can be streamed: means of a loss for each row, and two functions of those."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from sklearn import metrics

from ... import _core
from ..._evaluate.evaluation import Evaluation, MetricUsed
from ..._evaluate.evaluator import Evaluator
from ..._inputs.data import Data
from ..._inputs.row_dependence import Codes
from ..._metrics.default_brier import RustMetric
from ..._metrics.scorers import MetricScorer, Scorer
from ..._models.engines import EngineUsed
from ..._stats.intervals import Floats
from ..._stats.streams import Shape, StreamSums, estimate_of_stream
from .cells import Cells

_OF_SQUARED_ERROR: dict[object, Shape] = {
    metrics.root_mean_squared_error: "root",
    metrics.r2_score: "explained",
}


@dataclass(frozen=True, eq=False)
class StreamedMetric:
    """All that a metric fits to its rows is taken from the sample, so that chunks agree on it."""

    scorer: MetricScorer
    """What each chunk is scored with."""
    used: MetricUsed
    shape: Shape
    top: float
    """The score of a model without any loss."""
    centre: float
    """About the mean of y, which keeps the sum of its squares exact enough."""
    fitted: Floats
    """Each cell's influence on each factor that undoes shifted odds."""

    @classmethod
    def of(
        cls, scorer: MetricScorer, bound: RustMetric, data: Data, cells: Cells, of_rows: list[Codes]
    ) -> "StreamedMetric":
        """Take the metric as it was bound to the sample, and the cells of the sample's rows."""
        used, fitted = replace(MetricUsed.of(scorer), odds=bound.odds), np.empty((0, cells.count))
        if shape := _OF_SQUARED_ERROR.get(scorer.function):
            squared = replace(scorer, function=metrics.mean_squared_error, sign=-1)
            centre = float(data.targets.values.mean())
            return cls(squared, used, shape, float(shape == "explained"), centre, fitted)
        fits = tuple(correction.fit for correction in bound.corrections)
        for correction in bound.corrections:
            fitted = cells.sums(of_rows, correction.influence() * data.scored_weights)
        pinned = replace(scorer, undoes_shifted_odds=bool(fits), fitted_odds=fits)
        return cls(pinned, used, "mean", float(scorer.sign > 0), 0.0, fitted)

    def of_rows(self, bound: RustMetric, data: Data) -> tuple[Floats, Floats]:
        """Return what `StreamSums` adds up of each untouched row, and the slopes of its loss."""
        companion: Floats = np.zeros(data.n_rows)
        losses, slopes = _row_losses(bound.metric), np.empty((0, data.n_rows))
        if self.shape == "explained":
            companion = data.targets.values[:, 0] - self.centre
        elif bound.unadjusted:
            companion, slopes = _row_losses(bound.unadjusted), bound.corrections[0].slopes()
        weights = np.ones(data.n_rows) if self.scorer.declines_weights else data.scored_weights
        return np.array(
            [weights, weights * losses, weights * companion, weights * companion**2]
        ), slopes * weights

    def evaluation(self, sums: StreamSums, cells: Cells, engine: EngineUsed) -> Evaluation:
        estimate = estimate_of_stream(sums, self.shape, self.top, self.fitted, cells.rule)
        odds = self.used.odds
        if odds and odds.is_shifted:
            plain = estimate_of_stream(sums.of_companion(), "mean", 0, self.fitted, cells.rule)
            error = float(plain.baseline.spread.errors[0])
            odds = replace(odds, unadjusted_score=plain.baseline_score, unadjusted_error=error)
        return Evaluation(estimate, replace(self.used, odds=odds), engine)


def _row_losses(metric: _core.Metric) -> Floats:
    losses = metric.row_losses()
    assert losses is not None
    return losses


def with_all_classes(evaluator: Evaluator) -> Evaluator:
    """Name the model's classes to the metrics that count them, if the sample lacks a rare one."""
    classes, targets = evaluator.model.classes, evaluator.data.targets
    if not isinstance(classes, np.ndarray) or targets.y is None or targets.values.shape[1] > 1:
        return evaluator
    if not set(targets.values[:, 0].tolist()) < set(classes.tolist()):
        return evaluator
    # The Brier score of two classes counts none.
    counting = (metrics.log_loss, metrics.brier_score_loss)[: 1 + (len(classes) > 2)]
    told = {
        key: replace(scorer, keywords={"labels": classes.tolist(), **scorer.keywords})
        for key, scorer in evaluator.metric_scorers.items()
        if scorer.function in counting and not scorer.is_default
    }
    return replace(evaluator, scorers={**evaluator.scorers, **told})


def check_streamable(evaluator: Evaluator, column_sets: Sequence[list[int]]) -> None:
    """Raise an error unless the model and all metrics can go chunk by chunk."""
    routes = evaluator.choose(column_sets).routes if evaluator.metric_scorers else []
    if not all(route.predictor.is_stacked for route in routes):
        raise ValueError(
            "The model's predictions depend on other rows or on chance, so a lazy frame cannot be "
            "streamed through it. Pass max_samples."
        )
    bound = evaluator.metrics_in_rust(routes[0].predictor) if routes else {}
    for key, scorer in evaluator.scorers.items():
        if key not in bound or not _adds_up(scorer, bound[key], evaluator.data):
            raise ValueError(
                f"scoring {scorer.name!r} needs all rows at once, so a lazy frame cannot be "
                "streamed through it. Pass max_samples, or a metric that is a mean over rows, such "
                "as squared error, log loss or accuracy."
            )


def _adds_up(scorer: Scorer, bound: RustMetric, data: Data) -> bool:
    if scorer.function in _OF_SQUARED_ERROR or bound.corrections:
        return data.targets.values.shape[1] == 1
    return bound.metric.row_losses() is not None
