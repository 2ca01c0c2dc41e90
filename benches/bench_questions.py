"""Shapley values, interactions and segments beside what people use for them, on one thread."""

from functools import cache, partial

import catboost
import numpy as np
import permutant
import pytest
import sage
import xgboost
from timing import best_time, mean_time
from workloads import friedman, real

SEEDED = {"random_state": 0, "n_jobs": 1}
BACKGROUND_ROWS, SAGE_DRAWS = 128, 64
# XGBoost gets trees like LightGBM's.
SETTINGS = {"xgboost": {"grow_policy": "lossguide", "max_leaves": 31, "max_depth": 0}}
TABLES = {
    "friedman": friedman,
    "loans": partial(real, name="loans_full_schema"),
}
# A real frame has to reach half of each target.
SHARE = {"friedman": 1, "loans": 0.5}


@cache
def workload(table, library):
    made = TABLES[table](library, **SETTINGS.get(library, {}))
    return made.model, made.X, np.asarray(made.y)


def shapley(table, library):
    return partial(permutant.shapley_importance, *workload(table, library), **SEEDED)


def xgboost_seconds(table, n_rows, **kind):
    """Return the time for all rows, scaled from the first."""
    model, X, _ = workload(table, "xgboost")
    booster, matrix = model.get_booster(), xgboost.DMatrix(X[:n_rows])
    return best_time(lambda: booster.predict(matrix, **kind), 0)[1] * len(X) / n_rows


@pytest.mark.parametrize("table", TABLES)
def test_shapley_against_sage(race, table):
    model, X, y = workload(table, "lightgbm")
    X, ours = np.asarray(X, float), shapley(table, "lightgbm")
    imputer = sage.MarginalImputer(model.booster_.predict, X[:BACKGROUND_ROWS])
    estimator = sage.PermutationEstimator(imputer, "mse", random_state=0)
    draws = {"n_permutations": SAGE_DRAWS, "batch_size": SAGE_DRAWS, "detect_convergence": False}
    found, seconds = mean_time(lambda: estimator(X, y, bar=False, **draws))
    # The peer's error falls with the root of its draws. Scale them until it is as small as ours.
    more = np.sum(found.std**2) / np.sum(ours().standard_error ** 2)
    result = race(
        ours, seconds * more, 500 * SHARE[table], "scaled to equal errors", vectorised=True
    )
    assert np.abs(result.importances_mean - found.values).max() < 4 * found.std.max()


@pytest.mark.parametrize("table", TABLES)
def test_shapley_against_xgboost_shap(race, table):
    seconds = xgboost_seconds(table, 200, pred_contribs=True)
    race(shapley(table, "lightgbm"), seconds, 10 * SHARE[table], "scaled", vectorised=True)


@pytest.mark.parametrize("table", TABLES)
def test_shapley_against_catboost_sage(race, table):
    model, X, y = workload(table, "catboost")
    own = partial(model.get_feature_importance, type="SageValues", thread_count=1)
    seconds = best_time(lambda: own(catboost.Pool(X, y)), 0)[1]
    race(shapley(table, "catboost"), seconds, 3 * SHARE[table], vectorised=True)


@pytest.mark.parametrize("table", TABLES)
def test_interactions_against_xgboost(race, table):
    seconds = xgboost_seconds(table, 10, pred_interactions=True)
    model, X, _ = workload(table, "lightgbm")
    ours = partial(permutant.interactions, model, X, pairs="all", **SEEDED)
    result = race(ours, seconds, 25 * SHARE[table], "scaled", vectorised=True)
    assert table != "friedman" or result.top(1) == [("x0", "x1")]


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize("question", ["segments", "groups", "rows", "sensitivity"])
def test_against_importance(race, question, table):
    model, X, y = workload(table, "lightgbm")
    plain = partial(permutant.importance, model, X, y, **SEEDED)
    labels = np.random.default_rng(0).permutation(len(y))
    calls = {
        "segments": partial(permutant.segment_importance, model, X, y, by=labels % 20, **SEEDED),
        "groups": partial(plain, groups=labels // 10),
        "rows": partial(permutant.row_importance, model, X, y, **SEEDED),
        "sensitivity": partial(permutant.sensitivity, model, X, **SEEDED),
    }
    race(calls[question], best_time(plain)[1], 1 / 1.3)
