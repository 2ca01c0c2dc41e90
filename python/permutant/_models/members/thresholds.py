"""Labels from a score and a threshold, decided for each row of X as the model decides it."""

import numpy as np

from ..._core import Step
from ..._inputs.tables import Batch, Table
from ..model import Model
from ..native import Chain
from ..outputs import Channels, Outputs
from .heads import COMPLEMENT, Input, Threshold

_MOST_ASKED_ROWS = 256


def labels_at(
    threshold: Threshold, asked: Input, table: Table, scores: Channels, float32: bool
) -> Chain:
    """Return the way from a member's `scores` to the codes of the labels.

    A threshold is often the very score of some row, as when it was read from a curve. A native
    score may lie a rounding step to the other side, so the member decides the closest rows.
    """
    dtype = np.result_type(np.float32 if float32 else np.float64, threshold.value)
    value = cut = float(dtype.type(threshold.value))
    distances = np.abs(scores - value)
    close = np.flatnonzero(distances <= (1e-6 if float32 else 1e-12) * max(1.0, abs(value)))
    if len(close):
        rows = close[np.unique(scores[close], return_index=True)[1]]
        rows = rows[np.argsort(distances[rows])[:_MOST_ASKED_ROWS]]
        own = Outputs([asked.response]).predict(Model(asked.member), table, Batch.untouched(rows))
        reaches = own[0] >= value
        cut = min(cut, scores[rows[reaches]].min(initial=np.inf))
        cut = max(cut, np.nextafter(scores[rows[~reaches]].max(initial=-np.inf), np.inf))
    return (Step.above(np.nextafter(cut, -np.inf)), *(() if threshold.positive else COMPLEMENT))
