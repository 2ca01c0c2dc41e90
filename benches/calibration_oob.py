"""Measures how often the 95% intervals of `oob_importance` hold, and prints a Markdown table.

The true value is the fitted trees' mean importance on many new rows.
"""

import argparse
import warnings

import numpy as np
import permutant
from scipy.special import expit
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

# A strong feature, a weak one, and three that tell nothing.
SLOPES = np.array([2.0, 0.5, 0.0, 0.0, 0.0])
NEW_ROWS_FOR_EACH_TREE = 2000
FORESTS = {
    "Regression": (RandomForestRegressor, {}),
    "Regression, leaves of 10": (RandomForestRegressor, {"min_samples_leaf": 10}),
    "Classification": (RandomForestClassifier, {}),
}


def draw(rng, n_rows, is_classifier):
    """Return X, y and the expectation of y."""
    X = rng.normal(size=(n_rows, len(SLOPES))).astype(np.float32)
    if is_classifier:
        chances = expit(X @ SLOPES)
        return X, (rng.random(n_rows) < chances).astype(int), chances
    return X, X @ SLOPES + rng.normal(size=n_rows), X @ SLOPES


def true_importances(forest, rng, is_classifier):
    """Score against the expectation of y, as its noise adds the same to every squared error."""
    drops, n_rows = np.zeros(3), NEW_ROWS_FOR_EACH_TREE
    for tree in forest.estimators_:
        # Each tree gets rows of its own, so their errors average out.
        X, _, mean = draw(rng, n_rows, is_classifier)
        stacked = np.tile(X, (3, 1, 1))
        for column in (0, 1):
            stacked[column + 1, :, column] = np.roll(X[:, column], 1)
        values = tree.tree_.predict(stacked.reshape(-1, X.shape[1]))[:, -1].reshape(3, -1)
        losses = np.mean((values - mean) ** 2, axis=1)
        drops += losses - losses[0]
    # A feature that is independent of all else has no importance for any model.
    return np.r_[drops[1:] / len(forest.estimators_), np.zeros(len(SLOPES) - 2)]


def outcomes(kind, settings, n_rows, n_trees, seed):
    rng, is_classifier = np.random.default_rng(seed), kind is RandomForestClassifier
    X, y, _ = draw(rng, n_rows, is_classifier)
    forest = kind(n_trees, random_state=seed, **settings).fit(X, y)
    result = permutant.oob_importance(forest, X, y, random_state=seed, n_jobs=1)
    truth, (lower, upper) = true_importances(forest, rng, is_classifier), result.interval().T
    return (lower <= truth) & (truth <= upper), result.p_values() < 0.05


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", type=int, default=200, help="data sets in each cell")
    parser.add_argument("--trees", type=int, default=100)
    parser.add_argument("--rows", type=int, nargs="+", default=[200, 1000])
    options = parser.parse_args()
    warnings.filterwarnings("ignore", "A few rows decide")
    print("| Forest | Rows | Strong | Weak | Null | Null rejected |")
    print("|---" * 6 + "|")
    for label, forest in FORESTS.items():
        for n_rows in options.rows:
            found = [outcomes(*forest, n_rows, options.trees, seed) for seed in range(options.sets)]
            held, rejected = 100 * np.mean(found, axis=0)
            shares = (held[0], held[1], held[2:].mean(), rejected[2:].mean())
            cells = [label, str(n_rows), *(f"{share:.1f}" for share in shares)]
            print("| " + " | ".join(cells) + " |", flush=True)


if __name__ == "__main__":
    main()
