from itertools import combinations
from math import factorial

import numpy as np
import pytest
from attribution_models import MODELS, fitted, sample
from numpy.testing import assert_allclose, assert_array_equal
from permutant import importance, shapley_importance
from sklearn.datasets import load_diabetes
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import mean_squared_error, roc_auc_score


def curved(X):
    X = np.asarray(X)
    return X[:, 0] + X[:, 1] * X[:, 2] + 0.5 * X[:, 3]


def enumerated(predict, X, loss, weights=None):
    """Exact Shapley values. `loss` takes the prediction of each row with each other as donor."""
    n_rows, count = X.shape
    others = ~np.eye(n_rows, dtype=bool) * (np.ones(n_rows) if weights is None else weights)
    losses = {}
    for swapped in (each for size in range(count + 1) for each in combinations(range(count), size)):
        mixed = np.where(np.isin(range(count), swapped), X[np.newaxis], X[:, np.newaxis])
        losses[frozenset(swapped)] = loss(
            predict(mixed.reshape(-1, count)).reshape(n_rows, -1), others
        )
    values = np.zeros(count)
    for swapped, before in losses.items():
        for feature in set(range(count)) - swapped:
            orders = factorial(len(swapped)) * factorial(count - len(swapped) - 1)
            values[feature] += orders / factorial(count) * (losses[swapped | {feature}] - before)
    return values


def test_one_block_of_two_features_is_exact():
    """One order and its reverse are all orders, and the block pairs all rows."""
    rng = np.random.default_rng(0)
    X, y, weights = rng.normal(size=(13, 2)), rng.normal(size=13), rng.uniform(0.2, 3, 13)

    def model(X):
        return X[:, 0] * (1 + X[:, 1])

    def over_pairs_of_donors(predicted, donors):
        errors = (y[:, np.newaxis] - predicted) * donors
        sums = errors.sum(axis=1) ** 2 - (errors**2).sum(axis=1)
        return weights @ sums / (weights @ (donors.sum(axis=1) ** 2 - (donors**2).sum(axis=1)))

    def over_donors(predicted, donors):
        return np.average(
            (y[:, np.newaxis] - predicted) ** 2, weights=weights[:, np.newaxis] * donors
        )

    for game, loss in [("sage", over_pairs_of_donors), ("permutation", over_donors)]:
        result = shapley_importance(model, X, y, game=game, sample_weight=weights)
        assert_allclose(result.importances_mean, enumerated(model, X, loss, weights))


@pytest.mark.parametrize("scoring", ["neg_brier_score", "neg_log_loss", "roc_auc"])
def test_values_agree_with_full_enumeration(scoring):
    X, y = sample(320, 2)
    X, y = X.to_numpy()[:, :4], (y > 0).astype(int)
    model = LogisticRegression().fit(X, y)

    def loss(predicted, donors):
        mean = np.average(predicted, axis=1, weights=donors)
        if scoring == "roc_auc":
            return -roc_auc_score(np.repeat(y, 40), predicted[:, ::8].ravel())
        return np.mean((y - mean) ** 2 if "brier" in scoring else -np.log(abs(1 - y - mean)))

    exact = enumerated(lambda X: model.predict_proba(X)[:, 1], X, loss)
    runs = [shapley_importance(model, X, y, scoring=scoring, random_state=at) for at in range(8)]
    assert runs[0].game == ("permutation" if scoring == "roc_auc" else "sage")
    found = np.mean([run.importances_mean for run in runs], axis=0)
    assert_allclose(found, exact, atol=0.04 * exact.sum())


def test_values_agree_with_the_sage_package_on_a_real_table():
    sage = pytest.importorskip("sage")
    X, y = load_diabetes(return_X_y=True)
    model, X, y = Ridge(0.1).fit(X[:200], y[:200]), X[200:], y[200:]
    estimator = sage.PermutationEstimator(sage.MarginalImputer(model, X), "mse", random_state=0)
    peer = estimator(X, y, n_permutations=4096, detect_convergence=False, bar=False)
    runs = [shapley_importance(model, X, y, random_state=at).importances_mean for at in range(20)]
    errors = np.hypot(peer.std, np.std(runs, axis=0) / 20**0.5)
    assert (np.abs(np.mean(runs, axis=0) - peer.values) < 3.5 * errors).all()


@pytest.mark.parametrize("has_groups", [False, True])
def test_intervals_cover_the_true_values(has_groups):
    """Each feature's value is b (2 beta - b), for its slope b in the model and beta in truth."""
    rng, groups, is_covered = np.random.default_rng(0), np.arange(400) // 5, []
    for _ in range(150):
        Z = rng.normal(size=(400, 4))
        Z = (Z + rng.normal(size=Z.shape)[groups]) / 2**0.5 if has_groups else Z
        X, y, options = Z[:, :3], Z @ [1, 0.5, 0, 1], {"groups": has_groups and groups}
        found = shapley_importance(lambda X: X @ [1, 0.5, 0.5], X, y, random_state=rng, **options)
        table, truth = found.to_frame(), [1, 0.25, -0.25]
        is_covered.append((table["lower"] < truth) & (table["upper"] > truth))
    assert 0.92 < np.mean(is_covered) < 0.98


def test_values_add_up_to_the_gain_over_the_mean_prediction():
    X, y = sample(4000, 3)
    result = shapley_importance(curved, X, y, random_state=0)
    gain = np.mean((y - curved(X).mean()) ** 2) - mean_squared_error(y, curved(X))
    assert result.importances_mean.sum() == pytest.approx(result.total)
    assert result.total == pytest.approx(gain, rel=0.03)
    assert result.total_interval()[0] < gain < result.total_interval()[1]
    assert result.importances_mean[4] == 0
    assert result.baseline_score == pytest.approx(-mean_squared_error(y, curved(X)))


@pytest.mark.parametrize("scoring", ["neg_mean_absolute_error", "r2"])
def test_the_permutation_game_adds_up_to_all_features_together(scoring):
    (X, y), seeded = (
        sample(400, 3),
        {"scoring": scoring, "random_state": 0, "groups": np.arange(400) // 5},
    )
    result = shapley_importance(curved, X, y, **seeded)
    together = {"features": {"all": list(X)}, "n_repeats": 1 if scoring == "r2" else 7}
    expected = importance(curved, X, y, **together, **seeded)
    assert (result.game, *result.interval()[4]) == ("permutation", 0, 0)
    assert result.total == pytest.approx(expected.importances_mean[0])
    assert_allclose(
        result.total_interval(), expected.interval()[0], rtol=0.02 if scoring == "r2" else 1e-6
    )


@pytest.mark.parametrize("name", MODELS)
def test_every_engine_gives_the_same(name):
    model, X, y = fitted(name)
    options = {"random_state": 0, "features": {"ab": ["a", "b"], "c": "c", "d": "d", "e": "e"}}
    options = {"random_state": 0} if name.startswith(("light", "mix")) else options
    options |= {"scoring": "neg_log_loss"} if name == "boosting" else {}
    native = shapley_importance(model, X, y, **options)
    called = shapley_importance(
        model.predict if "mixing" in name else model, X, y, engine="callback", **options
    )
    assert native.engine != "callback" or name == "mixing pipeline"
    assert_allclose(native.importances_mean, called.importances_mean, atol=1e-6)
    assert_allclose(native.standard_error, called.standard_error, atol=1e-6)
    assert np.abs(native.importances_mean).max() > 0.01


def test_threads_and_vector_instructions_change_no_bit(monkeypatch):
    (model, *_), (X, y) = fitted("lightgbm"), sample(3000, 4)
    expected = shapley_importance(model, X, y, random_state=0, n_jobs=1).interval()
    monkeypatch.setenv("PERMUTANT_SIMD", "scalar")
    assert_array_equal(
        shapley_importance(model, X, y, random_state=0, n_jobs=2).interval(), expected
    )


def test_shifted_odds_are_undone_before_the_mean():
    X, y = sample(4000, 5)
    X, y = X[["a", "d"]], y > 2
    plain, shifted = (
        LogisticRegression(class_weight=each).fit(X, y) for each in (None, "balanced")
    )
    first, second = (shapley_importance(each, X, y, random_state=0) for each in (plain, shifted))
    assert second.odds_shift is not None
    assert_allclose(second.importances_mean, first.importances_mean, atol=0.05 * first.total)


def test_columns_that_are_left_over_become_one_feature():
    X, y = sample(400, 3)
    some = shapley_importance(curved, X, y, features=["b", "a"], random_state=0)
    assert some.groups == {"b": ["b"], "a": ["a"], "other columns": ["c", "d", "e"]}
    named_alike = shapley_importance(curved, X, y, features={"other columns": ["a"]})
    assert named_alike.feature_names == ["other columns", "all other columns"]
    assert some.total == pytest.approx(shapley_importance(curved, X, y, random_state=0).total)


def test_a_model_that_reads_other_rows_gets_whole_passes():
    X, y = sample(200, 3)
    result = shapley_importance(lambda X: curved(X) - curved(X).mean(), X, y, random_state=0)
    assert (result.game, result.n_orders) == ("permutation", 16)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_orders": 3}, "must be even"),
        ({"game": "shap"}, "game"),
        ({"features": {"p": ["a", "b"], "q": ["b"]}}, "'b' in both 'p' and 'q'"),
        ({"groups": np.zeros(50)}, "more rows or groups"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        shapley_importance(curved, *sample(50, 0), **options)
