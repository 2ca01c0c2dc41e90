"""Conditional importance, binning and clustering, against NumPy, SciPy and scikit-learn."""

import numpy as np
import pytest
from peers import time_sklearn
from permutant import _core, cluster_features, conditional_importance, off_support
from permutant._threads import Threads
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform
from scipy.stats import rankdata
from sklearn.linear_model import Ridge
from timing import REMARKS, best_time, mean_time
from workloads import friedman, real


def shuffles_in_bins(partner, n_bins, n_repeats):
    rng, bins = np.random.default_rng(0), np.array_split(np.argsort(partner), n_bins)
    for _ in range(n_repeats):
        donors = np.empty(len(partner), dtype=np.intp)
        for rows in bins:
            donors[rows] = rng.permutation(rows)
        yield donors


def test_conditional_against_a_numpy_loop(race):
    workload = friedman("forest", n_test=3000, n_features=12)
    X, given = workload.X, {column: [(column + 1) % 12] for column in range(12)}

    def loss(column, donors):
        swapped = X.copy()
        swapped[:, column] = X[donors, column]
        return np.mean((workload.model.predict(swapped) - workload.y) ** 2)

    def loop():
        losses = [
            [loss(at, each) for each in shuffles_in_bins(X[:, given[at][0]], 20, 10)]
            for at in given
        ]
        return np.mean(losses, axis=1) - loss(0, np.arange(len(X)))

    expected, seconds = best_time(loop)
    result = race(
        lambda: workload.call(conditional_importance, given=given, n_bins=20),
        seconds,
        20,
        vectorised=True,
    )
    np.testing.assert_allclose(result.importances_mean, expected, atol=0.05 * expected.max())


def test_binning_against_numpy(race):
    partner = np.random.default_rng(0).normal(size=(1_000_000, 1))

    def ours():
        plan = _core.Plan.similar_rows([(None, partner, 1000, 0)], 16, 10, Threads.of(1).for_rust())
        return [plan.donors(0, each) for each in range(10)]

    expected, seconds = best_time(lambda: list(shuffles_in_bins(partner[:, 0], 1000, 10)))
    gaps = [
        np.median(np.abs(partner[each[0]] - partner)) for each in (race(ours, seconds, 3), expected)
    ]
    assert gaps[0] == pytest.approx(gaps[1], rel=0.05)


def test_partners_on_ames_against_plain_sklearn(race):
    workload = real("lightgbm", "ames", "category").using(n_repeats=5)
    result = race(
        lambda: workload.call(conditional_importance),
        time_sklearn(workload)[2],
        1,
        "scaled; the peer fits no partners",
    )
    assert "First_Flr_SF" in result.partners["Gr_Liv_Area"]


def test_clustering_against_scipy(race, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 2500)).repeat(4, axis=1) + 0.5 * rng.normal(size=(2000, 10_000))

    def peer():
        distances = squareform(1 - np.abs(np.corrcoef(rankdata(X, axis=0).T)), checks=False)
        return fcluster(linkage(distances, "average"), 0.5, "distance")

    labels, seconds = best_time(peer)
    clusters = race(lambda: cluster_features(X), seconds, 1.5)
    assert [len(set(labels[each])) for each in clusters.values()] == [1] * labels.max()


@pytest.mark.parametrize("columns", ["independent", "in fours"])
def test_partners_among_10_000_columns(columns, monkeypatch):
    """Each call takes seconds, so it is timed once."""
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 10_000))
    if columns == "in fours":
        X = 0.5 * X + rng.normal(size=(1000, 2500)).repeat(4, axis=1)
    y = X[:, :5].sum(axis=1) + rng.normal(size=len(X))
    model = Ridge().fit(X[:200], y[:200])
    calls = {
        "conditional_importance": lambda: conditional_importance(model, X, y, n_jobs=1),
        "off_support": lambda: off_support(X),
    }
    clustering = mean_time(lambda: cluster_features(X))[1]
    for name, call in calls.items():
        ratio = mean_time(call)[1] / clustering
        REMARKS.append(
            f"{name} on 1,000 x 10,000, {columns}: {ratio:.0f} times as long as cluster_features, "
            f"of at most 20{'  MISSED' if ratio > 20 else ''}"
        )
