"""The simulated sensors whose importances are known."""

import numpy as np
from sklearn.ensemble import RandomForestRegressor
from sklearn.model_selection import train_test_split


def four_sensors():
    """Return a driver, its twin, a weak sensor and noise."""
    rng = np.random.default_rng(0)
    x1, twin_noise, x3, x4, noise = (rng.normal(size=4000) for _ in range(5))
    return np.column_stack([x1, x1 + 0.2 * twin_noise, x3, x4]), 2 * x1 + 0.5 * x3 + noise


def twelve_sensors():
    """Return three sets of four: strong, weak and useless."""
    rng = np.random.default_rng(1)
    z = rng.normal(size=(4000, 3))
    X = np.hstack([z[:, [at]] + rng.normal(0, 0.3, (4000, 4)) for at in range(3)])
    return X, 2 * z[:, 0] + 0.7 * z[:, 1] + rng.normal(size=4000)


def forest(max_features, n_trees=300):
    return RandomForestRegressor(
        n_trees, min_samples_leaf=5, max_features=max_features, random_state=0
    )


def held_out(X, y, max_features):
    """Return the fitted forest with its test rows."""
    X_train, y_train, X_test, y_test = split(X, y)
    return forest(max_features).fit(X_train, y_train), X_test, y_test


def assert_within_sampling_error(result, published):
    count = len(published)
    gaps = np.abs(result.importances_mean[:count] - published)
    assert (gaps < 2.5 * result.standard_error[:count] + 0.005).all()


def split(X, y):
    """Return X_train, y_train, X_test, y_test."""
    X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.5, random_state=0)
    return X_train, y_train, X_test, y_test
