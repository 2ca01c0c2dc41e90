"""The importances that a screening shows and ranks. They come from the swaps of its test."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from .._evaluate.donors import Donors
from .._evaluate.evaluation import Evaluation, Evaluations
from .._evaluate.evaluator import Evaluator
from .._evaluate.jackknife import MOST_JACKKNIFE_BUNDLES
from .._metrics.scorers import MetricKey
from .._models.engines import EngineUsed
from .._stats.estimate import Estimate
from .._stats.intervals import Floats

Measured = tuple[list[int], Evaluations]
"""Some clusters with their importances."""


@dataclass(frozen=True, eq=False)
class Importances:
    """What a screening keeps of one metric's evaluation."""

    means: Floats
    intervals: Floats
    """At 95%, or NaN where there is none."""
    baseline_score: float
    scoring: str
    engine: EngineUsed

    @classmethod
    def of(cls, evaluation: Evaluation) -> "Importances":
        estimate = evaluation.estimate
        intervals = np.full((estimate.n_features, 2), np.nan)
        if estimate.has_errors and estimate.degrees.min() > 0:
            intervals = estimate.spread.interval(0.95)
        name, engine = evaluation.metric.name, evaluation.engine
        return cls(estimate.means, intervals, estimate.baseline_score, name, engine)


def measure(
    evaluator: Evaluator,
    column_sets: list[list[int]],
    donors: Donors,
    clusters: list[int],
    is_dropped: NDArray[np.bool_],
) -> list[Measured]:
    """Measure some of the clusters. One that lost the race is worth only the first pass."""
    parts = []
    for is_chosen, n_passes in ((~is_dropped, donors.n_passes), (is_dropped, 1)):
        if chosen := np.compress(is_chosen, clusters).tolist():
            columns, own = [column_sets[at] for at in chosen], donors.select(chosen)
            found = evaluator.run(
                columns, own.first_passes(n_passes), most_bundles=MOST_JACKKNIFE_BUNDLES
            )
            parts.append((chosen, found))
    return parts


def measure_all(
    evaluator: Evaluator,
    column_sets: list[list[int]],
    donors: Donors,
    is_dropped: NDArray[np.bool_],
) -> list[Measured]:
    is_forced = evaluator.execution.engine not in ("auto", "callback")
    if is_forced and evaluator.metric_scorers and len(evaluator.choose(column_sets).routes) > 1:
        # A run may get only clusters that a pipeline mixes, which the forced engine would refuse.
        evaluator = replace(evaluator, execution=replace(evaluator.execution, engine="auto"))
    return measure(evaluator, column_sets, donors, list(range(len(column_sets))), is_dropped)


def join_evaluations(
    evaluator: Evaluator, column_sets: list[list[int]], parts: list[Measured]
) -> Evaluations:
    """Join parts in which no cluster was dropped, for errors that are still to be pooled."""
    order, joined = _order(parts), Evaluations()
    for key, first in parts[0][1].items():
        estimate = Estimate.join_features([each[key].estimate for _, each in parts], order)
        joined[key] = Evaluation(
            estimate, first.metric, _engine(evaluator, column_sets, key, first)
        )
    return joined


def join_importances(
    evaluator: Evaluator, column_sets: list[list[int]], parts: list[Measured]
) -> dict[MetricKey, Importances]:
    """Join parts that may differ in their passes."""
    order, joined = _order(parts), {}
    for key, first in parts[0][1].items():
        pieces = [Importances.of(each[key]) for _, each in parts]
        joined[key] = replace(
            pieces[0],
            means=np.concatenate([piece.means for piece in pieces])[order],
            intervals=np.concatenate([piece.intervals for piece in pieces])[order],
            engine=_engine(evaluator, column_sets, key, first),
        )
    return joined


def _order(parts: list[Measured]) -> NDArray[np.intp]:
    return np.argsort(np.concatenate([clusters for clusters, _ in parts]))


def _engine(
    evaluator: Evaluator, column_sets: list[list[int]], key: MetricKey, part: Evaluation
) -> EngineUsed:
    """Ask again, as a part tells only of its own clusters, and a worker is made to call back."""
    return evaluator.choose(column_sets).engine if key in evaluator.metric_scorers else part.engine
