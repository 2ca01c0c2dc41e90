"""Runs a workload on scikit-learn, and checks that the numbers agree."""

import numpy as np
import permutant
import polars as pl
from sklearn.inspection import permutation_importance
from sklearn.inspection._permutation_importance import _calculate_permutation_scores
from sklearn.metrics import check_scoring
from timing import best_time

# A longer run is timed on some of its columns, and scaled up.
LONGEST_SECONDS = 0.7


def time_sklearn(workload, longest=LONGEST_SECONDS):
    """Return the columns that scikit-learn ran, their importances, and its time for all."""
    model, X, y = workload.model, workload.X, workload.y
    # As scikit-learn does before its loop.
    X = X.to_numpy() if isinstance(X, pl.DataFrame) else X
    scorer = check_scoring(model, workload.scoring)
    baseline, pass_seconds = best_time(lambda: scorer(model, X, y), longest / 7)
    n_columns = X.shape[1]
    n_timed = max(1, int(longest / (pass_seconds * workload.n_repeats)))
    if n_timed >= n_columns:
        result, seconds = best_time(lambda: workload.call(permutation_importance))
        return np.arange(n_columns), result.importances, seconds
    seed, columns = np.random.RandomState(0).randint(2**31), np.arange(n_timed)
    settings = (seed, workload.n_repeats, scorer, len(y))
    scores, seconds = best_time(
        lambda: [_calculate_permutation_scores(model, X, y, None, at, *settings) for at in columns],
        0,
    )
    return columns, baseline - np.array(scores), pass_seconds + seconds * n_columns / n_timed


def against_sklearn(race, workload, target, engine, longest=LONGEST_SECONDS):
    """Race the drop-in. It picks its own engine, as for a user, unless told to call back."""
    columns, expected, seconds = time_sklearn(workload, longest)
    remark = "scaled" if len(columns) < workload.X.shape[1] else ""
    result = race(
        lambda: workload.call(
            permutant.permutation_importance, engine=engine if engine == "callback" else "auto"
        ),
        seconds,
        target,
        remark,
        vectorised=engine != "callback",
    )
    assert_as_sklearn(workload, result.importances, columns, expected)


def assert_as_sklearn(workload, importances, columns, expected):
    tolerance = 1e-4 if "XGB" in repr(workload.model) else 1e-6
    allowed = tolerance * np.abs(importances).max()
    np.testing.assert_allclose(importances[columns], expected, rtol=0, atol=allowed)
