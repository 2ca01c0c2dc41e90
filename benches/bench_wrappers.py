"""Wrapped models on Friedman's data, against scikit-learn and against their members' own calls."""

from functools import cache

import numpy as np
import pytest
from peers import against_sklearn
from permutant import permutation_importance
from setups import calibrated, lightgbm, scaled, three_members, with_target
from sklearn import ensemble
from sklearn.calibration import CalibratedClassifierCV
from sklearn.cross_decomposition import PLSRegression
from sklearn.datasets import make_friedman1
from sklearn.decomposition import PCA
from sklearn.linear_model import Ridge
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from timing import best_time
from workloads import fitted

X, VALUES = make_friedman1(10_000, 20, noise=1.0, random_state=0)


def values(model):
    return fitted(model, X, VALUES + 1)


def outputs(model):
    return fitted(model, X, np.column_stack([VALUES, VALUES * X[:, 5]]))


def classes(model, count=2, scoring="neg_brier_score"):
    labels = np.digitize(VALUES, np.quantile(VALUES, np.arange(1, count) / count))
    return fitted(model, X, labels, scoring=scoring)


def add_ratio(X):
    return np.column_stack([X, X[:, 0] / X[:, 1]])


ROWS = {
    "sigmoid": (150, lambda: classes(calibrated("sigmoid", cv=2))),
    "isotonic": (150, lambda: classes(calibrated("isotonic", cv=2))),
    "temperature": (150, lambda: classes(calibrated("temperature", cv=2))),
    "log_target": (150, lambda: values(with_target())),
    "own_inverse": (150, lambda: values(with_target(inverse=lambda y: np.expm1(y).clip(2, 28)))),
    "opaque_inverse": (150, lambda: values(with_target(inverse=lambda y: np.expm1(y).round(2)))),
    "fixed_threshold": (
        150,
        lambda: classes(FixedThresholdClassifier(lightgbm(True), threshold=0.3), 2, "accuracy"),
    ),
    "tuned_threshold": (
        150,
        lambda: classes(TunedThresholdClassifierCV(lightgbm(True), cv=2), 2, "accuracy"),
    ),
    "multi_output": (150, lambda: outputs(MultiOutputRegressor(lightgbm()))),
    "one_vs_rest": (150, lambda: classes(OneVsRestClassifier(lightgbm(True)), 3, "neg_log_loss")),
    "voting": (80, lambda: values(ensemble.VotingRegressor(three_members()))),
    "stacking": (80, lambda: classes(ensemble.StackingClassifier(three_members(True), cv=2))),
    "ratio_column": (20, lambda: values(make_pipeline(FunctionTransformer(add_ratio), lightgbm()))),
    "pca_into_trees": (10, lambda: values(make_pipeline(PCA(), lightgbm()))),
    "pca_into_linear": (50, lambda: values(scaled(PCA(10), Ridge()))),
    "pls": (15, lambda: values(PLSRegression(5))),
}


@cache
def workload_of(name):
    return ROWS[name][1]()


@pytest.mark.parametrize("name", ROWS)
def test_wrapped(race, name):
    against_sklearn(race, workload_of(name), ROWS[name][0], "auto", longest=0.3)


def members_of(workload):
    """Return each member with the target that it was fitted for."""
    model, y = workload.model, workload.y
    if isinstance(model, CalibratedClassifierCV):
        return [(fold.estimator, y) for fold in model.calibrated_classifiers_]
    if isinstance(model, MultiOutputRegressor):
        return list(zip(model.estimators_, y.T, strict=True))
    if isinstance(model, OneVsRestClassifier):
        return [(member, 1 * (y == at)) for at, member in enumerate(model.estimators_)]
    alone = getattr(model, "regressor_", None) or getattr(model, "estimator_", None)
    return [(member, y) for member in ([alone] if alone else model.estimators_)]


@pytest.mark.parametrize("name", [name for name, (target, _) in ROWS.items() if target >= 80])
def test_against_its_members(race, name):
    workload = workload_of(name)
    members = [workload.using(model=model, y=y) for model, y in members_of(workload)]
    _, seconds = best_time(lambda: [each.call(permutation_importance) for each in members], 0)
    race(lambda: workload.call(permutation_importance), seconds, round(1 / 1.3, 2))
