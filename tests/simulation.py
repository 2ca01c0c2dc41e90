"""Populations with known importances, and how often permutant's statements about them hold."""

import warnings
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import oracle
from permutant import importance
from scipy.special import softmax
from scipy.stats import rankdata
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import get_scorer, make_scorer


def huber(y, predicted, sample_weight=None):
    error = np.abs(y - predicted)
    return np.average(np.where(error < 1, error**2 / 2, error - 0.5), weights=sample_weight)


def correlation(y, predicted, sample_weight=None):
    covariance = np.cov(y, predicted, aweights=sample_weight)
    return covariance[0, 1] / np.sqrt(covariance[0, 0] * covariance[1, 1])


def named(*names):
    return {name: name for name in names}


SQUARED = named("neg_mean_squared_error")
REGRESSION = SQUARED | named("neg_mean_absolute_error", "neg_root_mean_squared_error", "r2")
CUSTOM = {
    "huber": make_scorer(huber, greater_is_better=False),
    "correlation": make_scorer(correlation),
}
CLASSES = named(
    "neg_brier_score", "neg_log_loss", "average_precision", "accuracy", "balanced_accuracy"
)
BINARY = CLASSES | named("roc_auc", "precision", "recall", "f1")
MULTICLASS = CLASSES | named(
    "roc_auc_ovr",
    "roc_auc_ovr_weighted",
    "precision_macro",
    "recall_macro",
    "f1_macro",
    "f1_weighted",
)


@dataclass(frozen=True)
class Population:
    """The last column is null: the model reads it, but it is independent of all else."""

    draw: Callable[[np.random.Generator, int], tuple[Any, Any, Any]]
    model: Any
    scoring: dict[str, Any]

    def truth(self, n_rows):
        """Return each metric's importances, from scikit-learn's scorers on a very large sample."""
        rng = np.random.default_rng(1)
        X, y, weights = self.draw(rng, n_rows)
        donors = rng.permutation(n_rows)
        if weights is not None:
            donors = rng.choice(n_rows, n_rows, p=weights / weights.sum())

        def scores(X):
            return {
                name: get_scorer(scorer)(self.model, X, y, sample_weight=weights)
                for name, scorer in self.scoring.items()
            }

        before = scores(X)
        after = [scores(oracle.swapped(X, [at], donors)) for at in range(X.shape[1] - 1)]
        return {
            name: np.array([*(before[name] - each[name] for each in after), 0]) for name in before
        }


def weights_of(X, rng, weighted):
    return rng.uniform(0.5, 2, len(X)) * (1 + (X[:, 0] > 0)) if weighted else None


def regression(
    scoring, slopes=(2, 0.15), *, weighted=False, features="normal", uneven=False, boosted=False
):
    def draw(rng, n_rows):
        X = getattr(rng, features)(size=(n_rows, len(slopes) + 1))
        noise = rng.normal(size=n_rows) * (0.2 + np.abs(X[:, -1]) if uneven else 1)
        return X, X[:, :-1] @ slopes + noise, weights_of(X, rng, weighted)

    X, y, _ = draw(np.random.default_rng(0), 2000)
    model = HistGradientBoostingRegressor(random_state=0) if boosted else LinearRegression()
    model.fit(X, y)
    if not boosted:
        model.coef_ = np.array([*slopes, 0.3])
    return Population(draw, model, scoring)


def classification(scoring, n_classes, *, weighted=False, boosted=False):
    slopes = np.array([[0, 0, 0], [2, 0.5, 0], [-1.5, 0.5, 0]])[:n_classes]

    def draw(rng, n_rows):
        X = rng.normal(size=(n_rows, 3))
        y = (softmax(X @ slopes.T, axis=1).cumsum(axis=1) < rng.random((n_rows, 1))).sum(axis=1)
        return X, y, weights_of(X, rng, weighted)

    X, y, _ = draw(np.random.default_rng(0), 2000)
    model = (
        HistGradientBoostingClassifier(max_iter=40, random_state=0)
        if boosted
        else LogisticRegression()
    )
    model.fit(X, y)
    if not boosted:
        model.coef_[-1, -1] = 0.4
    return Population(draw, model, scoring)


POPULATIONS = {
    "regression": lambda: regression(REGRESSION | CUSTOM),
    "regression, weights": lambda: regression(REGRESSION | CUSTOM, weighted=True),
    "boosted regression": lambda: regression(REGRESSION, boosted=True),
    "two classes": lambda: classification(BINARY, 2),
    "two classes, weights": lambda: classification(BINARY, 2, weighted=True),
    "boosted classifier": lambda: classification(BINARY, 2, boosted=True),
    "three classes, weights": lambda: classification(MULTICLASS, 3, weighted=True),
    "noise depends on the null": lambda: regression(SQUARED, uneven=True),
    "twelve near ties": lambda: regression(SQUARED, np.linspace(1.02, 1, 12)),
    "lognormal features": lambda: regression(SQUARED, features="lognormal"),
}


def rates(population, truth, n_rows, n_sets, n_resamples=2000):
    """Return, by metric and statement, each feature's share of data sets in which it held."""
    rng, outcomes = np.random.default_rng(n_rows), defaultdict(lambda: defaultdict(list))
    for _ in range(n_sets):
        X, y, weights = population.draw(rng, n_rows)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)
            results = importance(
                population.model,
                X,
                y,
                scoring=population.scoring,
                sample_weight=weights,
                random_state=rng,
            )
            for name, result in results.items():
                resampled, true = result.bootstrap(n_resamples, random_state=rng), truth[name]
                repeats = result.importances_mean[:, None] + np.outer(
                    result.shuffle_error, [-1.96, 1.96]
                )
                for statement, ends, value in [
                    ("interval", result.interval(), true),
                    ("bootstrap", resampled.interval, true),
                    ("rank", resampled.rank_interval, rankdata(-true)),
                    ("repeats", repeats, true),
                ]:
                    outcomes[name][statement].append((ends[:, 0] <= value) & (value <= ends[:, 1]))
                outcomes[name]["rejected"].append(result.p_values() <= 0.05)
    return {
        name: {key: np.mean(held, axis=0) for key, held in each.items()}
        for name, each in outcomes.items()
    }
