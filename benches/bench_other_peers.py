"""Against hidimstat, eli5 and YDF, where they do the same job."""

from functools import cache

import numpy as np
import pandas as pd
import permutant
import pytest
from sklearn.datasets import make_friedman1
from sklearn.linear_model import Ridge
from sklearn.metrics import mean_squared_error
from sklearn.svm import SVR
from timing import best_time
from workloads import fitted, friedman, real, trees

hidimstat = pytest.importorskip("hidimstat")
eli5 = pytest.importorskip("eli5.permutation_importance")
ydf = pytest.importorskip("ydf")
pytestmark = pytest.mark.filterwarnings("ignore")


def refitted(model, **sizes):
    workload = friedman("hist", max_iter=1, **sizes)
    return workload.using(model=model.fit(workload.X, workload.y))


def as_array(workload):
    X = workload.X.fillna(0).to_numpy(float)
    return workload.using(model=trees("lightgbm").fit(X, workload.y), X=X, y=workload.y.to_numpy())


WORKLOADS = {
    "lightgbm": lambda: friedman("lightgbm"),
    "lightgbm_flights": lambda: as_array(real("lightgbm", "flights")),
    "ridge": lambda: refitted(Ridge(), n_features=100),
    "ridge_100_by_5": lambda: refitted(Ridge(), n_test=100, n_features=5),
    "svr": lambda: refitted(SVR(), n_test=500, n_features=8),
}


@pytest.mark.parametrize("peer", ["eli5", "hidimstat"])
@pytest.mark.parametrize("name", WORKLOADS)
def test_marginal(race, name, peer):
    workload = WORKLOADS[name]().using(n_repeats=7)
    model, X, y = workload.model, workload.X, workload.y

    def with_eli5():
        drops = eli5.get_score_importances(
            lambda X, y: -mean_squared_error(y, model.predict(X)), X, y, 7
        )[1]
        return sum(drops)

    def with_hidimstat():
        return hidimstat.PFI(model, n_permutations=7).fit_importance(X, y)

    expected, seconds = best_time(with_eli5 if peer == "eli5" else with_hidimstat)
    found = race(lambda: workload.call(permutant.importance), seconds, 1)
    # Each side draws its own shuffles, so features that nearly tie may change places.
    assert np.corrcoef(found.importances_mean, expected)[0, 1] > 0.95


@pytest.mark.parametrize("name", ["lightgbm", "lightgbm_flights", "ridge_100_by_5", "svr"])
def test_conditional_against_hidimstat(race, name):
    workload = WORKLOADS[name]().using(n_repeats=3)
    peer = hidimstat.CFI(workload.model, n_permutations=3, feature_types="continuous")
    expected, seconds = best_time(lambda: peer.fit_importance(workload.X, workload.y))
    found = race(lambda: workload.call(permutant.conditional_importance), seconds, 1)
    assert found.importances_mean[expected.argmax()] > 0


def test_dropping_against_hidimstat(race):
    workload, half = friedman("lightgbm", n_test=4000, n_features=10), range(2000)
    X, y, split = workload.X, workload.y, [(half, range(2000, 4000))]

    def with_hidimstat():
        model = trees("lightgbm").fit(X[:2000], y[:2000])
        return hidimstat.LOCO(model).fit(X[:2000], y[:2000]).importance(X[2000:], y[2000:])

    expected, seconds = best_time(with_hidimstat)
    found = race(
        lambda: permutant.refit_importance(workload.model, X, y, cv=split, n_jobs=1), seconds, 1
    )
    assert found.importances_mean == pytest.approx(expected)


@cache
def like_models():
    """Return LightGBM and YDF with 200 trees of 31 leaves each, and YDF's test rows."""
    X, y = make_friedman1(10_000, 20, noise=1.0, random_state=0)
    frame = pd.DataFrame(X).add_prefix("x").assign(y=y)
    learner = ydf.GradientBoostedTreesLearner(
        label="y",
        task=ydf.Task.REGRESSION,
        num_trees=200,
        growing_strategy="BEST_FIRST_GLOBAL",
        max_num_nodes=31,
        max_depth=-1,
        min_examples=20,
        early_stopping="NONE",
        validation_ratio=0.0,
        num_threads=1,
    )
    return fitted(trees("lightgbm"), X, y), learner.train(frame[:5000], verbose=0), frame[5000:]


@pytest.mark.parametrize(("n_rounds", "target"), [(10, 40), (1, 8)])
def test_against_ydf(race, n_rounds, target):
    workload, model, frame = like_models()
    analysis, seconds = best_time(
        lambda: model.analyze(
            frame,
            partial_dependence_plot=False,
            conditional_expectation_plot=False,
            shap_values=False,
            permutation_variable_importance_rounds=n_rounds,
            num_threads=1,
            maximum_duration=None,
        )
    )
    workload = workload.using(scoring="neg_root_mean_squared_error", n_repeats=n_rounds)
    found = race(
        lambda: workload.call(permutant.permutation_importance), seconds, target, vectorised=True
    )
    # The two models differ a little, and so do their importances.
    for expected, name in analysis.variable_importances()["MEAN_INCREASE_IN_RMSE"]:
        assert found.importances_mean[int(name[1:])] == pytest.approx(expected, rel=0.1, abs=0.05)
