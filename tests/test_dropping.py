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
from sklearn.decomposition import PCA
from sklearn.ensemble import ExtraTreesRegressor, HistGradientBoostingRegressor, VotingRegressor
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from xgboost import XGBRegressor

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
}
HELD_CONSTANT = {
    "categories": lambda columns: make_pipeline(
        encoder(names(columns), categories=[range(5)] * len(names(columns))), LinearRegression()
    ),
    "function": lambda columns: make_pipeline(
        FunctionTransformer(lambda X: X[columns] ** 2), Ridge()
    ),
    "components": lambda columns: make_pipeline(PCA(len(columns)), Ridge()),
    "after a step": lambda columns: make_pipeline(
        FunctionTransformer(), encoder(positions(columns)), Ridge(tol=1e-12)
    ),
    "constraints": lambda columns: XGBRegressor(
        n_estimators=5, n_jobs=1, monotone_constraints=tuple(int(each == "c") for each in columns)
    ),
}


@pytest.mark.parametrize("name", ADAPTED | HELD_CONSTANT)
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
