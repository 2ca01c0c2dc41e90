import numpy as np
import oracle
import pandas as pd
import polars as pl
import pytest
import real_data
import sensors
from checks import assert_as_oracle, assert_as_sklearn, assert_close, friedman, halves
from permutant import importance, permutation_importance
from scipy import sparse
from sklearn import inspection
from sklearn.compose import make_column_transformer
from sklearn.ensemble import (
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import r2_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.random import sample_without_replacement

MODELS = {
    "masks": lambda: HistGradientBoostingRegressor(max_iter=20),
    "paths": lambda: RandomForestRegressor(5, random_state=0),
    "linear": Ridge,
}


def test_four_sensors():
    X_train, y_train, X_test, y_test = sensors.split(*sensors.four_sensors())

    def forest(X):
        return sensors.forest(2).fit(X, y_train)

    def published(model, X, y):
        result = permutation_importance(
            model, X, y, scoring="neg_mean_squared_error", n_repeats=20, random_state=0
        )
        return result.importances_mean.round(3).tolist()

    model = forest(X_train)
    assert published(model, X_test, y_test) == [3.794, 0.987, 0.451, 0.001]
    assert published(model, X_train, y_train) == [3.904, 1.190, 0.743, 0.147]
    assert published(forest(X_train[:, [0, 2, 3]]), X_test[:, [0, 2, 3]], y_test)[0] == 8.142

    # The published 90% intervals resample rows. The ends of ours lie within a width of theirs.
    rows = np.array([[3.53, 3.93], [0.88, 1.05], [0.41, 0.49], [-0.01, 0.01]])
    ours = (
        importance(model, X_test, y_test, random_state=0)
        .bootstrap(level=0.9, random_state=0)
        .interval
    )
    assert (np.abs(ours - rows) < 0.6 * np.diff(rows)).all()


@pytest.mark.parametrize("engine", ["linear", "callback"])
def test_churn_pipeline_from_pandas_and_polars(engine):
    X_train, y_train, X, y = halves(*real_data.load("wa_churn", n_rows=2000))
    numbers = X.select_dtypes("number").columns.tolist()
    steps = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), numbers),
        (OneHotEncoder(), [name for name in X if name not in numbers]),
    )
    model = make_pipeline(steps, LogisticRegression()).fit(X_train, y_train)
    settings = {"scoring": "roc_auc", "n_repeats": 2, "random_state": 0}
    expected = assert_as_sklearn(model, X, y, engine, ours={"engine": engine}, **settings)
    result = permutation_importance(
        model, pl.from_pandas(X), pl.from_pandas(y), engine=engine, **settings
    )
    assert_close(result.importances, expected.importances)
    assert result.feature_names == X.columns.tolist()


@pytest.mark.parametrize("min_samples_leaf", [1, 5])
@pytest.mark.parametrize("n_rows", [300, 6000])
def test_a_small_forest_ties_as_in_sklearn(min_samples_leaf, n_rows):
    X_train, y_train, X, y = friedman(2, n_rows)
    noisy = y_train ^ (np.arange(len(y_train)) % 4 == 0)
    model = RandomForestClassifier(6, min_samples_leaf=min_samples_leaf, random_state=0).fit(
        X_train, noisy
    )
    assert_as_sklearn(model, X, y, "trees", scoring=["accuracy", "roc_auc", "average_precision"])


@pytest.mark.parametrize("function", [permutation_importance, importance])
@pytest.mark.parametrize("name", MODELS)
def test_one_seed_gives_one_result(function, name, monkeypatch):
    X_train, y_train, X, y = friedman(n_rows=5000)
    model = MODELS[name]().fit(X_train, y_train)

    def importances(X, **keywords):
        return function(model, X, y, n_repeats=18, random_state=3, **keywords).importances

    expected = importances(X, n_jobs=1)
    for simd in ("scalar", "avx2", "avx512"):
        monkeypatch.setenv("PERMUTANT_SIMD", simd)
        np.testing.assert_array_equal(importances(X, n_jobs=2), expected)
    for same in (np.asfortranarray(X), pd.DataFrame(X), X.tolist()):
        np.testing.assert_array_equal(importances(same), expected)
    assert_close(importances(X, engine="callback"), expected)
    if name != "masks":
        assert_close(importances(sparse.csr_array(X)), expected)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("engine", ["auto", "callback"])
def test_overlapping_groups(name, engine):
    X_train, y_train, X, y = friedman(n_rows=4000)
    model = MODELS[name]().fit(X_train, y_train)
    groups = {"pair": [0, 1], "overlap": [1, 3, 4], "one": [1], "all": list(range(6))}
    native = "linear" if name == "linear" else "trees"
    given, runs_on = (model, native) if engine == "auto" else (model.predict, engine)
    assert assert_as_oracle(given, model.predict, X, y, runs_on, features=groups).feature_names == [
        *groups
    ]


def test_a_subset_by_name_or_position():
    X_train, y_train, X, y = friedman()
    names = list("abcdef")
    model, X = (
        Ridge().fit(pd.DataFrame(X_train, columns=names), y_train),
        pd.DataFrame(X, columns=names),
    )
    result = permutation_importance(model, X, y, features=["d", 0, -1], random_state=0)
    assert result.feature_names == ["d", "a", "f"]
    assert_close(
        result.importances,
        inspection.permutation_importance(model, X, y, random_state=0).importances[[3, 0, 5]],
    )


@pytest.mark.parametrize("engine", ["auto", "callback"])
def test_max_samples_scores_the_baseline_on_the_same_rows(engine):
    X_train, y_train, X, y = friedman()
    model, weights = Ridge().fit(X_train, y_train), np.linspace(1, 3, len(y))
    model.coef_[5] = 0
    settings = {"max_samples": 0.4, "random_state": 0, "sample_weight": weights}
    result = permutation_importance(model, X, y, engine=engine, **settings)
    rng = np.random.RandomState(np.random.RandomState(0).randint(2**31))
    rows = sample_without_replacement(len(y), 120, random_state=rng)
    assert result.baseline_score == pytest.approx(
        r2_score(y[rows], model.predict(X[rows]), sample_weight=weights[rows])
    )
    theirs = inspection.permutation_importance(model, X, y, **settings).importances
    assert_close(result.importances, theirs - theirs[5])
    assert not result.importances[5].any()


def test_more_repeats_than_are_drawn_at_once():
    X_train, y_train, X, y = friedman(n_rows=60)
    model = Ridge().fit(X_train, y_train)
    expected = oracle.permutation_importances(
        lambda X: -np.abs(model.predict(X) - y).mean(), X, 300
    )
    result = permutation_importance(
        model, X, y, scoring="neg_mean_absolute_error", n_repeats=300, random_state=0
    )
    assert_close(result.importances, expected)


@pytest.mark.parametrize("make", [np.random.RandomState, np.random.default_rng])
def test_generators_are_seeds_that_move_on(make):
    X_train, y_train, X, y = friedman()
    model, rng = Ridge().fit(X_train, y_train), make(0)
    first, second, again = (
        permutation_importance(model, X, y, random_state=each).importances
        for each in (rng, rng, make(0))
    )
    np.testing.assert_array_equal(first, again)
    assert (first != second).all()


@pytest.mark.parametrize("function", [permutation_importance, importance])
def test_all_zeros_come_with_a_likely_cause(function):
    X, y = np.tile([[0.0], [1.0]], (20, 9)), np.tile([0, 1], 20)
    with pytest.warns(UserWarning, match="exactly zero.*neg_brier_score"):
        result = function(LogisticRegression().fit(X, y), X, y, scoring="accuracy")
    assert not result.importances.any()
