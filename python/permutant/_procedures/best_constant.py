"""The best constant prediction: what a model has to beat, and all that is left without columns."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.metrics import mean_absolute_error, mean_pinball_loss, mean_squared_error, r2_score
from sklearn.utils.multiclass import type_of_target

from .._evaluate.evaluator import Evaluator
from .._inputs.targets import Targets
from .._metrics.scorers import MetricScorer, own_score
from .._models.model import Model
from .._stats.estimate import Estimate, Score

# A later candidate has to win by more than rounding.
_LEAST_GAIN = 1e-9


@dataclass(frozen=True)
class Constant:
    """The best constant prediction's score, and the p-value of the model's gain over it."""

    score: float
    p_value: float


def fit_best_constant(evaluator: Evaluator) -> Any | None:
    """Fit a constant for the evaluator's one metric, or return None if it cannot score any."""
    (scorer,), targets = evaluator.scorers.values(), evaluator.data.targets
    if scorer.function is own_score or targets.y is None:
        return None
    best = _best_of(_candidates(evaluator.model.task, scorer, targets), evaluator, seed=0)
    return best and best[0]


def compare_with_constant(evaluator: Evaluator, seed: int) -> Constant | None:
    """Return None where no constant can be scored, as for a scorer that needs the model itself."""
    from sklearn.dummy import DummyClassifier, DummyRegressor

    (scorer,), targets, task = (
        evaluator.scorers.values(),
        evaluator.data.targets,
        evaluator.model.task,
    )
    if not isinstance(scorer, MetricScorer) or targets.values.dtype.names:
        return None
    candidates = [DummyRegressor(), DummyRegressor(strategy="median")]
    if task == "classifier" or (
        task is None and type_of_target(targets.y) in ("binary", "multiclass")
    ):
        candidates = [DummyClassifier(), *candidates * (task is None)]
    if (best := _best_of(candidates, evaluator, seed)) is None:
        return None
    (own,) = evaluator.score(seed).values()
    gain = Estimate.of_scores(own.estimate.baseline, [best[1]])
    return Constant(best[1].value, float(gain.p_values()[0]) if gain.has_errors else np.nan)


def _best_of(
    candidates: Iterable[Any], evaluator: Evaluator, seed: int
) -> tuple[Any, Score] | None:
    """Fit each candidate to the evaluator's rows, and return the best with its score."""
    targets, best = evaluator.data.targets, None
    y = targets.values if targets.values.shape[1] > 1 else targets.values[:, 0]
    # A constant gives probabilities, also where the model gives logits.
    as_given = {
        key: replace(each, reading="as given") for key, each in evaluator.metric_scorers.items()
    }
    evaluator = replace(evaluator, scorers={**evaluator.scorers, **as_given})
    for candidate in candidates:
        try:
            candidate.fit(np.empty((len(y), 0)), y, **targets.keywords)
            (scored,) = replace(evaluator, model=Model(candidate)).score(seed).values()
        except (AttributeError, TypeError, ValueError):
            # The metric does not take this prediction, or needs more of the model.
            continue
        score = scored.estimate.baseline
        if best is None or score.value - _LEAST_GAIN * abs(score.value) > best[1].value:
            best = candidate, score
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
