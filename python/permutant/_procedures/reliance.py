"""The importances under several models that were given, or that are refits of those."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from .._evaluate.evaluation import Evaluation, MetricUsed
from .._inputs.data import Data
from .._metrics.defaults import fitting_scorer
from .._models.fit_arguments import Params, check_params
from .._models.learner import can_refit
from .._models.model import Model
from .._stats.intervals import Floats
from .refits import Fit, Refitter, check_n_fits


def check_one_default_metric(named: dict[str, Any], data: Data) -> None:
    """Refuse to let the order of the models decide the metric."""
    by_metric = {}
    for name, model in named.items():
        metric = MetricUsed.of(fitting_scorer(Model(model), data, is_fitted=True))
        levels = f" at {', '.join(map(str, metric.levels))}" if metric.levels else ""
        by_metric[metric.name + levels] = name
    if len(by_metric) > 1:
        listed = ", and ".join(f"{metric} for {name}" for metric, name in by_metric.items())
        raise ValueError(f"The models have different default metrics: {listed}. Pass scoring.")


def candidate_fits(
    refitter: Refitter, named: dict[str, Any], params: Params, n_refits: int
) -> list[Fit]:
    """Refit each model on resamples, and once without each feature."""
    features = refitter.features
    check_n_fits(len(named) * (n_refits + len(features.names)))
    is_by_model = all(key in named and isinstance(params[key], Mapping) for key in params)
    fits = []
    for name, model in named.items():
        if can_refit(model):
            own_params = check_params(params.get(name)) if is_by_model else params
            whole = refitter.fit_of_all_rows(model, own_params)
            fits += refitter.reseeded(whole, n_refits, f"{name} on resample")
            for feature, columns in zip(features.names, features.columns, strict=True):
                fits.append(replace(whole, name=f"{name} without {feature!r}", removed=columns))
    if not fits:
        raise TypeError("train was given, but none of the models is an estimator to fit again.")
    return fits


def losses_of(evaluations: tuple[Evaluation, ...]) -> Floats:
    """Return each model's loss. For a score such as accuracy, that is one minus it."""
    scores = np.array([each.estimate.baseline_score for each in evaluations])
    metric = evaluations[0].metric
    is_loss = metric.sign < 0 or (metric.sign == 0 and (scores <= 0).all())
    losses = -scores if is_loss else 1 - scores
    if losses.min() < -1e-9:
        raise ValueError(
            f"tolerance is a share of a loss, but {metric.name} is neither a negated loss nor a "
            "score of at most one. Use another metric."
        )
    return losses.clip(0)
