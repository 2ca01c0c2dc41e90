"""`off_support`: how often a shuffle makes rows that do not occur."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _core
from .._dependence.matched_fit import Matcher
from .._dependence.partners import main_directions
from .._dependence.terms import Floats
from .._inputs.arguments import Seed, core_context, count_threads, draw_seed
from .._inputs.features import Features, FeatureSpec
from .._inputs.numbers import read_numbers
from .._inputs.tables import Table, as_table
from .._runs.study import check_features

_MOST_ROWS = 10_000
FEWEST_ROWS = 20
_NEIGHBOURS = 16
_MOST_DIRECTIONS = 2


def off_support(
    X: Any, *, features: FeatureSpec = None, random_state: Seed = None
) -> dict[str, float]:
    """Measure the share of shuffled rows that lie where real rows do not.

    On such rows a model extrapolates, so the feature's importance tells little about real data.
    Each feature is predicted from the other columns. A shuffled row is off the support if, by
    its value and that prediction, nearly all its nearest neighbours are shuffled rows too.

    Parameters
    ----------
    X : array, frame or sparse matrix of shape (n_rows, n_columns)
        At least 20 rows. Of more than 10,000, a sample is used.
    features : list, dict or "clusters", optional
        The columns to measure, or a dict of name to columns that move together.
    random_state : int, RandomState or Generator, optional

    Returns
    -------
    dict of str to float
        A share for each feature, near zero for one that is independent of the rest.

    Examples
    --------
    >>> import numpy as np
    >>> from permutant import off_support
    >>> a, b, c = np.random.default_rng(0).choice([-1, 1], size=(3, 2000))
    >>> shares = off_support(np.column_stack([a, b, a * b, c]), random_state=0)
    >>> {name: round(share, 1) for name, share in shares.items()}
    {'x0': 0.5, 'x1': 0.5, 'x2': 0.5, 'x3': 0.0}
    """
    table, seed = as_table(X), draw_seed(random_state)
    if table.n_rows < FEWEST_ROWS:
        raise ValueError(f"X needs {FEWEST_ROWS} rows to show its support, but has {table.n_rows}.")
    resolved = check_features(features, table, count_threads(None))
    if len(set(resolved.names)) < len(resolved.names):
        raise ValueError("X repeats a column name. Pass features as a dict of name to positions.")
    shares = shares_off_support(table, resolved, range(table.n_columns), seed, _MOST_ROWS)
    return dict(zip(resolved.names, shares, strict=True))


def shares_off_support(
    table: Table, features: Features, candidates: Sequence[int], seed: int, most_rows: int
) -> list[float]:
    """Look for the support among the `candidates`, which include the features' own columns."""
    rng, position = (
        np.random.default_rng(seed),
        {column: at for at, column in enumerate(candidates)},
    )
    if table.n_rows > most_rows:
        table = table.take(np.sort(rng.choice(table.n_rows, most_rows, replace=False)))
    matcher = Matcher(read_numbers([table], candidates), table.n_rows, rng)
    donors, shares = rng.permutation(table.n_rows), []
    jitter = rng.random((2 * table.n_rows, 2 * _MOST_DIRECTIONS))
    for columns in features.columns:
        own = [position[column] for column in columns]
        others = sorted(set(range(len(candidates))).difference(own))
        match, share = matcher.match(own, others, with_spread=True), 0.0
        if match.partners:
            fitted, directions = (
                each[:, :_MOST_DIRECTIONS] for each in main_directions(match.fitted)
            )
            share = _share_off_support(match.own @ directions, fitted, donors, jitter)
        shares.append(share)
    return shares


def _share_off_support(own: Floats, fitted: Floats, donors: Any, jitter: Floats) -> float:
    from scipy.spatial import KDTree

    n_rows, n_own = own.shape
    # Rounding lets values that are equal but for their last bits tie.
    real = _core.centred_ranks(np.hstack([own, fitted]).round(9), core_context(1)).T
    shuffled = np.hstack([real[donors, :n_own], real[:, n_own:]])
    # Less than half a rank of noise mixes tied points, real or not.
    points = np.vstack([real, shuffled]) + 0.4 * jitter[:, : real.shape[1]]
    count = min(_NEIGHBOURS, n_rows // 2)
    neighbours = KDTree(points).query(points[n_rows:], count + 1)[1]
    return float(((neighbours < n_rows).sum(axis=1) <= count // _NEIGHBOURS).mean())
