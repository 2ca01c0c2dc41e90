"""The best constant prediction: what a model has to beat, and all that is left without columns."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import metrics
from sklearn.utils.multiclass import type_of_target

from .._evaluate.evaluator import Evaluator
from .._inputs.targets import Targets
from .._metrics.responses import what_it_reads
from .._metrics.scorers import MetricScorer, Scorer, own_score
from .._metrics.table import pinball_at_levels
from .._models.model import Model
from .._stats.chance import chance_of_one_arrangement
from .._stats.estimate import Estimate, Score
from .._stats.intervals import Floats
from .rare_classes import without_unsafe_intervals

# A later candidate has to win by more than rounding.
_LEAST_GAIN = 1e-9
# Whole numbers with more distinct values than this are counts, unless the model is a classifier.
_MOST_GUESSED_CLASSES = 50
_MOST_SEARCHED_OUTPUTS = 20
# Under these, the shares of the classes or the most frequent class are known to be best.
_BEST_WITH_PRIOR = (metrics.accuracy_score, metrics.balanced_accuracy_score)
_BEST_WITH_MEAN = (
    *(metrics.mean_squared_error, metrics.root_mean_squared_error, metrics.r2_score),
    *(metrics.mean_poisson_deviance, metrics.mean_gamma_deviance, metrics.mean_tweedie_deviance),
    *(metrics.d2_tweedie_score, metrics.explained_variance_score),
)
_BEST_WITH_QUANTILE = (metrics.mean_absolute_error, metrics.mean_pinball_loss, pinball_at_levels)


@dataclass(frozen=True)
class Constant:
    """The best constant prediction's score, and what is known of the model's gain over it."""

    score: float
    p_value: float
    """For a gain above zero. NaN if it could not be tested."""
    largest_gain: float
    """The upper end of the gain's 95% interval, or NaN."""


def fit_best_constant(evaluator: Evaluator) -> Any | None:
    """Fit a constant for the evaluator's one metric, or return None if it cannot score any."""
    best = _best_candidate(evaluator, seed=0)
    return best and best[0]


def score_best_constant(evaluator: Evaluator, seed: int) -> float:
    """Return its score by the evaluator's one metric, or NaN if that cannot score any."""
    best = _best_candidate(evaluator, seed)
    return best[1].value if best else np.nan


def compare_with_constant(evaluator: Evaluator, seed: int) -> Constant | None:
    """Return None where the best constant is not known, or where no model could beat it."""
    (scorer,), targets = evaluator.scorers.values(), evaluator.data.targets
    if not isinstance(scorer, MetricScorer) or targets.values.dtype.names:
        return None
    if _needs_search(scorer) and targets.values.shape[1] > _MOST_SEARCHED_OUTPUTS:
        return None
    evaluator = evaluator.with_checked_order()
    with warnings.catch_warnings():
        # Metrics such as precision warn of a constant, which the user did not ask to score.
        warnings.simplefilter("ignore")
        best = _best_candidate(evaluator, seed)
        if best is None or _is_perfect(best[1].value, scorer, targets):
            return None
    (own,), score = without_unsafe_intervals(evaluator.score(seed), evaluator).values(), best[1]
    gain = Estimate.of_scores(own.estimate.baseline, [score])
    p_value = largest_gain = np.nan
    if gain.has_errors:
        p_value, largest_gain = gain.p_values()[0], gain.spread.interval(0.95)[0, 1]
    # Where every row agrees, as for a perfect ROC AUC, a t test has no error to divide by.
    is_unanimous = gain.has_errors and gain.spread.errors[0] == 0 and gain.means[0] > _LEAST_GAIN
    is_perfect = gain.rule is None and _is_perfect(gain.baseline_score, scorer, targets)
    if is_unanimous or is_perfect:
        p_value = chance_of_one_arrangement(_distinct_rows(targets.values)[1])
    return Constant(score.value, float(p_value), float(largest_gain))


def _is_perfect(score: float, scorer: MetricScorer, targets: Targets) -> bool:
    """Tell if y itself scores no higher. Always predicting a class gets all of its recall."""
    y = _plain_y(targets)
    if what_it_reads(scorer) == "ranks":
        return bool(np.isclose(score, 1, rtol=_LEAST_GAIN, atol=0))
    if scorer.methods != ("predict",):
        return False
    try:
        return bool(np.isclose(score, scorer(y, y, **targets.keywords), rtol=_LEAST_GAIN, atol=0))
    except Exception:
        # A user's metric may fail in any way on a prediction that no model would make.
        return False


def _best_candidate(evaluator: Evaluator, seed: int) -> tuple[Any, Score] | None:
    """Fit each candidate to the evaluator's rows, and return the best with its score."""
    (scorer,), targets, best = evaluator.scorers.values(), evaluator.data.targets, None
    if scorer.function is own_score or targets.y is None:
        return None
    # A constant gives probabilities, also where the model gives logits.
    as_given = {
        key: replace(each, reading="as given") for key, each in evaluator.metric_scorers.items()
    }
    evaluator = replace(evaluator, scorers={**evaluator.scorers, **as_given})
    for candidate in _candidates(evaluator.model.task, scorer, targets):
        try:
            candidate.fit(np.empty((len(targets.values), 0)), _plain_y(targets), **targets.keywords)
            (scored,) = replace(evaluator, model=Model(candidate)).score(seed).values()
        except Exception:
            # The metric does not take this prediction, or needs more of the model.
            continue
        score = scored.estimate.baseline
        if best is None or score.value - _LEAST_GAIN * abs(score.value) > best[1].value:
            best = candidate, score
    return best


def _candidates(task: str | None, scorer: Scorer, targets: Targets) -> Iterator[Any]:
    """Yield unfitted constants. A model that does not tell its task may get both kinds."""
    if task not in ("classifier", "regressor", None) or targets.values.dtype.names:
        return
    if task == "classifier" or (task is None and _may_be_about_classes(scorer, targets)):
        yield from _constant_classes(scorer, targets)
    if task != "classifier" and targets.values.dtype.kind in "biufO":
        yield from _constant_numbers(scorer, targets)


def _may_be_about_classes(scorer: Scorer, targets: Targets) -> bool:
    if not isinstance(scorer, MetricScorer) or what_it_reads(scorer) == "values":
        return False
    if what_it_reads(scorer) is not None:
        return True
    kinds = ("binary", "multiclass", "multilabel-indicator")
    is_discrete = type_of_target(_plain_y(targets)) in kinds
    return is_discrete and len(np.unique(targets.values)) <= _MOST_GUESSED_CLASSES


def _constant_classes(scorer: Scorer, targets: Targets) -> Iterator[Any]:
    from sklearn.dummy import DummyClassifier

    yield DummyClassifier()
    y = targets.values
    reads = what_it_reads(scorer) if isinstance(scorer, MetricScorer) else None
    if reads not in ("labels", "values", None):
        return
    if y.shape[1] > 1:
        answers = _sets_of_labels(y)
    else:
        # Under a metric such as F1, the most frequent class is not the best.
        answers = [] if scorer.function in _BEST_WITH_PRIOR else list(np.unique(y)[:, np.newaxis])
    for answer in answers:
        yield DummyClassifier(strategy="constant", constant=answer.tolist())


def _sets_of_labels(y: NDArray[Any]) -> list[NDArray[Any]]:
    """Return the most frequent row of y, and for labels of 0 and 1 the k most frequent labels."""
    firsts, counts = _distinct_rows(y)
    answers = [y[firsts[counts.argmax()]]]
    if type_of_target(y) == "multilabel-indicator":
        ranks = np.argsort(np.argsort(-y.sum(axis=0, dtype=np.float64)))
        sizes = np.unique(np.geomspace(1, y.shape[1], 3 * _MOST_SEARCHED_OUTPUTS).round())
        answers += [(ranks < size).astype(y.dtype) for size in sizes]
    return answers


def _constant_numbers(scorer: Scorer, targets: Targets) -> Iterator[Any]:
    from sklearn.dummy import DummyRegressor

    if isinstance(scorer, MetricScorer) and scorer.function is metrics.mean_pinball_loss:
        yield DummyRegressor(strategy="quantile", quantile=scorer.keywords.get("alpha", 0.5))
    elif scorer.function is metrics.mean_absolute_error:
        yield DummyRegressor(strategy="median")
    elif scorer.function in _BEST_WITH_MEAN:
        yield DummyRegressor()
    else:
        yield from (DummyRegressor(), DummyRegressor(strategy="median"))
        if _needs_search(scorer) and (found := _search(scorer, targets)) is not None:
            yield DummyRegressor(strategy="constant", constant=found)


def _needs_search(scorer: Scorer) -> bool:
    if not isinstance(scorer, MetricScorer) or what_it_reads(scorer) not in (None, "values"):
        return False
    return scorer.function not in (*_BEST_WITH_MEAN, *_BEST_WITH_QUANTILE)


def _search(scorer: Any, targets: Targets) -> Floats | None:
    """Search for each output's best number. Under a relative error it is no mean or median."""
    from scipy.optimize import minimize_scalar

    def loss(constant: float, output: int) -> float:
        best[output] = constant
        predictions = np.tile(best, (len(y), 1)).reshape(y.shape)
        return -scorer(y, predictions, **targets.keywords)

    if targets.values.shape[1] > _MOST_SEARCHED_OUTPUTS:
        return None
    try:
        y = _plain_y(targets).astype(np.float64)
        best = np.atleast_1d(np.median(y, axis=0))
        for output, values in enumerate(y.reshape(len(y), -1).T):
            bounds, options = (values.min(), values.max()), {"xatol": 1e-9 * np.ptp(values)}
            best[output] = minimize_scalar(
                loss, args=(output,), bounds=bounds, method="bounded", options=options
            ).x
    except Exception:
        return None
    return best


def _plain_y(targets: Targets) -> NDArray[Any]:
    values = targets.writable.values
    return values if values.shape[1] > 1 else values[:, 0]


def _distinct_rows(y: NDArray[Any]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return where each distinct row of y first occurs, and how often it does."""
    codes = np.column_stack([np.unique(output, return_inverse=True)[1] for output in y.T])
    _, firsts, counts = np.unique(codes, axis=0, return_index=True, return_counts=True)
    return firsts, counts
