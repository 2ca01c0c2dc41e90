"""Drops hopeless clusters after their first passes.

Blocks of two, four and eight rows nest, so each *look* is a whole test on the passes so far. A look
only ever drops a cluster, which can only raise its p-value.
"""

import numpy as np

from .._evaluate.progress import Advance
from .._stats.intervals import Floats
from .._stats.p_values import gamma_tail
from .screening_swaps import BLOCK_SIZE, N_PASSES, Batch

# After this many passes, a cluster goes on only with a p-value below this.
_LOOKS = ((1, 0.5), (3, 0.1))
# A look reads only the blocks of exactly eight rows, so it needs most rows to lie in them.
_LEAST_SHARE_SEEN = 0.75


def race(
    batch: Batch, clusters: list[int], residuals: Floats, advance: Advance | None
) -> list[int]:
    """Return the clusters whose swaps make the predictions match the `residuals` worse."""
    if np.mean(np.bincount(batch.blocks)[batch.blocks] == BLOCK_SIZE) < _LEAST_SHARE_SEEN:
        return clusters
    alive = np.array(clusters, np.intp)
    for n_passes, limit in _LOOKS:
        moments = batch.swaps(alive.tolist(), n_passes, advance).look(residuals)
        goes_on = gamma_tail(moments.reshape(-1, 3)) < limit
        if advance:
            # A later look counts these passes again, and a dropped cluster has none left.
            advance(
                int(np.where(goes_on, -n_passes, N_PASSES - n_passes).sum()) * len(batch.blocks)
            )
        alive = alive[goes_on]
    return alive.tolist()
