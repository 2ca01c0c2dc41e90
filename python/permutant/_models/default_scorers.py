"""What is measured when `scoring` is None."""

from typing import Any

from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import brier_score_loss, d2_tweedie_score, mean_squared_error

from .._inputs.scoring import MetricScorer, OpaqueScorer, Scorer, own_score, parse_scorer
from .classes import is_exactly, unwrap
from .model import Model

_POWERS = {"TweedieRegressor": 0, "PoissonRegressor": 1, "GammaRegressor": 2}

BRIER_OVER_CLASSES = MetricScorer(
    "neg_brier_score", brier_score_loss, -1, ("predict_proba",), is_default=True
)
"""The Brier score over the model's own classes, whatever their type and order."""

GUESSED_SQUARED_ERROR = MetricScorer(
    "neg_mean_squared_error", mean_squared_error, -1, is_default=True
)
"""Squared error for a model that does not tell its task."""


def recommended_scorer(model: Model) -> Scorer:
    if model.task == "classifier" and model.has("predict_proba"):
        return BRIER_OVER_CLASSES
    if model.task == "regressor":
        return parse_scorer("neg_mean_squared_error")
    if hasattr(model.given, "score"):
        return models_own_scorer(model)
    return parse_scorer("accuracy") if model.task == "classifier" else GUESSED_SQUARED_ERROR


def models_own_scorer(model: Model) -> Scorer:
    """Return the model's `score`, as a metric wherever it is known to be one."""
    if not hasattr(model.given, "score"):
        return recommended_scorer(model)
    return _as_metric(model.given) or OpaqueScorer("score", own_score)


def _as_metric(estimator: Any) -> Scorer | None:
    if is_exactly(estimator, "sklearn", ("Pipeline",)):
        return _as_metric(estimator.steps[-1][1])
    if is_exactly(estimator, "sklearn", ("FrozenEstimator",)):
        return _as_metric(estimator.estimator)
    if unwrap(estimator) is not estimator:
        if estimator.scoring is None:
            return _as_metric(estimator.best_estimator_)
        scorer = estimator.scorer_
        if isinstance(scorer, dict):
            scorer = scorer.get(estimator.refit)
        metric = parse_scorer(scorer) if callable(scorer) else None
        return metric if isinstance(metric, MetricScorer) else None
    score = getattr(estimator.score, "__func__", None)
    if score is ClassifierMixin.score or is_exactly(estimator, "catboost", ("CatBoostClassifier",)):
        return parse_scorer("accuracy")
    if is_exactly(estimator, "sklearn", ("KNeighborsClassifier", "RadiusNeighborsClassifier")):
        return parse_scorer("accuracy")
    if is_exactly(estimator, "sklearn", _POWERS):
        power = getattr(estimator, "power", _POWERS[type(estimator).__name__])
        return MetricScorer("d2_tweedie_score", d2_tweedie_score, keywords={"power": power})
    if score is RegressorMixin.score or is_exactly(estimator, "catboost", ("CatBoostRegressor",)):
        return parse_scorer("r2")
    return None
