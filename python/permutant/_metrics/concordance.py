"""The concordance index of survival models, which scikit-learn lacks.

References
----------
scikit-survival's documentation of `concordance_index_censored`, which defines the comparable pairs
and the ties.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._inputs.survival import read_survival
from .._inputs.targets import Targets
from .._models.outputs import Channels
from .._stats.intervals import Floats
from .._threads import ONE_THREAD


def concordance_index(y: Any, risks: Any, sample_weight: Any = None) -> float:
    """Return the share of comparable pairs in which the earlier event has the higher risk."""
    channels = np.array(risks, np.float64).reshape(1, -1)
    weights = np.ones(channels.size) if sample_weight is None else np.asarray(sample_weight, float)
    return bind_concordance(Targets(y, None).values, weights, channels, slice(0, 1)).baseline_score


def bind_concordance(
    y: NDArray[Any], weights: Floats, baseline: Channels, own: slice, predicts_times: bool = False
) -> _core.Metric:
    """Return the index of the channels `own` in Rust."""
    survival = read_survival(y, is_signed=True)
    if survival is None:
        raise ValueError(
            "The concordance index needs a y with a time and an event of 0 or 1, as two fields or "
            "two columns, or one column of times that are negative for censored rows."
        )
    if not np.isfinite(survival.times).all():
        raise ValueError("y holds a survival time that is missing (NaN) or infinite.")
    if (width := own.stop - own.start) != 1:
        raise ValueError(f"The concordance index needs one risk a row, not {width}.")
    metric = _core.Metric.of_survival(
        *survival,
        predicts_times=predicts_times,
        channel=own.start,
        baseline=baseline,
        weights=weights,
        context=ONE_THREAD.for_rust(),
    )
    if math.isnan(metric.baseline_score):
        raise ValueError(
            "No scored row outlived the event of another, so the concordance index is not defined."
        )
    return metric
