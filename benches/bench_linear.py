"""The linear engine and pipelines against scikit-learn, for the whole call on one thread."""

import pytest
import real_data
from peers import against_sklearn
from sklearn.linear_model import LogisticRegression, Ridge
from workloads import fitted, mixed_frame, regression


def test_ridge(race):
    against_sklearn(race, regression(Ridge()), 150, "linear")


def test_ridge_100_by_5(race):
    against_sklearn(race, regression(Ridge(), 100, 5), None, "linear")


def test_one_hot_pipeline(race):
    against_sklearn(race, mixed_frame(LogisticRegression()), 25, "linear")


@pytest.mark.parametrize("data", ["ames", "credit_data", "flights"])
def test_real_ridge(race, data):
    X, y = real_data.load(data, "codes", n_rows=10_000)
    y = (y == "bad").astype(int) if data == "credit_data" else y
    against_sklearn(race, fitted(Ridge(), X.fillna(0), y, scoring="r2", n_repeats=5), 150, "linear")


@pytest.mark.parametrize("data", ["ames", "credit_data", "flights"])
def test_real_one_hot_pipeline(race, data):
    X, y = real_data.load(data, n_rows=10_000)
    y = (y == "bad" if data == "credit_data" else y > y.median()).astype(int)
    model = real_data.one_hot(LogisticRegression(max_iter=1000))
    against_sklearn(race, fitted(model, X, y, scoring="roc_auc", n_repeats=5), 25, "linear")
