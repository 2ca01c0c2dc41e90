"""What a case should give, found without permutant."""

from dataclasses import dataclass

import numpy as np
import oracle
import xgboost
from sklearn import inspection
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import check_scoring

from .containers import CONTAINERS
from .models import CLASSES

N_REPEATS = 2


@dataclass(frozen=True)
class Reference:
    baseline: float
    importances: np.ndarray


class _Booster(BaseEstimator):
    """Lets scikit-learn's scorers call a bare booster."""

    def __init__(self, booster):
        self.booster = booster

    def fit(self, X, y):
        raise NotImplementedError("The booster is already fitted.")

    def output(self, X):
        if isinstance(self.booster, xgboost.Booster):
            return self.booster.predict(xgboost.DMatrix(X, enable_categorical=True))
        return self.booster.predict(X)


class _BoosterRegressor(RegressorMixin, _Booster):
    def predict(self, X):
        return self.output(X)


class _BoosterClassifier(ClassifierMixin, _Booster):
    def __init__(self, booster, classes_):
        self.booster, self.classes_ = booster, classes_

    def predict_proba(self, X):
        chances = self.output(X)
        return chances if chances.ndim == 2 else np.column_stack([1 - chances, chances])

    def predict(self, X):
        return self.predict_proba(X).argmax(axis=1)


def as_estimator(case):
    if case.drawn["wrapper"] != "bare booster":
        return case.model
    if case.drawn["task"] in CLASSES:
        return _BoosterClassifier(case.model, np.unique(case.y))
    return _BoosterRegressor(case.model)


def model_refuses(case):
    try:
        as_estimator(case).predict(oracle.swapped(case.X, [], np.arange(len(case.y))))
    except Exception:
        return True
    return False


def computes_in_float32(case):
    is_linear_or_unknown = case.drawn["family"].startswith(("linear", "callback"))
    on_float32 = case.drawn["dtype"] == "float32"
    return case.drawn["family"] == "XGBoost" or (is_linear_or_unknown and on_float32)


def find_reference(case):
    """Return scikit-learn's numbers, or None if the metric has no finite value on this case."""
    model = as_estimator(case)
    scorer = check_scoring(model, case.scoring)
    weights = {} if case.weights is None else {"sample_weight": case.weights}

    def score(X):
        return scorer(model, X, case.y, **weights)

    try:
        baseline = score(oracle.swapped(case.X, [], np.arange(len(case.y))))
        if _suits_scikit_learn(case):
            importances = inspection.permutation_importance(
                model,
                case.X,
                case.y,
                scoring=case.scoring,
                n_repeats=N_REPEATS,
                random_state=case.seed,
                **weights,
            ).importances
        else:
            importances = oracle.permutation_importances(score, case.X, N_REPEATS, case.seed)
    except Exception:
        return None
    return Reference(baseline, importances) if np.isfinite(importances).all() else None


def _suits_scikit_learn(case):
    # It refuses sparse matrices, and turns polars frames into arrays.
    return CONTAINERS[case.drawn["container"]].library in ("numpy", "pandas")
