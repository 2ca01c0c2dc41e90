"""Data and comparisons that the tests share."""

import numpy as np
import oracle
import permutant
from sklearn import inspection
from sklearn.datasets import make_friedman1


def friedman(n_classes=0, n_rows=600, n_features=6):
    """Return training and test rows, with a numeric target or with classes of equal size."""
    X, y = make_friedman1(n_rows, n_features, noise=1.0, random_state=0)
    return halves(X, _in_classes(y, n_classes))


def coded(n_classes=0, n_rows=400, n_features=4):
    """Return rows with three levels in each column, so that many rows and distances are equal."""
    rng = np.random.default_rng(0)
    X = rng.integers(3, size=(n_rows, n_features)).astype(np.float64)
    y = X[:, 0] * X[:, 1] + X[:, 2] + rng.normal(size=n_rows)
    return halves(X, _in_classes(y, n_classes))


def _in_classes(y, n_classes):
    return np.digitize(y, np.quantile(y, np.arange(1, n_classes) / n_classes)) if n_classes else y


def halves(X, y):
    middle = len(y) // 2
    return X[:middle], y[:middle], X[middle:], y[middle:]


def with_missing(X, share=0.15):
    return np.where(np.random.default_rng(1).random(X.shape) < share, np.nan, X)


def assert_close(found, expected, tolerance=1e-9):
    """Compare importances, within a share of the largest."""
    largest = np.abs(expected).max()
    assert largest > 0
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance * largest)


def assert_as_sklearn(model, X, y, runs_on, tolerance=1e-9, ours=None, **keywords):
    """Check the drop-in's numbers and its engine, and return its last result."""
    keywords = {"n_repeats": 3, "random_state": 0, **keywords}
    expected = inspection.permutation_importance(model, X, y, **keywords)
    found = permutant.permutation_importance(model, X, y, **keywords, **(ours or {}))
    if "importances" in expected:
        expected, found = {"": expected}, {"": found}
    assert found.keys() == expected.keys()
    for name, result in found.items():
        assert result.engine == runs_on, result.engine_reason
        assert_close(result.importances, expected[name].importances, tolerance)
    return result


def assert_as_oracle(model, predict, X, y, runs_on, tolerance=1e-9, features=None):
    """Do the same for squared error, on input that scikit-learn does not take."""
    groups = features and list(features.values())
    expected = oracle.permutation_importances(
        lambda X: -np.mean((predict(X) - y) ** 2), X, 3, 0, groups
    )
    result = permutant.permutation_importance(
        model,
        X,
        y,
        scoring="neg_mean_squared_error",
        n_repeats=3,
        random_state=0,
        features=features,
    )
    assert result.engine == runs_on, result.engine_reason
    assert_close(result.importances, expected, tolerance)
    return result
