import numpy as np
import pandas as pd
import permutant
import pytest
from checks import assert_as_oracle, assert_as_sklearn, coded, friedman
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.preprocessing import scale
from threadpoolctl import threadpool_limits

NAMED = {"engine": "neighbors"}


@pytest.fixture(autouse=True)
def one_thread():
    """On several threads, scikit-learn's own choice among ties depends on their number."""
    with threadpool_limits(1):
        yield


@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize("p", [1, 2])
@pytest.mark.parametrize("k", [1, 5, 40])
def test_values_and_classes(k, p, weights):
    train, y_train, X, y = friedman(n_rows=300)
    model = KNeighborsRegressor(k, p=p, weights=weights).fit(train, y_train)
    assert_as_sklearn(model, X, y, "neighbors", n_repeats=2)
    groups = {"pair": [0, 1], "most": [1, 2, 3, 4, 5]}
    assert_as_oracle(model, model.predict, X, y, "neighbors", features=groups)

    train, y_train, X, y = friedman(3, n_rows=300)
    model = KNeighborsClassifier(k, p=p, weights=weights).fit(train, y_train)
    assert_as_sklearn(model, X, y, "neighbors", scoring=["accuracy", "neg_log_loss"], n_repeats=2)


@pytest.mark.parametrize("algorithm", ["brute", "kd_tree", "ball_tree"])
@pytest.mark.parametrize(
    "prepare", [np.int64, np.float32, np.float64, scale], ids=lambda f: f.__name__
)
@pytest.mark.parametrize(("p", "weights"), [(2, "uniform"), (1, "uniform"), (2, "distance")])
def test_tied_distances(p, weights, prepare, algorithm):
    train, y_train, X, y = coded(n_classes=2, n_rows=256, n_features=5)
    train, X = np.split(prepare(np.vstack([train, X])), 2)
    model = KNeighborsClassifier(4, p=p, weights=weights, algorithm=algorithm).fit(train, y_train)
    scoring = ["accuracy", "neg_brier_score"]
    assert_as_sklearn(model, X, y, "neighbors", 1e-6, NAMED, scoring=scoring, n_repeats=2)


def test_training_rows_with_distance_weights_and_two_outputs():
    X, y, *_ = friedman(n_rows=300)
    X, y = pd.DataFrame(X).add_prefix("c"), np.column_stack([y, X[:, 5]])
    assert_as_sklearn(KNeighborsRegressor(weights="distance").fit(X, y), X, y, "neighbors")


def test_barely_more_training_rows_than_neighbours():
    train, y_train, X, y = friedman(n_rows=100)
    for count in (5, 6):
        model = KNeighborsRegressor(weights="distance").fit(train[:count], y_train[:count])
        assert_as_sklearn(model, X, y, "neighbors")


@pytest.mark.parametrize(
    "settings",
    [
        {"metric": lambda a, b: np.abs(a - b).sum()},
        {"metric": "precomputed"},
        {"metric": "cosine"},
        {"p": 3},
        {"metric_params": {"w": np.arange(1.0, 7)}},
        {"weights": lambda distances: 1 / (1 + distances)},
    ],
    ids=lambda settings: next(iter(settings)),
)
def test_other_metrics_and_weights_take_the_callback(settings):
    train, y_train, X, y = friedman(n_rows=30)
    if settings.get("metric") == "precomputed":
        train, X = (np.abs(each[:, np.newaxis] - train).sum(axis=2) for each in (train, X))
    model = KNeighborsRegressor(**settings).fit(train, y_train)
    result = assert_as_sklearn(model, X, y, "callback", n_repeats=2)
    assert "is not read natively" in result.engine_reason


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_an_interrupt_while_the_model_breaks_a_tie_stops_the_call(n_jobs, monkeypatch):
    train, y_train, X, y = coded()
    model, predict = KNeighborsRegressor().fit(train, y_train), KNeighborsRegressor.predict
    is_running = []

    def interrupted(self, X):
        if is_running:
            raise KeyboardInterrupt
        return predict(self, X)

    def run(*arguments, run=permutant._core.run):
        is_running.append(True)
        return run(*arguments)

    monkeypatch.setattr(KNeighborsRegressor, "predict", interrupted)
    monkeypatch.setattr(permutant._core, "run", run)
    with pytest.raises(KeyboardInterrupt):
        permutant.permutation_importance(model, X, y, n_jobs=n_jobs, **NAMED)
