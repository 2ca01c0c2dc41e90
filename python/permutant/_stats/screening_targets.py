"""What stands in for y where a model predicts no mean.

Each is minus the gradient of the model's own loss at the best constant prediction. So it rises with
whatever should raise the prediction, and it is made from y alone.
"""

import numpy as np
from numpy.typing import NDArray

from .intervals import Floats

# Unrelated predictions fall this many standard errors below zero about once in 30,000 times.
_CLEARLY_REVERSED = -4.0


def quantile_hits(y: Floats, levels: tuple[float, ...]) -> Floats:
    """Mark, for each level, the rows above that quantile of y (Koenker and Bassett 1978)."""
    cuts = np.quantile(y, levels)[:, np.newaxis]
    # Many rows may tie at the top, which would leave none above it.
    return np.where(cuts < y.max(), y > cuts, y >= cuts).astype(np.float64)


def martingale_residuals(times: Floats, had_event: NDArray[np.bool_]) -> Floats:
    """Return each event less the Nelson-Aalen hazard up to its time (Therneau et al. 1990)."""
    _, ranks, counts = np.unique(times, return_inverse=True, return_counts=True)
    at_risk = counts[::-1].cumsum()[::-1]
    return had_event - (np.bincount(ranks, had_event) / at_risk).cumsum()[ranks]


def centred_by_query(relevance: Floats, queries: NDArray[np.integer]) -> Floats:
    """Take each query's mean away, as a ranking compares rows only within it."""
    return relevance - (np.bincount(queries, relevance) / np.bincount(queries).clip(1))[queries]


def on_scale_of(target: Floats, scores: Floats, n_independent: int) -> Floats:
    """Give the target the spread of the scores, and their direction if that is clearly reversed.

    The guards of the joint effect compare the two in size, and are strictest if the scores are
    taken for perfect. Nothing tells whether a high score is a long life or a high risk, so the
    rows decide, but only by a margin that unrelated scores all but never reach.
    """
    spread, wanted = (np.sqrt(each.var(axis=1).sum()) for each in (target, scores))
    if spread == 0 or wanted == 0:
        return target
    centred = target - target.mean(axis=1, keepdims=True)
    correlation = (centred * scores).mean(axis=1).sum() / (spread * wanted)
    is_reversed = correlation * np.sqrt(n_independent) < _CLEARLY_REVERSED
    return centred * (-wanted if is_reversed else wanted) / spread
