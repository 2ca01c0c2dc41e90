"""What a metric in Python costs, and that its errors are those of the same metric in Rust."""

import numpy as np
import pandas as pd
import pytest
from checks import assert_close, friedman
from permutant import importance, oob_importance
from sklearn import metrics
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import make_scorer

N_ROWS, N_FEATURES, N_PASSES = 1280, 12, 10
ROWS = {
    "plain": {},
    "weights": {"sample_weight": 1 + np.arange(N_ROWS) % 5},
    "groups": {"groups": np.arange(N_ROWS) % 16},
    "time": {"time": np.arange(N_ROWS)},
}


class Counted:
    """Hides a metric from Rust, and counts its calls."""

    def __init__(self, function):
        self.function, self.n_calls = function, 0

    def __call__(self, y, predictions, sample_weight=None):
        self.n_calls += 1
        return self.function(y, predictions, sample_weight)


def r2(y, predictions, weights):
    spread = np.average((y - np.average(y, weights=weights)) ** 2, weights=weights)
    return 1 - np.average((y - predictions) ** 2, weights=weights) / spread


def total_error(y, predictions, weights):
    return -np.sum((y - predictions) ** 2 * (1 if weights is None else weights))


@pytest.fixture(scope="module")
def ridge():
    X_train, y_train, X, y = friedman(0, 2 * N_ROWS, N_FEATURES)
    return Ridge().fit(X_train, y_train), X, y


def with_and_without_mixtures(monkeypatch, run):
    quick = run()
    monkeypatch.setattr("permutant._evaluate.mixtures._MOST_PASSES", 1)
    return quick, run()


@pytest.mark.parametrize("rows", ROWS)
def test_mixtures_give_the_errors_of_the_jackknife_in_few_calls(ridge, rows, monkeypatch):
    def run():
        metric = Counted(r2)
        settings = {"scoring": make_scorer(metric), "n_repeats": N_PASSES, **ROWS[rows]}
        return importance(*ridge, random_state=0, **settings), metric.n_calls

    (quick, few), (slow, many) = with_and_without_mixtures(monkeypatch, run)
    assert_close(quick.importances, slow.importances)
    # With time, a small change can tip the choice of the stretches' length.
    tolerance = 0.2 if rows == "time" else 0.06
    np.testing.assert_allclose(quick.standard_error, slow.standard_error, rtol=tolerance)
    assert few < many / 4
    assert few <= (10 if rows == "time" else 3.3) * N_FEATURES * N_PASSES


@pytest.mark.parametrize("rows", ["plain", "weights", "groups"])
def test_a_sum_has_the_error_of_its_mean_times_the_weight(ridge, rows):
    def mean_error(y, predictions, weights):
        return -np.average((y - predictions) ** 2, weights=weights)

    scoring = {"sum": make_scorer(Counted(total_error)), "mean": make_scorer(Counted(mean_error))}
    found = importance(*ridge, scoring=scoring, features=[0, 5], random_state=0, **ROWS[rows])
    weight = np.sum(ROWS[rows].get("sample_weight", N_ROWS))
    assert_close(found["sum"].standard_error, weight * found["mean"].standard_error, 1e-6)


def test_a_metric_on_ranks_and_a_scorer_that_calls_the_model(monkeypatch):
    X_train, y_train, X, y = friedman(2, 2 * N_ROWS)
    model, calls = LogisticRegression().fit(X_train, y_train), []

    def scorer(model, X, y):
        calls.append(1)
        probabilities = model.predict_proba(X)[:, 1]
        return {"auc": metrics.roc_auc_score(y, probabilities), "mean": probabilities @ y / len(y)}

    def run():
        calls.clear()
        found = importance(model, X, pd.Series(y), scoring=scorer, features=[3, 5], random_state=0)
        return found, len(calls)

    (quick, few), (slow, many) = with_and_without_mixtures(monkeypatch, run)
    assert few < many / 2
    for key in slow:
        # Ranks that barely move get a cautious error, as all passes are ranked against one.
        ratios = quick[key].standard_error / slow[key].standard_error
        assert ((ratios > 0.95) & (ratios < [1.05, 1.3])).all()


def test_a_metric_that_repeated_rows_change_keeps_the_jackknife(ridge, monkeypatch):
    def of_distinct_rows(y, predictions):
        firsts = np.unique(y, return_index=True)[1]
        return -np.mean((y - predictions)[firsts] ** 2)

    def run():
        scoring = make_scorer(of_distinct_rows)
        return importance(*ridge, scoring=scoring, features=[0], random_state=0).standard_error

    np.testing.assert_array_equal(*with_and_without_mixtures(monkeypatch, run))


def test_out_of_bag(monkeypatch):
    X, y = friedman(0, 2 * N_ROWS, N_FEATURES)[:2]
    forest = RandomForestRegressor(2, min_samples_leaf=5, random_state=0).fit(X, y)

    def run():
        metric = Counted(r2)
        found = oob_importance(forest, X, y, scoring=make_scorer(metric), random_state=0)
        return found, metric.n_calls

    (quick, few), (slow, many) = with_and_without_mixtures(monkeypatch, run)
    assert_close(quick.importances, slow.importances)
    np.testing.assert_allclose(quick.standard_error, slow.standard_error, rtol=0.1)
    assert few < many / 4
