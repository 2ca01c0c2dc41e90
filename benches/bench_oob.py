"""Out-of-bag importance against a plain loop over the trees, for the whole call on one thread."""

import numpy as np
import permutant
import pytest
from sklearn.datasets import make_friedman1
from sklearn.metrics import roc_auc_score
from timing import best_time
from workloads import trees

N_REPEATS = 7
# Bare NumPy where that is easy, which spares the loop scikit-learn's checks of the input.
SCORES = {
    "neg_mean_squared_error": lambda tree, X, y: -np.mean((tree.predict(X) - y) ** 2),
    "r2": lambda tree, X, y: 1 - np.mean((tree.predict(X) - y) ** 2) / y.var(),
    "neg_brier_score": lambda tree, X, y: -np.mean((tree.predict_proba(X)[:, 1] - y) ** 2),
    "accuracy": lambda tree, X, y: np.mean(tree.predict(X) == y),
    "roc_auc": lambda tree, X, y: roc_auc_score(y, tree.predict_proba(X)[:, 1]),
}
TARGETS = {"neg_mean_squared_error": 30, "r2": 30, "neg_brier_score": 15, "accuracy": 15}


def loop_over_trees(forest, X, y, score):
    rng, drops = np.random.default_rng(0), np.zeros(X.shape[1])
    for tree, drawn in zip(forest.estimators_, forest.estimators_samples_, strict=True):
        rows = np.bincount(drawn, minlength=len(y)) == 0
        X_out, y_out = X[rows].astype(np.float32), y[rows]
        baseline = score(tree, X_out, y_out)
        for column in range(X.shape[1]):
            own = X_out[:, column].copy()
            for _ in range(N_REPEATS):
                X_out[:, column] = rng.permutation(own)
                drops[column] += baseline - score(tree, X_out, y_out)
            X_out[:, column] = own
    return drops / (N_REPEATS * len(forest.estimators_))


@pytest.mark.parametrize("scoring", SCORES)
def test_out_of_bag(race, scoring):
    X, y = make_friedman1(5000, 20, noise=1.0, random_state=0)
    is_classifier = scoring not in ("neg_mean_squared_error", "r2")
    y = (y > np.median(y)).astype(int) if is_classifier else y
    forest = trees("forest", is_classifier).fit(X, y)
    expected, seconds = best_time(lambda: loop_over_trees(forest, X, y, SCORES[scoring]), 0)
    settings = {"scoring": scoring, "n_repeats": N_REPEATS, "random_state": 0, "n_jobs": 1}
    result = race(
        lambda: permutant.oob_importance(forest, X, y, **settings),
        seconds,
        TARGETS.get(scoring),
        vectorised=True,
    )
    # The loop draws other donors.
    assert (np.abs(result.importances_mean - expected) < 3 * result.standard_error).all()
