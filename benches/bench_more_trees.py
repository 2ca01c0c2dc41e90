"""CatBoost's categories, AdaBoost, isolation forests and survival models, against scikit-learn."""

import numpy as np
import pytest
import real_data
from peers import against_sklearn
from sklearn.datasets import make_friedman1
from sklearn.ensemble import AdaBoostClassifier, AdaBoostRegressor, IsolationForest
from sksurv.datasets import load_gbsg2
from sksurv.ensemble import GradientBoostingSurvivalAnalysis, RandomSurvivalForest
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.preprocessing import OneHotEncoder
from sksurv.util import Surv
from workloads import fitted, trees

SURVIVAL = {
    "forest": lambda: RandomSurvivalForest(random_state=0),
    "boosting": lambda: GradientBoostingSurvivalAnalysis(random_state=0),
    "cox": lambda: CoxPHSurvivalAnalysis(alpha=0.01),
}


def rows(data):
    if data == "friedman":
        return make_friedman1(10_000, 20, noise=1.0, random_state=0)
    X, y = real_data.load(data, "codes", n_rows=10_000)
    return X.fillna(0), y


@pytest.mark.parametrize("data", ["flights", "credit_data"])
def test_catboost_categories(race, data):
    X, y = real_data.load(data, n_rows=10_000)
    text = X.select_dtypes(exclude="number").columns.tolist()
    X[text] = X[text].fillna("none")
    model = trees("catboost", data == "credit_data", n_estimators=1000, cat_features=text)
    if data == "credit_data":
        workload = fitted(model, X, (y == "bad").astype(int), scoring="roc_auc")
    else:
        workload = fitted(model, X, y)
    against_sklearn(race, workload, 15, "trees")


@pytest.mark.parametrize(("data", "target"), [("friedman", 40), ("flights", 20)])
@pytest.mark.parametrize("name", ["adaboost_regressor", "adaboost_classifier", "isolation_forest"])
def test_ensembles(race, name, data, target):
    X, y = rows(data)
    model, y, scoring = {
        "adaboost_regressor": (AdaBoostRegressor, y, "neg_mean_squared_error"),
        "adaboost_classifier": (AdaBoostClassifier, 1 * (y > np.median(y)), "neg_brier_score"),
        "isolation_forest": (IsolationForest, np.where(y > np.quantile(y, 0.9), -1, 1), "roc_auc"),
    }[name]
    against_sklearn(race, fitted(model(random_state=0), X, y, scoring=scoring), target, "trees")


@pytest.mark.parametrize("name", SURVIVAL)
def test_survival(race, name):
    # A forest keeps a curve over all training times in each node, so those are few.
    X, times = make_friedman1(3000, 20, noise=1.0, random_state=0)
    y = Surv.from_arrays(np.random.default_rng(0).random(len(X)) < 0.7, (5 + times).round(1))
    workload = fitted(SURVIVAL[name](), X, y, 1000, scoring=None)
    against_sklearn(race, workload, 30, "linear" if name == "cox" else "trees")


@pytest.mark.parametrize("name", SURVIVAL)
def test_survival_on_172_rows(race, name):
    X, y = load_gbsg2()
    workload = fitted(SURVIVAL[name](), OneHotEncoder().fit_transform(X), y, 514, scoring=None)
    against_sklearn(race, workload, 10, "linear" if name == "cox" else "trees")
