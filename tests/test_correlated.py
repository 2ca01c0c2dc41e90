"""The published cases on correlated features."""

import numpy as np
import pandas as pd
import pytest
import sensors
from permutant import cluster_features, conditional_importance, importance, off_support
from sensors import assert_within_sampling_error, held_out
from sklearn.neighbors import KNeighborsRegressor


@pytest.fixture(scope="module")
def four_sensors():
    return held_out(*sensors.four_sensors(), 2)


def test_four_sensors(four_sensors):
    grouped = importance(*four_sensors, features="clusters", random_state=0)
    assert grouped.feature_names == ["x0 + x1", "x2", "x3"]
    assert "group" in grouped.question
    assert_within_sampling_error(grouped, [8.168, 0.451, 0.001])
    binned = conditional_importance(
        *four_sensors, given={0: [1], 1: [0]}, n_bins=20, random_state=0
    )
    assert_within_sampling_error(binned, [0.291, 0.015, 0.451])
    assert "keep a bias" in repr(binned)
    found = conditional_importance(*four_sensors, random_state=0)
    assert_within_sampling_error(found, [0.254, -0.007, 0.451])
    assert found.partners == {"x0": ["x1"], "x1": ["x0"], "x2": [], "x3": []}
    assert found.adds_information.tolist() == [True, False, True, False]
    assert (found.n_repeats, binned.n_repeats) == (3, 7)


def test_twin_sensors_are_off_support_among_many_independent_columns(four_sensors):
    others = np.random.default_rng(1).normal(size=(2000, 100))
    shares = list(off_support(np.hstack([four_sensors[1], others]), random_state=0).values())
    assert 0.45 < min(shares[:2]) <= max(shares[:2]) < 0.75
    assert max(shares[2:]) < 0.01


def test_twelve_sensors():
    model, X, y = held_out(*sensors.twelve_sensors(), 4)
    clusters = cluster_features(X)
    assert list(clusters.values()) == np.arange(12).reshape(3, 4).tolist()
    assert_within_sampling_error(
        importance(model, X, y, features=clusters, random_state=0), [7.19, 0.90, 0]
    )
    singles = importance(model, X, y, random_state=0).importances_mean.reshape(3, 4).sum(axis=1)
    assert singles == pytest.approx([1.99, 0.29, 0], abs=0.1)
    assert max(off_support(X, features=clusters, random_state=0).values()) < 0.01


def test_checkerboard():
    rng = np.random.default_rng(0)
    X = rng.random((2000, 2)) * rng.choice([-1, 1], size=(2000, 1))
    train, X = np.vstack([X[:1000], [[0.5, -0.5], [-0.5, 0.5]]]), X[1000:]

    def marginal(label):
        model = KNeighborsRegressor(1).fit(train, np.r_[np.ones(1000), label, label])
        return importance(model, X, np.ones(1000), random_state=0).importances_mean

    # Two labels decide whether the model seems to rely on anything.
    assert marginal(-1).min() > 0.5
    with pytest.warns(UserWarning, match="exactly zero"):
        assert not marginal(1).any()
    assert min(off_support(train, random_state=0).values()) > 0.35


@pytest.mark.parametrize(
    ("columns", "expected"), [((0, 0), [8, 0]), ((0, 1), [14, 14]), ((1, 1), [0, 8])]
)
def test_copies(columns, expected):
    X = np.random.default_rng(0).uniform(-1, 1, size=(8000, 1)).repeat(2, axis=1)
    arguments = (lambda X: X[:, columns[0]] * X[:, columns[1]], X, X[:, 0] ** 2)
    features = {"x1": [0], "x2": [1], "both": [0, 1]}
    assert_within_sampling_error(
        importance(*arguments, features=features, random_state=0), np.r_[expected, 8] / 45
    )
    assert conditional_importance(*arguments, random_state=0).importances_mean.max() < 1e-5
    assert min(off_support(X, random_state=0).values()) > 0.85


@pytest.mark.parametrize("n_coins", [2, 3])
def test_parity(n_coins):
    coins = np.random.default_rng(0).choice([-1, 1], size=(2000, n_coins + 1))
    X = np.column_stack([coins[:, 1:].prod(axis=1), coins[:, 1:], coins[:, 0]])
    assert len(cluster_features(X)) == n_coins + 2
    assert list(off_support(X, random_state=0).values()) == pytest.approx(
        [0.5] * (n_coins + 1) + [0], abs=0.05
    )


def test_dependence_in_spread_and_among_text_columns():
    rng = np.random.default_rng(0)
    angle, (a, b, c) = rng.uniform(0, 2 * np.pi, 2000), rng.integers(3, size=(3, 2000))
    X = pd.DataFrame({"a": a, "b": b, "sum": (a + b) % 3, "free": c}).astype(str)
    shares = off_support(X.assign(sine=np.sin(angle), cosine=np.cos(angle)), random_state=0)
    assert shares.pop("free") < 0.01
    assert min(shares.values()) > 0.5
