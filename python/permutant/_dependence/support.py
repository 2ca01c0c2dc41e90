"""How often a shuffle makes rows that lie where real rows do not."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _core
from .._inputs.features import Features
from .._inputs.numbers import read_numbers
from .._inputs.row_dependence import RowDependence
from .._inputs.tables import Table
from .._threads import Threads
from .matched_fit import Floats, Match, Matcher

FEWEST_ROWS = 20
_MOST_DIRECTIONS = 2


def shares_off_support(
    table: Table,
    dependence: RowDependence,
    features: Features,
    candidates: Sequence[int],
    most_rows: int,
    seed: int,
    threads: Threads,
) -> list[float]:
    """Look for the support among the `candidates`, which ascend and include the features' own."""
    rng, context = np.random.default_rng(seed), threads.for_rust()
    if table.n_rows > most_rows:
        rows = np.sort(rng.choice(table.n_rows, most_rows, replace=False))
        table, dependence = table.take(rows), dependence.take(rows)
    matcher = Matcher(read_numbers([table], candidates), table.n_rows, dependence, rng, context)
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
