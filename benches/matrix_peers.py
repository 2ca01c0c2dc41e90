"""What each function's job costs with scikit-learn, SciPy or NumPy, in seconds.

A long job is timed on a part and scaled up. Each peer does no more than permutant does.
"""

import numpy as np
import pandas as pd
from scipy import sparse, stats
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.inspection import permutation_importance
from sklearn.inspection._permutation_importance import _calculate_permutation_scores
from sklearn.metrics import check_scoring
from sklearn.model_selection import KFold, cross_val_predict, cross_val_score
from sklearn.neighbors import NearestNeighbors
from sklearn.utils import _safe_indexing
from timing import best_time

LONGEST_SECONDS = 0.3
MOST_ROWS = 200_000
N_GROUPS = 20


def seconds(function):
    return best_time(function, 0.05)[1]


def shuffles(model, X, y, scoring, n_repeats, n_columns=None):
    scorer, n_rows, n_columns = check_scoring(model, scoring), len(y), n_columns or X.shape[1]
    if n_rows > MOST_ROWS:
        part = _safe_indexing(X, slice(MOST_ROWS))
        return (
            shuffles(model, part, y[:MOST_ROWS], scoring, n_repeats, n_columns) * n_rows / MOST_ROWS
        )
    one_pass = seconds(lambda: scorer(model, X, y))
    if sparse.issparse(X):
        return one_pass + n_columns * n_repeats * seconds(lambda: scorer(model, _shuffled(X), y))
    # scikit-learn shuffles other frames as arrays.
    X = X if isinstance(X, pd.DataFrame) else np.asarray(X)
    if n_columns == X.shape[1] and one_pass * n_repeats * n_columns < LONGEST_SECONDS:
        return seconds(
            lambda: permutation_importance(model, X, y, scoring=scoring, n_repeats=n_repeats)
        )
    timed = n_repeats if one_pass < LONGEST_SECONDS else 2
    settings = (None, n_columns - 1, 0, timed, scorer, n_rows)
    column = seconds(lambda: _calculate_permutation_scores(model, X, y, *settings))
    return one_pass + n_columns * column * n_repeats / timed


def _shuffled(X):
    """scikit-learn refuses sparse input, so move one column's entries by hand."""
    entries = X.tocoo(copy=True)
    moved = entries.col == 0
    entries.row[moved] = np.random.default_rng(0).permutation(X.shape[0])[entries.row[moved]]
    return entries.tocsr()


def jackknife(model, X, y, metric, n_passes):
    """Return what intervals add for a metric that can only be called."""
    chance, groups = model.predict_proba(X)[:, 1], np.arange(len(y)) % N_GROUPS

    def one_pass():
        return [metric(y[groups != at], chance[groups != at]) for at in range(N_GROUPS)]

    return n_passes * seconds(one_pass)


def fit(estimator, X, y):
    return seconds(lambda: clone(estimator).fit(X, y))


def folds(estimator, X, y, scoring):
    train, test = next(KFold(5, shuffle=True, random_state=0).split(y))

    def fitted():
        return clone(estimator).fit(_safe_indexing(X, train), y[train])

    model, fitting = best_time(fitted, 0.05)
    return 5 * (fitting + shuffles(model, _safe_indexing(X, test), y[test], scoring, 7))


def drops(estimator, X, y, scoring, n_features):
    cv = KFold(5, shuffle=True, random_state=0)
    columns = list(range(X.shape[1]))
    # A drop costs a copy of X. Taking every column keeps the estimator's own lists valid.
    copy = seconds(lambda: _safe_indexing(X, columns, axis=1))
    fits = seconds(lambda: cross_val_score(estimator, X, y, cv=cv, scoring=scoring))
    return fits + n_features * (copy + fits)


def as_numbers(X):
    if isinstance(X, pd.DataFrame):
        text = X.select_dtypes(exclude="number")
        X = X.assign(**{name: column.factorize()[0] for name, column in text.items()})
    return X.toarray() if sparse.issparse(X) else np.asarray(X)


def clustering(X):
    def run():
        ranks = stats.rankdata(as_numbers(part), axis=0)
        distances = 1 - np.abs(np.nan_to_num(np.corrcoef(ranks.T)))
        return hierarchy.fcluster(
            hierarchy.average(squareform(distances, checks=False)), 0.5, "distance"
        )

    width = min(X.shape[1], 4000)
    part = _safe_indexing(X, slice(width), axis=1)
    return seconds(run) * (X.shape[1] / width) ** 2


def support(X, n_features):
    """Predict each feature from the others, and find the neighbours of shuffled rows."""
    rows = as_numbers(X[:10_000])
    own, others = rows[:, 0], rows[:, 1:]

    def one_feature():
        trees = ExtraTreesRegressor(16, min_samples_leaf=5, max_features="sqrt")
        fitted = cross_val_predict(trees, others, own, cv=2)
        points = np.column_stack([np.r_[own, own[::-1]], np.r_[fitted, fitted]])
        return NearestNeighbors(n_neighbors=17).fit(points).kneighbors(points[len(own) :])

    return n_features * seconds(one_feature)
