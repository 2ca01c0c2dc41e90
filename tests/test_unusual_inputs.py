"""Rare values, saturated probabilities and reordered columns get the model's own numbers."""

from dataclasses import replace

import lightgbm
import numpy as np
import pandas as pd
import permutant
import polars as pl
import pytest
import sklearn
import statsmodels.api as sm
import xgboost
from catboost import CatBoostRegressor
from checks import assert_as_sklearn, assert_close
from permutant._models import engines
from sklearn import ensemble, inspection, linear_model
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.datasets import load_iris
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import get_scorer, make_scorer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.tree import DecisionTreeRegressor

LIGHTGBM = {"n_estimators": 10, "verbose": -1, "n_jobs": 1, "min_child_samples": 2}
CATBOOST = {"iterations": 20, "verbose": 0, "allow_writing_files": False, "thread_count": 1}


def rare_flags(n_rows=3000):
    """Two flags that differ in only a few rows, of which one matters a lot."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"age": rng.normal(size=n_rows), "fraud": 0.0, "vip": 0.0})
    X.loc[[11, 1202, 2503], "fraud"] = X.loc[[14, 1705, 2906], "vip"] = 1.0
    X["city"] = pd.Categorical(rng.choice(list("abc"), n_rows))
    return X, (X.age + 30 * X.fraud + (X.city == "a")).to_numpy()


def by_name(model, X, y):
    result = permutant.permutation_importance(model, X, y, random_state=0)
    return pd.Series(result.importances_mean, result.feature_names).sort_index(), result.engine


def by_category():
    return ensemble.HistGradientBoostingRegressor(
        max_iter=10, min_samples_leaf=2, categorical_features=["city"]
    )


@pytest.mark.parametrize(
    "model",
    [
        by_category(),
        make_pipeline(FunctionTransformer(), by_category()),
        make_pipeline(
            FunctionTransformer(),
            make_column_transformer((StandardScaler(), ["age", "fraud", "vip"])),
            linear_model.Ridge(),
        ),
    ],
)
def test_a_model_that_selects_by_name_gives_the_fitted_orders_numbers(model):
    X, y = rare_flags()
    expected, engine = by_name(model.fit(X, y), X, y)
    found, engine_for_other_order = by_name(model, X[["age", "vip", "fraud", "city"]], y)
    assert_close(found, expected)
    assert engine_for_other_order == engine != "callback"


@pytest.mark.parametrize(
    "fit",
    [
        lambda X, y: sm.OLS(y, X).fit(),
        lambda X, y: lightgbm.LGBMRegressor(**LIGHTGBM).fit(X, y),
        lambda X, y: TransformedTargetRegressor(lightgbm.LGBMRegressor(**LIGHTGBM)).fit(X, y),
    ],
)
@pytest.mark.parametrize("renamed", [{}, {"age": "years"}])
def test_a_model_that_reads_by_position_refuses_two_rare_columns_changing_places(fit, renamed):
    X, y = rare_flags()
    model = fit(X[["age", "fraud", "vip"]], y)
    with pytest.raises(ValueError, match="fraud"):
        by_name(model, X[["age", "vip", "fraud"]].rename(columns=renamed), y)


@pytest.mark.parametrize("value", [np.nan, -999.0, 0.5])
def test_the_check_sees_one_misread_cell_in_any_column(monkeypatch, value):
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(4000, 40)).astype(float)
    X[7, 0], X[3111, 29] = np.nan, value
    y = np.nan_to_num(X).sum(axis=1)
    model = lightgbm.LGBMRegressor(**{**LIGHTGBM, "n_estimators": 40}).fit(X, y)
    assert permutant.importance(model, X, y).engine == "trees"
    predict = lightgbm.LGBMRegressor.predict

    def reads_that_value_otherwise(self, X):
        return predict(self, X) + (np.isnan(X[:, 29]) | (X[:, 29] == value))

    monkeypatch.setattr(lightgbm.LGBMRegressor, "predict", reads_that_value_otherwise)
    assert permutant.importance(model, X, y).engine == "callback"


@pytest.mark.parametrize(("first", "second"), [(1, 2), (2, 9), (5, 6), (3, 11)])
def test_the_check_tells_any_two_columns_of_a_pipeline_apart(monkeypatch, first, second):
    X = np.eye(2000, 12)
    model = make_pipeline(StandardScaler(), linear_model.Ridge()).fit(X, X @ np.arange(12))
    peel = engines.peel

    def confuses_two_columns(model, table):
        derived = list((peeled := peel(model, table)).derived)
        derived[first], derived[second] = derived[second], derived[first]
        return replace(peeled, derived=derived)

    monkeypatch.setattr(engines, "peel", confuses_two_columns)
    assert_as_sklearn(model, X, X @ np.arange(12), "callback")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("scoring", ["roc_auc_ovr", "neg_log_loss"])
def test_probabilities_underflow_where_the_models_do(scoring):
    X, y = load_iris(return_X_y=True)
    model = linear_model.LogisticRegression(max_iter=500).fit(X, y)
    model.coef_, model.intercept_ = 90 * model.coef_, 90 * model.intercept_
    assert (model.predict_proba(X) == 0).any()
    assert_as_sklearn(model, X, y, "linear", 1e-6, scoring=scoring)


@pytest.mark.parametrize("share", [0.005, 0.9])
@pytest.mark.parametrize("features", [None, {"both": [1, 2]}])
def test_a_huge_code_for_no_data_does_not_erase_a_rows_other_terms(share, features):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 3))
    y = X @ [3, 0.3, 0.3] + rng.logistic(size=2000) > 0
    model = linear_model.LogisticRegression().fit(X, y)
    X[rng.random(2000) < share, 1:] = 9.97e36
    found, expected = (
        permutant.importance(
            model, X, y, scoring="neg_brier_score", features=features, random_state=0, engine=name
        )
        for name in ("linear", "callback")
    )
    assert_close(found.importances, expected.importances)


def test_missing_times_are_read_by_the_model():
    seconds = np.random.default_rng(0).exponential(1000, (2000, 2)).round()
    X = pd.DataFrame(seconds.astype("timedelta64[s]"), columns=["wait", "trip"])
    y = seconds[:, 1] / 1000
    X.iloc[5, 0], X.iloc[[900, 1500], 1], y[[900, 1500]] = pd.NaT, pd.NaT, 30
    assert_as_sklearn(DecisionTreeRegressor(max_depth=4).fit(X, y), X, y, "callback")


def test_a_bare_lightgbm_booster_rounds_objects_to_single_precision():
    X = 1.7e9 + np.random.default_rng(0).uniform(0, 20_000, (2000, 1))
    y = np.sin(X[:, 0] / 2000)
    booster = lightgbm.train({"verbose": -1}, lightgbm.Dataset(X, y), 10)
    found, expected = (
        permutant.importance(booster, X.astype(object), y, random_state=0, engine=name)
        for name in ("trees", "callback")
    )
    assert_close(found.importances, expected.importances)


def test_xgboosts_missing_value_may_be_the_code_of_a_rare_category():
    X, y = rare_flags()
    model = xgboost.XGBRegressor(n_estimators=5, missing=0, enable_categorical=True).fit(X, y)
    X["city"] = pd.Categorical(np.where(np.arange(len(X)) == 1777, "b", "c"))
    found = permutant.permutation_importance(model, X, y, random_state=0)
    expected = inspection.permutation_importance(model, X, y, random_state=0)
    assert_close(found.importances, expected.importances, 1e-4)


@pytest.mark.parametrize("loss", ["MultiRMSE", "RMSEWithUncertainty", "Quantile"])
def test_the_drop_ins_baseline_is_catboosts_own_score(loss):
    X = np.random.default_rng(0).normal(size=(300, 3))
    y = X[:, :2] * [10, 1] if loss == "MultiRMSE" else X[:, 0]
    model = CatBoostRegressor(loss_function=loss, **CATBOOST).fit(X, y)
    engine = "callback" if loss == "RMSEWithUncertainty" else "trees"
    assert assert_as_sklearn(model, X, y, engine).baseline_score == pytest.approx(model.score(X, y))


class CapsAtTheBatchsQuantile(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        return self

    def predict(self, X):
        return X[:, 0] + np.minimum(X[:, 1], np.quantile(X[:, 1], 0.9995))


def cap_at_the_batchs_quantile(X):
    return np.minimum(X, [np.inf, np.quantile(X[:, 1], 0.9995)])


@pytest.mark.parametrize(
    "model",
    [
        CapsAtTheBatchsQuantile(),
        make_pipeline(FunctionTransformer(cap_at_the_batchs_quantile), linear_model.Ridge()),
    ],
)
def test_rows_that_depend_on_each_other_only_rarely_are_not_stacked(model):
    rng = np.random.default_rng(2)
    X = np.column_stack([rng.normal(size=20_000), np.zeros(20_000)])
    X[rng.choice(20_000, 20), 1] = rng.lognormal(3, 1, 20)
    y = X.sum(axis=1)
    assert "one whole pass" in assert_as_sklearn(model.fit(X, y), X, y, "callback").engine_reason


def test_a_scorer_that_declines_weights_under_routing_gets_none():
    X = np.random.default_rng(0).normal(size=(300, 2))
    y = X.sum(axis=1) + X[:, 0] ** 2
    with sklearn.config_context(enable_metadata_routing=True):
        scoring = {
            f"{name} {wanted}": get_scorer(name).set_score_request(sample_weight=wanted)
            for name in ("r2", "explained_variance")
            for wanted in (True, False)
        }
        model = linear_model.Ridge().fit(X, y)
        assert_as_sklearn(model, X, y, "linear", scoring=scoring, sample_weight=X[:, 0] ** 4)


def test_a_metric_gets_all_probabilities_of_each_output():
    X = np.random.default_rng(0).normal(size=(300, 3))
    Y = np.digitize(X[:, :2], [-0.5, 0.5])
    model = ensemble.RandomForestClassifier(5, random_state=0).fit(X, Y)

    def true_probability(Y, by_output):
        return np.mean([each[np.arange(len(y)), y] for y, each in zip(Y.T, by_output, strict=True)])

    scoring = make_scorer(true_probability, response_method="predict_proba")
    assert_as_sklearn(model, X, Y, "trees", scoring=scoring)
    assert (permutant.importance(model, X, Y, scoring=scoring).standard_error > 0).all()


@pytest.mark.parametrize(
    "contain",
    [
        *(list, np.array, pd.Series, pl.Series),
        *(lambda text: pd.DataFrame({"text": text}), lambda text: pl.DataFrame({"text": text})),
    ],
)
def test_a_column_of_text_is_one_feature(contain):
    y = np.random.default_rng(0).integers(2, size=200)
    text = np.where(y, "fine item", "bad item").tolist()
    model = make_pipeline(TfidfVectorizer(), linear_model.LogisticRegression()).fit(text, y)
    in_frame = make_pipeline(make_column_transformer((TfidfVectorizer(), "text")), model[-1])
    frame = pd.DataFrame({"text": text})
    expected = inspection.permutation_importance(in_frame.fit(frame, y), frame, y, random_state=0)
    found = permutant.permutation_importance(model, contain(text), y, random_state=0)
    assert_close(found.importances, expected.importances)
    assert permutant.cv_importance(model, contain(text), y, cv=2).importances_mean[0] > 0.1
    assert permutant.report(model, contain(text), y, train=(contain(text), y)).top(1)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_a_rankers_query_ids_stay_in_place():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 2)), columns=["a", "b"])
    X.insert(0, "qid", np.arange(300) // 10)
    y = np.digitize(X.a + X.b / 2, [0, 1])
    model = xgboost.XGBRanker(n_estimators=5).fit(X, y)

    def score(model, features, y):
        return model.score(features.assign(qid=X.qid), y)

    expected = inspection.permutation_importance(
        model, X[["a", "b"]], y, scoring=score, random_state=0
    )
    found = permutant.permutation_importance(model, X, y, random_state=0)
    assert_close(found.importances, np.vstack([np.zeros(5), expected.importances]))
    assert permutant.importance(model, X, y, scoring="r2").feature_names == ["a", "b"]


def test_a_path_may_start_at_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    X = np.random.default_rng(0).normal(size=(200, 2))
    report = permutant.report(lambda X: X[:, 0], X, X[:, 0])
    report.save("~/report.json")
    report.to_html("~/report.html")
    assert permutant.load("~/report.json").summary == report.summary
    assert sorted(path.name for path in tmp_path.iterdir()) == ["report.html", "report.json"]
