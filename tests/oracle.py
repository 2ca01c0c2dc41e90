"""Permutation importance in plain NumPy, written for clarity. It shares no code with permutant."""

import numpy as np
import pandas as pd
import polars as pl
from scipy import sparse


def sklearn_donors(n_rows, n_repeats, random_state):
    """Yield the donor of every row in each of scikit-learn's repeats."""
    rng = np.random.RandomState(np.random.RandomState(random_state).randint(2**31))
    index, donors = np.arange(n_rows), np.arange(n_rows)
    for _ in range(n_repeats):
        rng.shuffle(index)
        donors = donors[index]
        yield donors


def swapped(X, columns, donors):
    """Return a copy of X with these columns taken from the donors."""
    if sparse.issparse(X):
        return type(X)(swapped(X.toarray(), columns, donors))
    if isinstance(X, pd.DataFrame):
        parts = [X.iloc[donors if at in columns else slice(None), at] for at in range(X.shape[1])]
        frame = pd.concat([part.reset_index(drop=True) for part in parts], axis=1)
        return frame.set_axis(X.index).set_axis(X.columns, axis=1)
    if isinstance(X, pl.DataFrame):
        return X.with_columns(X.to_series(at).gather(donors) for at in columns)
    copy = np.array(X)
    copy[..., columns] = copy[donors][..., columns]
    return copy


def importances(score, X, passes, groups=None):
    """Return the fall of `score(X)` for each group of columns and each array of donors."""
    passes = list(passes)
    groups = groups or [[column] for column in range(X.shape[-1])]
    baseline = score(swapped(X, [], passes[0]))
    return np.array(
        [[baseline - score(swapped(X, group, donors)) for donors in passes] for group in groups]
    )


def permutation_importances(score, X, n_repeats=5, random_state=0, groups=None):
    return importances(score, X, sklearn_donors(X.shape[0], n_repeats, random_state), groups)


def block_standard_error(changes, blocks, weights):
    """Return the error of a weighted mean of per-row changes, from independent blocks."""
    centred = weights * (changes - np.average(changes, weights=weights)) / weights.sum()
    sums = np.bincount(blocks, centred)
    return np.sqrt(len(sums) / (len(sums) - 1) * (sums**2).sum())


def bootstrap(groups, n_resamples, level, rng):
    """Return studentised margins, from each group's influence on each feature."""
    n_groups, groups = groups.shape[1], groups.astype(np.float32)
    draws = (
        rng.integers(n_groups, size=(n_resamples, n_groups))
        + n_groups * np.arange(n_resamples)[:, None]
    )
    counts = (
        np.bincount(draws.ravel(), minlength=draws.size).reshape(draws.shape).astype(np.float32)
    )
    errors, squares = groups @ counts.T, groups**2 @ counts.T
    pivots = errors / np.sqrt(squares - errors**2 / n_groups)
    pivots.sort(axis=1)
    cut = int((n_resamples + 1) * (1 - level) / 2) - 1
    return -pivots[:, [-1 - cut, cut]] * np.linalg.norm(groups, axis=1, keepdims=True)
