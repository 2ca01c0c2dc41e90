"""`off_support`: how often a shuffle makes rows that do not occur."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _core
from .._dependence.matched_fit import Floats, Match, Matcher
from .._inputs.arguments import Seed, core_context, count_threads, draw_seed
from .._inputs.features import Features, FeatureSpec
from .._inputs.numbers import read_numbers
from .._inputs.tables import Table, as_table
from .._runs.study import check_features

_MOST_ROWS = 10_000
FEWEST_ROWS = 20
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
    threads = count_threads(None)
    resolved = check_features(features, table, threads)
    if len(set(resolved.names)) < len(resolved.names):
        raise ValueError("X repeats a column name. Pass features as a dict of name to positions.")
    shares = shares_off_support(table, resolved, range(table.n_columns), _MOST_ROWS, seed, threads)
    return dict(zip(resolved.names, shares, strict=True))


def shares_off_support(
    table: Table,
    features: Features,
    candidates: Sequence[int],
    most_rows: int,
    seed: int,
    threads: int,
) -> list[float]:
    """Look for the support among the `candidates`, which ascend and include the features' own."""
    rng, context = np.random.default_rng(seed), core_context(threads)
    if table.n_rows > most_rows:
        table = table.take(np.sort(rng.choice(table.n_rows, most_rows, replace=False)))
    matcher = Matcher(read_numbers([table], candidates), table.n_rows, rng, context)
    donors = rng.permutation(table.n_rows)
    # Less than half a rank of noise mixes tied points, real or not.
    jitter = 0.4 * rng.random((2, 2 * _MOST_DIRECTIONS, table.n_rows))
    wanted = [([bisect_left(candidates, at) for at in each], None) for each in features.columns]
    return [
        _share_off_support(match, donors, jitter, context) if match.partners else 0.0
        for match in matcher.match(wanted, with_spread=True)
    ]


def _share_off_support(match: Match, donors: Any, jitter: Floats, context: _core.Context) -> float:
    fitted, directions = (each[:, :_MOST_DIRECTIONS] for each in match.main_directions())
    # Rounding lets values that are equal but for their last bits tie.
    real = _core.centred_ranks(np.hstack([fitted, match.own @ directions]).round(9), context)
    shuffled = np.vstack([real[: fitted.shape[1]], real[fitted.shape[1] :, donors]])
    points = (real + jitter[0, : len(real)]).T, (shuffled + jitter[1, : len(real)]).T
    return _core.share_off_support(*points, context)
