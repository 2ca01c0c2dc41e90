"""`off_support`: how often a shuffle makes rows that do not occur."""

from typing import Any

import numpy as np

from .. import _core
from .._dependence.matched_fit import Matcher
from .._dependence.partners import main_directions
from .._dependence.terms import Floats
from .._inputs.arguments import Seed, core_context, count_threads, draw_seed
from .._inputs.features import FeatureSpec
from .._inputs.numbers import read_numbers
from .._inputs.tables import as_table
from .study import check_features

_MOST_ROWS = 10_000
_FEWEST_ROWS = 20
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
    table, rng = as_table(X), np.random.default_rng(draw_seed(random_state))
    if table.n_rows < _FEWEST_ROWS:
        raise ValueError(
            f"X needs {_FEWEST_ROWS} rows to show its support, but has {table.n_rows}."
        )
    resolved = check_features(features, table, count_threads(None))
    if len(set(resolved.names)) < len(resolved.names):
        raise ValueError("X repeats a column name. Pass features as a dict of name to positions.")
    if table.n_rows > _MOST_ROWS:
        table = table.take(np.sort(rng.choice(table.n_rows, _MOST_ROWS, replace=False)))
    matcher = Matcher(read_numbers([table], range(table.n_columns)), table.n_rows, rng)
    donors, shares = rng.permutation(table.n_rows), {}
    jitter = rng.random((2 * table.n_rows, 2 * _MOST_DIRECTIONS))
    for name, columns in zip(resolved.names, resolved.columns, strict=True):
        others = sorted(set(range(table.n_columns)).difference(columns))
        match = matcher.match(columns, others, with_spread=True)
        shares[name] = 0.0
        if match.partners:
            fitted, directions = (
                each[:, :_MOST_DIRECTIONS] for each in main_directions(match.fitted)
            )
            shares[name] = _share_off_support(match.own @ directions, fitted, donors, jitter)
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
