"""What each function's job costs with scikit-learn, SciPy or NumPy, in seconds.

A long job is timed on a part and scaled up, and is marked so. No peer does more than permutant:
none computes an interval or a test, and all get the same repeats, features and folds.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import sparse, stats
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.inspection import permutation_importance
from sklearn.inspection._permutation_importance import _calculate_permutation_scores
from sklearn.linear_model import Ridge
from sklearn.metrics import check_scoring
from sklearn.model_selection import KFold, cross_val_predict, cross_val_score
from sklearn.neighbors import NearestNeighbors
from sklearn.utils import _safe_indexing
from timing import best_time

LONGEST_SECONDS = 0.1
MOST_ROWS = 200_000
# scikit-learn draws this from random_state=0 for all columns.
SEED = np.random.RandomState(0).randint(2**31)


@dataclass(frozen=True)
class Time:
    seconds: float
    is_scaled: bool = False
    last_importances: np.ndarray | None = None
    """Those of the last column, if scikit-learn computed them on all rows."""

    def __add__(self, other):
        return Time(self.seconds + other.seconds, self.is_scaled or other.is_scaled)

    def __rmul__(self, factor):
        return Time(factor * self.seconds, self.is_scaled or factor != 1)


def timed(function):
    """Return the result and the time. Both sides of every cell are timed by this."""
    result, seconds = best_time(function, 0.015)
    return result, Time(seconds)


def time_of(function):
    return timed(function)[1]


def shuffles(model, X, y, scoring, n_repeats, n_columns=None):
    scorer, n_rows, n_columns = check_scoring(model, scoring), len(y), n_columns or X.shape[1]
    if n_rows > MOST_ROWS:
        part = _safe_indexing(X, slice(MOST_ROWS)), y[:MOST_ROWS]
        return n_rows / MOST_ROWS * shuffles(model, *part, scoring, n_repeats, n_columns)
    if sparse.issparse(X):
        # scikit-learn refuses sparse input. Moving a column's entries by hand counts as free.
        return (1 + n_columns * n_repeats) * time_of(lambda: scorer(model, X, y))
    # scikit-learn shuffles other frames as arrays.
    X = X if isinstance(X, pd.DataFrame) else np.asarray(X)
    baseline, one_pass = timed(lambda: scorer(model, X, y))
    if n_columns == X.shape[1] and one_pass.seconds * n_repeats * n_columns < LONGEST_SECONDS:
        settings = {"scoring": scoring, "n_repeats": n_repeats, "random_state": 0}
        result, whole = timed(lambda: permutation_importance(model, X, y, **settings))
        return replace(whole, last_importances=result.importances[-1])
    # The copy of X that each column takes is not scaled up with the repeats.
    n_timed = n_repeats if one_pass.seconds * n_repeats < LONGEST_SECONDS else 1
    settings = (None, n_columns - 1, SEED, n_timed, scorer, n_rows)
    scores, column = timed(lambda: _calculate_permutation_scores(model, X, y, *settings))
    whole = one_pass + n_columns * (column + (n_repeats - n_timed) * one_pass)
    return replace(whole, last_importances=baseline - scores)


def partner_fits(X, n_features):
    """Regress each feature on all others, which is the cheapest way to find similar rows."""
    rows = as_numbers(X[:MOST_ROWS])
    own, others = rows[:, 0], rows[:, 1:]
    one_feature = time_of(lambda: Ridge().fit(others, own).predict(others))
    return n_features * X.shape[0] / len(rows) * one_feature


def fit(estimator, X, y):
    return time_of(lambda: clone(estimator).fit(X, y))


def folds(estimator, X, y, scoring, n_columns=None):
    train, test = next(KFold(5, shuffle=True, random_state=0).split(y))

    def fitted():
        return clone(estimator).fit(_safe_indexing(X, train), y[train])

    model, fitting = timed(fitted)
    return 5 * (fitting + shuffles(model, _safe_indexing(X, test), y[test], scoring, 7, n_columns))


def drops(estimator, X, y, scoring, n_features):
    cv = KFold(5, shuffle=True, random_state=0)

    def fits(X):
        return time_of(lambda: cross_val_score(estimator, X, y, cv=cv, scoring=scoring))

    # Dropping the last column keeps the estimator's own lists valid.
    return fits(X) + n_features * fits(_safe_indexing(X, slice(X.shape[1] - 1), axis=1))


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
    return (X.shape[1] / width) ** 2 * time_of(run)


def support(X, n_features):
    """Predict each feature from the others, and find the neighbours of shuffled rows."""
    rows = as_numbers(X[:10_000])
    own, others = rows[:, 0], rows[:, 1:]

    def one_feature():
        trees = ExtraTreesRegressor(16, min_samples_leaf=5, max_features="sqrt")
        fitted = cross_val_predict(trees, others, own, cv=2)
        points = np.column_stack([np.r_[own, own[::-1]], np.r_[fitted, fitted]])
        return NearestNeighbors(n_neighbors=17).fit(points).kneighbors(points[len(own) :])

    return n_features * time_of(one_feature)
