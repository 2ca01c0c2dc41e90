"""Screening and the report against scikit-learn."""

import permutant
import real_data
from peers import time_sklearn
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LogisticRegression
from timing import best_time
from workloads import fitted, friedman


def test_screening_with_lightgbm(race):
    workload = friedman("lightgbm", 2000, 2000, 10_000, n_estimators=100).using(n_repeats=5)
    arguments, seconds = (workload.model, workload.X, workload.y), time_sklearn(workload)[2]
    result = race(
        lambda: permutant.screen(*arguments, random_state=0, n_jobs=1),
        seconds,
        300,
        "scaled; the peer does not cluster or test",
        vectorised=True,
    )
    assert result.engine == "trees"
    assert result.support[:5].all()
    assert result.support.sum() < 10


def test_report_against_plain_sklearn(race):
    model = real_data.one_hot(LogisticRegression(max_iter=1000))
    workload = fitted(model, *real_data.load("wa_churn"), scoring="roc_auc", n_repeats=7)
    expected, seconds = best_time(lambda: workload.call(permutation_importance))
    result = race(
        lambda: workload.call(permutant.report), seconds, 1, "the peer only shuffles columns"
    )
    assert result.columns.top(1) == [workload.X.columns[expected.importances_mean.argmax()]]
