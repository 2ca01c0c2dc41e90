"""What saves memory on large inputs changes no answer."""

import numpy as np
import permutant
import pytest
from permutant import _core
from permutant._stats.odds import _corrected_moments
from sklearn.inspection import permutation_importance
from sklearn.linear_model import Ridge
from sklearn.metrics import make_scorer


def _error_in_place(y, predictions):
    y[:] = y.round()
    return np.abs(y - predictions).mean()


@pytest.mark.parametrize(
    "scoring",
    [
        make_scorer(_error_in_place, greater_is_better=False),
        lambda model, X, y: -_error_in_place(y, model.predict(X)),
    ],
    ids=["metric", "scorer"],
)
def test_a_scorer_may_write_to_y_but_the_users_own_stays(scoring):
    X = np.random.default_rng(0).normal(size=(200, 3))
    y = 3 * X[:, 0]
    result = permutant.importance(Ridge().fit(X, y), X, y, scoring=scoring, random_state=0)
    assert result.importances_mean[0] > 1
    assert y.flags.writeable
    np.testing.assert_array_equal(y, 3 * X[:, 0])


def test_linear_scores_that_are_not_kept_equal_those_of_scikit_learn():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2200, 3))
    y = X @ rng.normal(size=(3, 1000))
    model = Ridge().fit(X[:50], y[:50])
    options = {"scoring": "neg_mean_squared_error", "n_repeats": 2, "random_state": 0}
    np.testing.assert_allclose(
        permutant.permutation_importance(model, X, y, **options).importances,
        permutation_importance(model, X, y, **options).importances,
        rtol=1e-9,
    )


def test_the_moments_of_corrected_odds_add_up_over_chunks():
    rng = np.random.default_rng(0)
    n_rows = _core.Budget.ODDS_CHUNK // (8 * 20) + 1000
    probabilities, shares = rng.random((20, n_rows)), rng.random(n_rows)
    factors = rng.uniform(0.5, 2, 20)
    corrected = probabilities * factors[:, np.newaxis] / (factors @ probabilities)
    means, products = _corrected_moments(probabilities, shares, factors)
    np.testing.assert_allclose(means, corrected @ shares, rtol=1e-10)
    np.testing.assert_allclose(products, (corrected * shares) @ corrected.T, rtol=1e-10)
