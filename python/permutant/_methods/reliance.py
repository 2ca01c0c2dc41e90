"""`reliance_range`: how far equally good models disagree about a feature."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from .._inputs.arguments import Seed, check_count
from .._inputs.features import FeatureSpec
from .._inputs.scoring import ScoringSpec
from .._models.column_order import check_column_order
from .._models.fit_arguments import Params, check_params
from .._models.learner import can_refit
from .._models.model import Model, check_model
from .._results.findings import Measurement
from .._results.reliance import RelianceRange
from .._runs.measure import for_each_metric, measure_marginally
from .._runs.refits import (
    MOST_REFITS,
    Fit,
    Sample,
    check_n_fits,
    fit_of_all_rows,
    measure_fit,
    refit,
    resampled_fits,
)
from .._runs.study import Engine, Progress, Study, check_study


def reliance_range(
    models: Sequence[Any] | Mapping[str, Any] | Any,
    X: Any,
    y: Any,
    *,
    tolerance: float = 0.05,
    train: Any = None,
    n_refits: int = 10,
    scoring: ScoringSpec = None,
    features: FeatureSpec = None,
    n_repeats: int = 7,
    sample_weight: Any = None,
    params: Mapping[str, Any] | None = None,
    random_state: Seed = None,
    n_jobs: int | None = None,
    engine: Engine = "auto",
    progress: Progress = "auto",
) -> Any:
    """Find each feature's lowest and highest importance among models that fit about equally well.

    A feature whose lowest importance is large is needed by every good model tried. The range
    covers only those models, so the range over all good models can only be wider.

    Parameters
    ----------
    models : list, dict of name to model, or one model
        Fitted models, as `importance` takes them.
    X, y
        Held-out rows.
    tolerance : float, default=0.05
        A model counts if its loss exceeds the best by at most this share. For a score such as
        accuracy or R², the loss is one minus the score.
    train : tuple (X, y) or (X, y, sample_weight), optional
        Adds candidates: each estimator is refitted on resamples, and without each feature.
    n_refits : int, default=10
        How many resamples each estimator is refitted on.
    params : dict, optional
        Keyword arguments for each estimator's `fit`, as in `learner_importance`. If the models
        need different ones, pass a dict of each model's name to its own.
    scoring, features, n_repeats, sample_weight, random_state, n_jobs, engine, progress
        As in `importance`. The default metric is that of the first model.

    Returns
    -------
    RelianceRange, or a dict of them for several metrics

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.linear_model import Ridge
    >>> from permutant import reliance_range
    >>> a, b, noise = np.random.default_rng(0).normal(size=(3, 4000))
    >>> X, y = np.column_stack([a, a, b]), a + b + noise
    >>> train = X[:2000], y[:2000]
    >>> result = reliance_range([Ridge().fit(*train)], X[2000:], y[2000:], train=train)
    >>> result.lowest.round(), result.highest.round()
    (array([0., 0., 2.]), array([2., 2., 2.]))
    """
    if not isinstance(tolerance, Real) or isinstance(tolerance, bool):
        raise TypeError(f"tolerance must be a number, such as 0.05, got {tolerance!r}.")
    if not 0 <= tolerance < math.inf:
        raise ValueError(f"tolerance must be a finite share of zero or more, got {tolerance}.")
    n_refits, named = check_count("n_refits", n_refits, 0, MOST_REFITS), _name_models(models)
    params = check_params(params)
    if params and train is None:
        raise ValueError("params is for refits, which need the training rows, as train=(X, y).")
    study = check_study(
        next(iter(named.values())),
        X,
        y,
        scoring=scoring,
        features=features,
        sample_weight=sample_weight,
        n_repeats=n_repeats,
        random_state=random_state,
        n_jobs=n_jobs,
        engine=engine,
        progress=progress,
    )
    sample = None if train is None else Sample.check_pair(train, study.table)
    fits = _candidates(study, named, sample, params, n_refits) if sample else []
    measured = []
    for given in named.values():
        model = Model(given, study.model.targets)
        check_column_order(model, study.table)
        measured.append(measure_marginally(replace(study, model=model)))
    measured += refit(study, fits, measure_fit, sample) if fits else []
    subject, names = study.subject(), (*named, *(fit.name for fit in fits))

    def result(*parts: Measurement) -> RelianceRange:
        means = np.column_stack([part.findings.importances.mean(axis=1) for part in parts])
        scores = np.array([part.findings.baseline_score for part in parts])
        is_loss = parts[0].sign < 0 or (parts[0].sign == 0 and (scores <= 0).all())
        losses = -scores if is_loss else 1 - scores
        if losses.min() < -1e-9:
            raise ValueError(
                f"tolerance is a share of a loss, but {parts[0].scoring} is neither a negated loss "
                "nor a score of at most one. Use another metric."
            )
        return RelianceRange(
            subject, names, losses.clip(0), means, parts[0].scoring, float(tolerance)
        )

    return for_each_metric(result, *measured)


def _name_models(models: Any) -> dict[str, Any]:
    if isinstance(models, Mapping):
        named = {str(name): model for name, model in models.items()}
    else:
        listed = models if isinstance(models, list | tuple) else [models]
        named = {f"models[{at}]": model for at, model in enumerate(listed)}
    if not named:
        raise ValueError("models is empty.")
    for name, model in named.items():
        check_model(model, name)
    return named


def _candidates(
    study: Study, named: dict[str, Any], train: Sample, params: Params, n_refits: int
) -> list[Fit]:
    check_n_fits(len(named) * (n_refits + len(study.features.names)))
    fits = []
    is_by_model = all(key in named and isinstance(params[key], Mapping) for key in params)
    for name, model in named.items():
        if can_refit(model):
            own_params = check_params(params.get(name)) if is_by_model else params
            whole = fit_of_all_rows(study, model, train, own_params)
            fits += resampled_fits(study, whole, n_refits, f"{name} on resample")
            for feature, columns in zip(study.features.names, study.features.columns, strict=True):
                fits.append(replace(whole, name=f"{name} without {feature!r}", removed=columns))
    if not fits:
        raise TypeError("train was given, but none of the models is an estimator to fit again.")
    return fits
