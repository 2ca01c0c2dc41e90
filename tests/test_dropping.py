"""Dropping a column from estimators that name or count their columns."""

import numpy as np
import pandas as pd
import pytest
import real_data
from catboost import CatBoostRegressor
from checks import assert_close
from lightgbm import LGBMRegressor
from permutant import cv_importance, refit_importance
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble import (
    ExtraTreesRegressor,
    HistGradientBoostingRegressor,
    StackingRegressor,
    VotingRegressor,
)
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF
from sklearn.impute import SimpleImputer
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import get_scorer, make_scorer, mean_pinball_loss
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from xgboost import XGBRegressor

pytestmark = pytest.mark.filterwarnings(
    # LightGBM 4.5 is older than scikit-learn 1.6, which warns of it.
    "ignore:.*_more_tags:DeprecationWarning",
    "ignore:'force_all_finite' was renamed:FutureWarning",
)

FOLDS = KFold(3, shuffle=True, random_state=0)


def named_pipeline(X, model):
    numbers = X.select_dtypes("number").columns.tolist()
    steps = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), numbers),
        (OneHotEncoder(handle_unknown="ignore"), X.columns.drop(numbers).tolist()),
        sparse_threshold=0,
    )
    return make_pipeline(steps, model)


@pytest.mark.parametrize(
    ("name", "model", "scoring", "features"),
    [
        ("wa_churn", LogisticRegression(), "roc_auc", ["tenure", "contract", "total_charges"]),
        ("ames", ExtraTreesRegressor(3, random_state=0), "r2", ["Gr_Liv_Area", "Neighborhood"]),
    ],
)
def test_real_pipelines_equal_a_loop_of_cross_val_score(name, model, scoring, features):
    X, y = real_data.load(name, n_rows=900)
    found = refit_importance(
        named_pipeline(X, model), X, y, cv=FOLDS, scoring=scoring, features=features
    )
    full, *reduced = (
        cross_val_score(named_pipeline(each, model), each, y, cv=FOLDS, scoring=scoring)
        for each in (X, *(X.drop(columns=column) for column in features))
    )
    assert_close(found.importances, full - np.array(reduced))


def _frame():
    rng = np.random.default_rng(0)
    a, c, noise = rng.normal(size=(3, 300))
    b, d = rng.integers(5, size=(2, 300))
    return pd.DataFrame({"a": a, "b": b, "c": c, "d": d}), a + b % 2 + c / 2 + (d == 2) + noise / 4


X, Y = _frame()


def assert_as_by_hand(build, X=X, tolerance=1e-9):
    """`build` makes the estimator for a list of columns."""

    def scores(columns):
        return [
            get_scorer("r2")(
                build(columns).fit(X[columns].iloc[train], Y[train]), X[columns].iloc[test], Y[test]
            )
            for train, test in FOLDS.split(X)
        ]

    found = refit_importance(build(list(X)), X, Y, cv=FOLDS, scoring="r2")
    reduced = [scores(X.columns.drop(column).tolist()) for column in X]
    assert_close(found.importances, scores(list(X)) - np.array(reduced), tolerance)


def names(columns):
    return [column for column in columns if column in "bd"]


def positions(columns):
    return [columns.index(column) for column in names(columns)]


def mask(columns):
    return [column in "bd" for column in columns]


def catboost(**settings):
    return CatBoostRegressor(10, verbose=0, allow_writing_files=False, thread_count=1, **settings)


def positions_of_numbers(columns):
    return [at for at, column in enumerate(columns) if column in "ac"]


def signs(columns):
    return [int(column == "c") for column in columns]


def lightgbm(**settings):
    return LGBMRegressor(n_estimators=5, verbose=-1, n_jobs=1, min_data_per_group=5, **settings)


def encoder(selection, **settings):
    return make_column_transformer((OneHotEncoder(**settings), selection), remainder="passthrough")


def trees():
    return ExtraTreesRegressor(3, max_features=0.5, random_state=0)


ADAPTED = {
    "names": lambda columns: make_pipeline(encoder(names(columns)), trees()),
    "positions": lambda columns: make_pipeline(encoder(positions(columns)), trees()),
    "mask": lambda columns: make_pipeline(encoder(mask(columns)), trees()),
    "a count of features": lambda columns: make_pipeline(
        encoder(names(columns)), trees().set_params(max_features=9)
    ),
    "selector": lambda _: make_pipeline(encoder(make_column_selector("b|d")), trees()),
    "search": lambda columns: GridSearchCV(
        make_pipeline(encoder(names(columns)), Ridge()), {"ridge__alpha": [1, 9]}, cv=2
    ),
    "voting": lambda columns: VotingRegressor(
        [("a", make_pipeline(encoder(positions(columns)), Ridge())), ("b", trees())]
    ),
    "catboost names": lambda columns: catboost(cat_features=names(columns)),
    "catboost positions": lambda columns: make_pipeline(catboost(cat_features=positions(columns))),
    "histogram": lambda columns: HistGradientBoostingRegressor(
        max_iter=5, categorical_features=mask(columns)
    ),
    "lightgbm alias": lambda columns: lightgbm(cat_column=positions(columns)),
    "lightgbm alias of constraints": lambda columns: lightgbm(mc=signs(columns)),
    "lightgbm interactions": lambda columns: lightgbm(
        interaction_constraints=[positions(columns), positions_of_numbers(columns)]
    ),
    "catboost dict": lambda columns: catboost(
        feature_weights=dict.fromkeys(positions(columns), 0.1)
    ),
    "grid of column lists": lambda columns: GridSearchCV(
        lightgbm(), {"cat_feature": [positions(columns), []]}, cv=2
    ),
    "grid of counts": lambda columns: GridSearchCV(
        PLSRegression(), {"n_components": [1, len(columns)]}, cv=2
    ),
    "grid of steps": lambda columns: GridSearchCV(
        Pipeline([("first", "passthrough"), ("last", trees())]),
        {"first": [encoder(positions(columns))]},
        cv=2,
    ),
    "catboost in a search": lambda columns: GridSearchCV(
        catboost(cat_features=tuple(positions(columns))), {"depth": [2]}, cv=2
    ),
    "count": lambda columns: PLSRegression(len(columns)),
    "count after a step": lambda columns: make_pipeline(
        StandardScaler(), PLSRegression(len(columns))
    ),
    "count that is no width": lambda _: make_pipeline(
        Nystroem(n_components=4, random_state=0), Ridge()
    ),
    "count in a branch": lambda columns: make_pipeline(
        make_column_transformer((PCA(len(names(columns))), names(columns)), remainder=PCA()),
        trees(),
    ),
    "positions after an encoder": lambda columns: make_pipeline(
        encoder(["b"] * ("b" in columns), sparse_output=False),
        lightgbm(cat_feature=[len(columns) - 1 + 4 * ("b" in columns)] * ("d" in columns)),
    ),
    "stack": lambda columns: StackingRegressor(
        [("a", lightgbm(mc=signs(columns))), ("b", Ridge())], lightgbm(mc=[1, 1]), cv=2
    ),
    "kernel": lambda columns: GaussianProcessRegressor(
        RBF([1.0 + sign for sign in signs(columns)]), alpha=0.1, optimizer=None
    ),
    "categories": lambda columns: make_pipeline(
        encoder(names(columns), categories=[range(5)] * len(names(columns))), LinearRegression()
    ),
    "components": lambda columns: make_pipeline(PCA(len(columns)), Ridge()),
    "after a step": lambda columns: make_pipeline(
        FunctionTransformer(), encoder(positions(columns)), Ridge(tol=1e-12)
    ),
    "constraints": lambda columns: XGBRegressor(
        n_estimators=5, n_jobs=1, monotone_constraints=tuple(int(each == "c") for each in columns)
    ),
}
HELD_CONSTANT = {
    "function": lambda columns: make_pipeline(
        FunctionTransformer(lambda X: X[columns] ** 2), Ridge()
    ),
    "constraints as text": lambda columns: XGBRegressor(
        n_estimators=5, n_jobs=1, monotone_constraints=str(tuple(signs(columns)))
    ),
}


@pytest.mark.parametrize("name", ADAPTED | HELD_CONSTANT)
@pytest.mark.filterwarnings("ignore::UserWarning:lightgbm")
def test_estimators_that_refer_to_columns(name):
    assert_as_by_hand((ADAPTED | HELD_CONSTANT)[name], tolerance=1e-6)


def test_lightgbm_categories():
    categorical = X.astype({"b": "category", "d": "category"})
    assert_as_by_hand(lambda _: LGBMRegressor(n_estimators=5, verbose=-1, n_jobs=1), categorical)


def test_a_text_column():
    def build(columns):
        words = [(TfidfVectorizer(), "b")] * ("b" in columns)
        rest = ("passthrough", [column for column in columns if column != "b"])
        return make_pipeline(make_column_transformer(*words, rest), Ridge())

    assert_as_by_hand(build, X.assign(b=X.b.map("word{} and more".format)))


def test_catboost_with_categories_is_copied_and_left_unfitted():
    model = catboost(cat_features=["b", "d"])
    assert cv_importance(model, X, Y, cv=2, random_state=0).top(1) == ["a"]
    assert not model.is_fitted()
    assert model.get_params() == catboost(cat_features=["b", "d"]).get_params()


def test_a_column_that_can_be_neither_dropped_nor_constant_is_shuffled():
    model = make_pipeline(FunctionTransformer(lambda X: X), PLSRegression(4))
    found, expected = (
        refit_importance(each, X, Y, cv=FOLDS, random_state=0) for each in (model, PLSRegression(4))
    )
    np.testing.assert_allclose(found.importances_mean, expected.importances_mean, atol=0.05)


@pytest.mark.filterwarnings("ignore::UserWarning:lightgbm")
def test_a_column_that_stays_does_not_shift_the_positions_behind_an_encoder():
    table = X.assign(b=np.random.default_rng(1).integers(2, size=len(X)))
    steps = FunctionTransformer(lambda X: X), encoder(["b"], sparse_output=False)
    model = make_pipeline(*steps, lightgbm(cat_feature=[4], cat_smooth=1))
    found = refit_importance(model, table, 5 * (X.d % 2), cv=FOLDS, features=["b"], random_state=0)
    assert found.importances_mean[0] == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize(
    "model",
    [catboost(), make_pipeline(make_column_transformer(("passthrough", ["a"])), catboost())],
)
def test_without_columns_each_metric_gets_its_best_constant(model):
    pinball = make_scorer(mean_pinball_loss, alpha=0.9, greater_is_better=False)
    cases = {
        "squared": ("neg_mean_squared_error", DummyRegressor()),
        "absolute": ("neg_mean_absolute_error", DummyRegressor(strategy="median")),
        "pinball": (pinball, DummyRegressor(strategy="quantile", quantile=0.9)),
    }
    scoring = {name: scorer for name, (scorer, _) in cases.items()}
    table = X if hasattr(model, "steps") else X[["a"]]
    found = refit_importance(model, table, Y, cv=FOLDS, scoring=scoring, features=["a"])
    for name, (scorer, constant) in cases.items():
        full, none = (
            cross_val_score(each, table, Y, cv=FOLDS, scoring=scorer) for each in (model, constant)
        )
        assert_close(found[name].importances[0], full - none)


@pytest.mark.parametrize(
    ("scoring", "constant"),
    [
        ("neg_log_loss", DummyClassifier()),
        ("accuracy", DummyClassifier()),
        ("f1", DummyClassifier(strategy="constant", constant=1)),
    ],
)
def test_the_best_constant_class_depends_on_the_metric(scoring, constant):
    model, y = LogisticRegression(), (Y > 1.5).astype(int)
    found = refit_importance(model, X[["a"]], y, cv=FOLDS, scoring=scoring)
    full, none = (
        cross_val_score(each, X[["a"]], y, cv=FOLDS, scoring=scoring) for each in (model, constant)
    )
    assert_close(found.importances[0], full - none)


@pytest.mark.parametrize(
    "setting", ["monotone_constraints", "feature_weights", "first_feature_use_penalties"]
)
def test_the_only_column_in_a_dict_of_catboost_can_be_dropped(setting):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 2)), columns=["a", "b"])
    model = catboost(**{setting: {"b": 1}})
    assert refit_importance(model, X, X["b"], cv=2, n_jobs=1).top(1) == ["b"]
