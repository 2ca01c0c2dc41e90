"""The model that is left when no column is: the constant that scores best on the training rows."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.metrics import mean_absolute_error, mean_pinball_loss, mean_squared_error, r2_score

from .._inputs.scoring import MetricScorer, own_score
from .._inputs.tables import Table
from .._inputs.targets import Targets
from .._models.model import Model
from .scores import measure_score
from .study import Study

# A later candidate has to win by more than rounding.
_LEAST_GAIN = 1e-9


def fit_best_constant(study: Study, table: Table, targets: Targets) -> Any | None:
    """Fit a constant for the study's one metric, or return None if it cannot score any."""
    (scorer,) = study.scorers.values()
    if scorer.function is own_score or targets.y is None:
        return None
    on_training_rows = replace(study, table=table, is_several=False, matched=None)
    y = targets.values if targets.values.shape[1] > 1 else targets.values[:, 0]
    best, best_score = None, -np.inf
    for candidate in _candidates(study.model.task, scorer, targets):
        try:
            candidate.fit(np.empty((len(y), 0)), y, **targets.keywords)
            measured = measure_score(replace(on_training_rows, model=Model(candidate, targets)))
        except (AttributeError, TypeError, ValueError):
            # The metric does not take this prediction, or needs more of the model.
            continue
        assert not isinstance(measured, dict)
        score = measured.findings.baseline_score
        if score - _LEAST_GAIN * abs(score) > best_score:
            best, best_score = candidate, score
    return best


def _candidates(task: str | None, scorer: Any, targets: Targets) -> Iterator[Any]:
    from sklearn.dummy import DummyClassifier, DummyRegressor

    is_one_output, is_metric = targets.values.shape[1] == 1, isinstance(scorer, MetricScorer)
    if task == "classifier":
        yield DummyClassifier()
        if is_one_output and (not is_metric or scorer.methods == ("predict",)):
            # Under a metric such as F1, the most frequent class is not the best.
            for label in np.unique(targets.values):
                yield DummyClassifier(strategy="constant", constant=[label])
    elif task in ("regressor", None) and targets.values.dtype.kind in "biufO":
        if scorer.function is mean_pinball_loss:
            yield DummyRegressor(strategy="quantile", quantile=scorer.keywords.get("alpha", 0.5))
        elif scorer.function is mean_absolute_error:
            yield DummyRegressor(strategy="median")
        elif scorer.function in (mean_squared_error, r2_score):
            yield DummyRegressor()
        else:
            yield from (DummyRegressor(), DummyRegressor(strategy="median"))
            if is_metric and is_one_output and (found := _search(scorer, targets)) is not None:
                yield DummyRegressor(strategy="constant", constant=found)


def _search(scorer: MetricScorer, targets: Targets) -> float | None:
    """Search for the best number, which under a relative error is neither mean nor median."""
    from scipy.optimize import minimize_scalar

    def loss(constant: float) -> float:
        return -scorer(y, np.full(len(y), constant), **targets.keywords)

    try:
        y = targets.values[:, 0].astype(np.float64)
        options = {"xatol": 1e-9 * np.ptp(y)}
        found = minimize_scalar(loss, bounds=(y.min(), y.max()), method="bounded", options=options)
    except (TypeError, ValueError):
        return None
    return float(found.x)
