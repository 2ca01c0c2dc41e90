"""What an evaluator returns: an estimate, with the metric and the engine that made it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
from sklearn.metrics import mean_pinball_loss

from .._metrics.scorers import MetricKey, MetricScorer, Scorer
from .._metrics.table import pinball_at_levels
from .._metrics.wording import Wording
from .._models.engines import EngineUsed
from .._stats.estimate import Estimate
from .._stats.odds import OddsShift, mean_shift

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class MetricUsed:
    name: str
    """As scikit-learn names it, such as "neg_brier_score"."""
    sign: int = 0
    """-1 for a negated loss, 1 for a score, and 0 if the scorer does not tell."""
    levels: tuple[float, ...] = ()
    """The quantile levels of a pinball loss."""
    odds: OddsShift | None = None
    """For the default Brier score."""

    @classmethod
    def of(cls, scorer: Scorer) -> "MetricUsed":
        if not isinstance(scorer, MetricScorer):
            return cls(scorer.name)
        is_pinball = scorer.function in (mean_pinball_loss, pinball_at_levels)
        levels: Any = np.ravel(scorer.keywords.get("alpha", 0.5)) if is_pinball else []
        return cls(scorer.name, scorer.sign, tuple(map(float, levels)))

    @property
    def wording(self) -> Wording:
        return Wording.of(self.name)


@dataclass(frozen=True, eq=False)
class Evaluation:
    estimate: Estimate
    metric: MetricUsed
    engine: EngineUsed

    def with_estimate(self, estimate: Estimate) -> "Evaluation":
        return replace(self, estimate=estimate)

    def take(self, features: Sequence[int]) -> "Evaluation":
        return self.with_estimate(self.estimate.take(features))


Evaluations = dict[MetricKey, Evaluation]


def evaluation_of_folds(parts: Sequence[Evaluation], pooled: Estimate) -> Evaluation:
    """Describe an estimate that pools several models. The slowest engine stands for all."""
    slowest = next((part for part in parts if "callback" in part.engine.name), parts[0])
    odds = None
    if any(part.metric.odds for part in parts):
        baselines = [part.estimate.baseline for part in parts]
        scores = [each.value for each in baselines]
        errors = [float(each.spread.errors[0]) for each in baselines]
        odds = mean_shift([part.metric.odds for part in parts], scores, errors)
    engine = replace(slowest.engine, model_hash=None)
    return Evaluation(pooled, replace(slowest.metric, odds=odds), engine)


def for_each_metric(
    combine: Callable[..., T], *runs: Mapping[MetricKey, Any]
) -> dict[MetricKey, T]:
    """Call `combine` with each metric's entry of every run."""
    return {key: combine(*(run[key] for run in runs)) for key in runs[0]}
