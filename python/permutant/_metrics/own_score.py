"""A model's own `score`, as a metric wherever it is known to be one. Any engine can then run it."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import d2_tweedie_score

from .._inputs.targets import Targets
from .._models.boosters import catboost_loss
from .._models.classes import final_step, is_exactly, unwrap
from .._models.fit_arguments import is_routing
from .._models.model import Model
from .scorers import CONCORDANCE, MetricScorer, OpaqueScorer, Scorer, own_score, parse_scorer

_POWERS = {"TweedieRegressor": 0, "PoissonRegressor": 1, "GammaRegressor": 2}
# Where scikit-survival defines a `score` that is Harrell's index. Its wrappers define others.
_SCORES_OF_SKSURV = ("sksurv.base", "sksurv.linear_model.aft")


def own_scorer(model: Model, targets: Targets) -> Scorer:
    estimator = model.given
    # Under metadata routing, a pipeline or a search decides for itself who gets the weights.
    is_wrapper = hasattr(estimator, "steps") or unwrap(estimator) is not estimator
    routes_weights = is_wrapper and is_routing() and targets.weights is not None
    # This model's `score` takes weights, and leaves them unused.
    is_unweighted = is_exactly(final_step(estimator), "sksurv", ("IPCRidge",))
    ignores_weights = is_unweighted and targets.weights is not None
    metric = None if routes_weights or ignores_weights else _as_metric(estimator)
    return metric or OpaqueScorer("score", own_score)


def _as_metric(estimator: Any) -> Scorer | None:
    if is_exactly(estimator, "sklearn", ("Pipeline",)):
        return _as_metric(estimator.steps[-1][1])
    if is_exactly(estimator, "sklearn", ("FrozenEstimator",)):
        return _as_metric(estimator.estimator)
    if unwrap(estimator) is not estimator:
        return _metric_of_search(estimator)
    if is_exactly(estimator, "catboost", ("CatBoostClassifier", "CatBoostRegressor")):
        return _metric_of_catboost(estimator)
    # A method that is borrowed from another object scores that object's predictions.
    is_own = getattr(estimator.score, "__self__", None) is estimator
    score = getattr(estimator.score, "__func__", None) if is_own else None
    if getattr(score, "__module__", None) in _SCORES_OF_SKSURV:
        return CONCORDANCE
    neighbors = ("KNeighborsClassifier", "RadiusNeighborsClassifier")
    if score is ClassifierMixin.score or is_exactly(estimator, "sklearn", neighbors):
        return parse_scorer("accuracy")
    if is_exactly(estimator, "sklearn", ("MultiOutputClassifier",)):
        return MetricScorer("score", _share_of_rows_all_right)
    if is_exactly(estimator, "sklearn", _POWERS):
        power = getattr(estimator, "power", _POWERS[type(estimator).__name__])
        return MetricScorer("d2_tweedie_score", d2_tweedie_score, keywords={"power": power})
    return parse_scorer("r2") if score is RegressorMixin.score else None


def _metric_of_search(search: Any) -> Scorer | None:
    if search.scoring is None:
        return _as_metric(search.best_estimator_)
    scorer = search.scorer_
    if isinstance(scorer, dict):
        scorer = scorer.get(search.refit)
    metric = parse_scorer(scorer) if callable(scorer) else None
    return metric if isinstance(metric, MetricScorer) else None


def _metric_of_catboost(model: Any) -> Scorer | None:
    loss = catboost_loss(model) if model.is_fitted() else ""
    if type(model).__name__ == "CatBoostClassifier":
        return None if loss in ("MultiLogloss", "MultiCrossEntropy") else parse_scorer("accuracy")
    if loss.startswith("MultiRMSE"):
        return MetricScorer("score", _pooled_r2)
    return None if loss in ("RMSEWithUncertainty", "MultiQuantile") else parse_scorer("r2")


def _share_of_rows_all_right(y: Any, predictions: Any) -> float:
    """Unlike accuracy, this takes outputs of more than two classes, and no weights."""
    return float(np.all(np.asarray(y) == predictions, axis=1).mean())


def _pooled_r2(y: Any, predictions: Any, sample_weight: Any = None) -> float:
    """Return one minus the squared error of all outputs over the variance of all outputs."""
    y = np.asarray(y, np.float64).reshape(predictions.shape)
    deviations = y - np.average(y, axis=0, weights=sample_weight)
    error, variance = (
        np.average(each**2, axis=0, weights=sample_weight).sum()
        for each in (y - predictions, deviations)
    )
    return 1 - error / variance
