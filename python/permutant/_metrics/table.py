"""The metrics that run in Rust, one row each. Any other metric runs in Python."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np
from sklearn import metrics

from .. import _core
from .._core import Curve, Mean, Summary, ValueLoss
from . import builders, label_builders
from .builders import OfErrors, OfRanks, OfValues
from .concordance import concordance_index
from .label_builders import OfCounts
from .scorers import function_of


@dataclass(frozen=True)
class KnownMetric:
    reads: Literal["values", "labels", "probabilities", "log probabilities", "ranks"]
    """What it takes from the predictions, which decides how exact an engine has to be."""
    build: Callable[..., _core.Metric | None]
    is_loss: bool = True
    """Whether scikit-learn's function is better when lower."""
    no_interval: str | None = None
    """Why it can have no standard error."""


def pinball_at_levels(y: Any, predictions: Any, *, alpha: Any, sample_weight: Any = None) -> float:
    """Return the mean pinball loss of one target, with a column of predictions for each level."""
    losses = [
        metrics.mean_pinball_loss(y, column, alpha=level, sample_weight=sample_weight)
        for level, column in zip(alpha, np.transpose(predictions), strict=True)
    ]
    return float(np.mean(losses))


def _loss(build: Callable[..., _core.Metric | None]) -> KnownMetric:
    return KnownMetric("values", build)


def _score(reads: Any, build: Callable[..., _core.Metric | None]) -> KnownMetric:
    return KnownMetric(reads, build, is_loss=False)


_PINBALL = _loss(OfValues(ValueLoss.PINBALL, parameter="alpha", default=0.5))
_D2_PINBALL = _score(
    "values", OfValues(ValueLoss.PINBALL, Mean.EXPLAINED, "alpha", 0.5, builders.best_quantile)
)

KNOWN_METRICS: dict[Callable[..., Any], KnownMetric] = {
    metrics.mean_squared_error: _loss(OfValues(ValueLoss.SQUARED)),
    metrics.mean_absolute_error: _loss(OfValues(ValueLoss.ABSOLUTE)),
    metrics.root_mean_squared_error: _loss(OfValues(ValueLoss.SQUARED, Mean.NEGATED_ROOT)),
    metrics.mean_pinball_loss: _PINBALL,
    pinball_at_levels: _PINBALL,
    metrics.mean_absolute_percentage_error: _loss(OfValues(ValueLoss.RELATIVE)),
    metrics.mean_squared_log_error: _loss(OfValues(ValueLoss.SQUARED_LOG)),
    metrics.root_mean_squared_log_error: _loss(OfValues(ValueLoss.SQUARED_LOG, Mean.NEGATED_ROOT)),
    metrics.mean_poisson_deviance: _loss(OfValues(ValueLoss.POISSON)),
    metrics.mean_gamma_deviance: _loss(OfValues(ValueLoss.GAMMA)),
    metrics.mean_tweedie_deviance: _loss(partial(builders.tweedie, mean=Mean.NEGATED)),
    metrics.median_absolute_error: _loss(builders.median_error),
    metrics.max_error: KnownMetric(
        "values", OfErrors(Summary.LARGEST), no_interval="a single row decides the largest error"
    ),
    metrics.explained_variance_score: _score("values", OfErrors(Summary.EXPLAINED_VARIANCE)),
    metrics.d2_absolute_error_score: _D2_PINBALL,
    metrics.d2_pinball_score: _D2_PINBALL,
    metrics.d2_tweedie_score: _score("values", partial(builders.tweedie, mean=Mean.EXPLAINED)),
    metrics.r2_score: _score("values", OfValues(ValueLoss.SQUARED, Mean.EXPLAINED)),
    metrics.accuracy_score: _score("labels", builders.accuracy),
    metrics.balanced_accuracy_score: _score("labels", label_builders.balanced_accuracy),
    metrics.precision_score: _score("labels", OfCounts(0.0, 1.0)),
    metrics.recall_score: _score("labels", OfCounts(1.0, 0.0)),
    metrics.f1_score: _score("labels", OfCounts(0.5, 0.5)),
    metrics.fbeta_score: _score("labels", label_builders.f_beta),
    metrics.jaccard_score: _score("labels", OfCounts(1.0, 1.0)),
    metrics.matthews_corrcoef: _score("labels", label_builders.matthews),
    function_of("positive_likelihood_ratio"): _score(
        "labels", partial(label_builders.likelihood_ratio, is_positive=True)
    ),
    function_of("neg_negative_likelihood_ratio"): KnownMetric(
        "labels", partial(label_builders.likelihood_ratio, is_positive=False)
    ),
    metrics.top_k_accuracy_score: _score("ranks", builders.top_k),
    metrics.log_loss: KnownMetric("log probabilities", builders.log_loss),
    metrics.brier_score_loss: KnownMetric("probabilities", builders.brier),
    concordance_index: _score("ranks", builders.concordance),
    metrics.ndcg_score: _score("ranks", builders.ndcg),
    metrics.roc_auc_score: _score("ranks", OfRanks(Curve.ROC)),
    metrics.average_precision_score: _score("ranks", OfRanks(Curve.PRECISION)),
}

# Older releases of scikit-learn lack these.
_NEWER = {
    "d2_log_loss_score": _score("log probabilities", partial(builders.log_loss, is_d2=True)),
    "d2_brier_score": _score("probabilities", partial(builders.brier, is_d2=True)),
}
KNOWN_METRICS |= {
    getattr(metrics, name): row for name, row in _NEWER.items() if hasattr(metrics, name)
}
