"""`importance` under each kind of metric, against scikit-learn and against the drop-in."""

from functools import cache

import numpy as np
import pytest
from peers import time_sklearn
from permutant import importance, oob_importance, permutation_importance
from sklearn import inspection, metrics
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge
from sklearn.metrics import get_scorer_names, make_scorer
from timing import REMARKS, best_time
from workloads import Workload, friedman


@cache
def lightgbm(task):
    if task == "numbers":
        workload = friedman("lightgbm", objective="regression")
        return workload.using(y=workload.y.clip(0.1))
    return friedman("lightgbm", n_classes=task, n_estimators=200 if task == 2 else 70)


def own_mape(y, predictions):
    return metrics.mean_absolute_percentage_error(y, predictions)


def own_matthews(y, labels):
    return metrics.matthews_corrcoef(y, labels)


OWN_MAPE = make_scorer(own_mape, greater_is_better=False)
RACES = {
    "MAPE": ("numbers", "neg_mean_absolute_percentage_error", 150),
    "Poisson deviance": ("numbers", "neg_mean_poisson_deviance", 150),
    "Matthews": (2, "matthews_corrcoef", 150),
    "own MAPE": ("numbers", OWN_MAPE, 10),
    "own Matthews": (2, make_scorer(own_matthews), 10),
}
# One scorer for each way of computing a metric.
IN_RUST = {
    "numbers": [
        *("neg_mean_absolute_percentage_error", "neg_mean_poisson_deviance"),
        *("neg_mean_squared_log_error", "d2_absolute_error_score"),
        *("explained_variance", "neg_median_absolute_error", "neg_max_error"),
    ],
    2: [
        "matthews_corrcoef",
        "jaccard",
        "positive_likelihood_ratio",
        "roc_auc",
        "average_precision",
    ],
    3: ["f1_macro", "top_k_accuracy", "roc_auc_ovo", "roc_auc_ovr", "d2_log_loss_score"],
}


@pytest.mark.parametrize("name", RACES)
def test_lightgbm(race, name):
    task, scoring, target = RACES[name]
    workload = lightgbm(task).using(scoring=scoring)
    columns, expected, seconds = time_sklearn(workload)
    result = race(
        lambda: workload.call(importance), seconds, target, "scaled", vectorised=target > 10
    )
    # The two sides draw other donors.
    np.testing.assert_allclose(result.importances_mean[columns], expected.mean(axis=1), rtol=0.1)


@pytest.mark.parametrize("task", IN_RUST)
def test_importance_against_the_drop_in(task):
    for name in filter(get_scorer_names().__contains__, IN_RUST[task]):
        workload = lightgbm(task).using(scoring=name)
        ours, drop_in = (
            best_time(lambda function=function, own=workload: own.call(function), 0.2)[1]
            for function in (importance, permutation_importance)
        )
        verdict = "  MISSED" if ours > 1.15 * drop_in else ""
        REMARKS.append(
            f"importance over the drop-in, {name}: {ours / drop_in:.2f} of 1.15{verdict}"
        )


def test_own_metric_on_a_linear_model(race):
    """The metric is nearly all of the work here, so this is the least that can be gained."""
    X, y = lightgbm("numbers").X, lightgbm("numbers").y
    workload = Workload(Ridge().fit(X, y), X, y, OWN_MAPE)
    race(lambda: workload.call(importance), time_sklearn(workload)[2], 1)


def test_own_metric_out_of_bag(race):
    """The peer is scikit-learn's function on each tree and the rows that it left out."""
    X, y = lightgbm("numbers").X, lightgbm("numbers").y
    forest = RandomForestRegressor(3, max_features=1 / 3, random_state=0).fit(X, y)
    settings = {"scoring": OWN_MAPE, "n_repeats": 10, "random_state": 0, "n_jobs": 1}

    def each_tree():
        for tree, drawn in zip(forest.estimators_, forest.estimators_samples_, strict=True):
            rows = np.setdiff1d(np.arange(len(y)), drawn)
            inspection.permutation_importance(tree, X[rows], y[rows], **settings)

    race(lambda: oob_importance(forest, X, y, **settings), best_time(each_tree)[1], 1)


def test_r2_of_2000_outputs(race):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 10))
    y = X @ rng.normal(size=(10, 2000))
    workload = Workload(Ridge().fit(X, y), X, y, "r2", 5)
    race(lambda: workload.call(permutation_importance), time_sklearn(workload)[2], 1, "scaled")
