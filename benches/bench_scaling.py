"""permutant against itself: a second core, and what intervals cost."""

import numpy as np
import pytest
from bench_trees import ROWS, classifier
from permutant import importance, permutation_importance
from sklearn.linear_model import Ridge
from timing import best_time
from workloads import friedman, regression

LONG = {
    "forest": lambda: friedman("forest", n_test=40_000),
    "lightgbm": lambda: friedman("lightgbm", n_test=400_000),
    "lightgbm_auc": lambda: friedman("lightgbm", n_test=200_000, n_classes=2).using(
        scoring="roc_auc"
    ),
    "ridge": lambda: regression(Ridge(), 100_000, 200).using(n_repeats=60),
}
NATIVE = {
    **{name: ROWS[name][1] for name in ("hist", "forest", "wide_lightgbm")},
    "hist_auc": lambda: classifier("hist", 2).using(scoring="roc_auc"),
    "hist_f1": lambda: classifier("hist", 2).using(scoring="f1"),
    "ridge": lambda: regression(Ridge()),
}


@pytest.mark.parametrize("name", LONG)
def test_two_cores_against_one(race, name):
    workload = LONG[name]()
    expected, seconds = best_time(lambda: workload.call(permutation_importance))
    result = race(lambda: workload.call(permutation_importance, n_jobs=2), seconds, 1.8)
    np.testing.assert_array_equal(result.importances, expected.importances)


@pytest.mark.filterwarnings("ignore:A few rows decide")
@pytest.mark.parametrize("name", NATIVE)
def test_intervals_against_the_drop_in(race, name):
    workload = NATIVE[name]().using(n_repeats=7)
    expected, seconds = best_time(lambda: workload.call(permutation_importance))
    lower, upper = race(lambda: workload.call(importance).interval(0.999), seconds, 1 / 1.15).T
    top = expected.importances_mean.argmax()
    assert lower[top] < expected.importances_mean[top] < upper[top]
