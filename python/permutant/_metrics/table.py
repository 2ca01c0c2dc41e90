"""The metrics that run in Rust, one row each. Any other metric runs in Python."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from sklearn import metrics

from .. import _core
from .._core import Curve, Mean, ValueLoss
from . import builders
from .builders import OfCounts, OfRanks, OfValues
from .concordance import concordance_index


@dataclass(frozen=True)
class KnownMetric:
    reads: Literal["values", "labels", "probabilities", "log probabilities", "ranks"]
    """What it takes from the predictions, which decides how exact an engine has to be."""
    build: Callable[..., _core.Metric | None]
    is_loss: bool = True
    """Whether scikit-learn's function is better when lower."""


def pinball_at_levels(y: Any, predictions: Any, *, alpha: Any, sample_weight: Any = None) -> float:
    """Return the mean pinball loss of one target, with a column of predictions for each level."""
    losses = [
        metrics.mean_pinball_loss(y, column, alpha=level, sample_weight=sample_weight)
        for level, column in zip(alpha, np.transpose(predictions), strict=True)
    ]
    return float(np.mean(losses))


def _loss(build: OfValues) -> KnownMetric:
    return KnownMetric("values", build)


def _score(reads: Any, build: Callable[..., _core.Metric | None]) -> KnownMetric:
    return KnownMetric(reads, build, is_loss=False)


_PINBALL = _loss(OfValues(ValueLoss.PINBALL, parameter="alpha", default=0.5))

KNOWN_METRICS: dict[Callable[..., Any], KnownMetric] = {
    metrics.mean_squared_error: _loss(OfValues(ValueLoss.SQUARED)),
    metrics.mean_absolute_error: _loss(OfValues(ValueLoss.ABSOLUTE)),
    metrics.root_mean_squared_error: _loss(OfValues(ValueLoss.SQUARED, Mean.NEGATED_ROOT)),
    metrics.mean_pinball_loss: _PINBALL,
    pinball_at_levels: _PINBALL,
    metrics.r2_score: _score("values", OfValues(ValueLoss.SQUARED, Mean.EXPLAINED)),
    metrics.accuracy_score: _score("labels", builders.accuracy),
    metrics.balanced_accuracy_score: _score("labels", builders.balanced_accuracy),
    metrics.precision_score: _score("labels", OfCounts(truth_share=0.0)),
    metrics.recall_score: _score("labels", OfCounts(truth_share=1.0)),
    metrics.f1_score: _score("labels", OfCounts(truth_share=0.5)),
    metrics.fbeta_score: _score("labels", builders.f_beta),
    metrics.log_loss: KnownMetric("log probabilities", builders.log_loss),
    metrics.brier_score_loss: KnownMetric("probabilities", builders.brier),
    concordance_index: _score("ranks", builders.concordance),
    metrics.ndcg_score: _score("ranks", builders.ndcg),
    metrics.roc_auc_score: _score("ranks", OfRanks(Curve.ROC)),
    metrics.average_precision_score: _score("ranks", OfRanks(Curve.PRECISION)),
}
