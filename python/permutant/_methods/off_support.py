"""`off_support`: how often a shuffle makes rows that do not occur."""

from typing import Any

from .._arguments.call import check_features
from .._dependence.support import FEWEST_ROWS, shares_off_support
from .._evaluate.order_check import dependence_of_rows
from .._inputs.arguments import Seed, draw_seed
from .._inputs.features import FeatureSpec
from .._inputs.lazy.sampling import collected
from .._inputs.row_dependence import check_dependence
from .._inputs.tables import as_table
from .._threads import Threads

_MOST_ROWS = 10_000


def off_support(
    X: Any,
    *,
    features: FeatureSpec = None,
    groups: Any = None,
    time: Any = None,
    random_state: Seed = None,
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
    groups, time : array of shape (n_rows,), optional
        As in `importance`. Columns that follow groups or time then need more evidence before they
        count as related. Without either, the order of the rows is checked.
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
    seed = draw_seed(random_state)
    X, groups, time = collected(X, _MOST_ROWS, seed, groups, time)
    table = as_table(X)
    if table.n_rows < FEWEST_ROWS:
        raise ValueError(f"X needs {FEWEST_ROWS} rows to show its support, but has {table.n_rows}.")
    threads = Threads.of(None)
    resolved = check_features(features, table, threads)
    if len(set(resolved.names)) < len(resolved.names):
        raise ValueError("X repeats a column name. Pass features as a dict of name to positions.")
    dependence = dependence_of_rows(table, check_dependence(groups, time, table.n_rows))
    shares = shares_off_support(
        table, dependence, resolved, range(table.n_columns), _MOST_ROWS, seed, threads
    )
    return dict(zip(resolved.names, shares, strict=True))
