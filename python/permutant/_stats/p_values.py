"""The permutation test within blocks, and adjustments for testing many features.

References
----------
Benjamini and Hochberg (1995). Controlling the false discovery rate. JRSS B 57(1).
Benjamini and Yekutieli (2001). The control of the false discovery rate in multiple testing under
dependency. Annals of Statistics 29(4).
Holm (1979). A simple sequentially rejective multiple test procedure. Scand. J. Statist. 6(2).
"""

import numpy as np
from scipy.special import gammaincc

from .intervals import Floats, ratio_or_zero

ADJUSTMENTS = (None, "bh", "by", "holm")

# Without a floor, the p-values of nearly symmetric tables are too small far out in the tail.
_LEAST_SKEWNESS = 0.001


def gamma_tail(moments: Floats) -> Floats:
    """Return the p-value of each row: a statistic, then its variance and third cumulant by chance.

    A gamma curve of shape 4 / s² has the skewness s, so it matches all three moments. Its upper
    tail at z standard deviations starts at the shape plus 2 z / s.
    """
    statistic, variance, cumulant = moments.T
    skew = np.maximum(ratio_or_zero(cumulant, variance**1.5), _LEAST_SKEWNESS)
    shape, z = 4 / skew**2, ratio_or_zero(statistic, np.sqrt(variance))
    return np.where(variance == 0, 1.0, gammaincc(shape, np.maximum(0, shape + 2 * z / skew)))


def adjusted(p_values: Floats, method: str | None) -> Floats:
    """Adjust p-values by one of `ADJUSTMENTS`. NaN stays NaN, which SciPy's version refuses."""
    if method is None:
        return p_values
    order = np.argsort(p_values)
    ordered, count, ranks = p_values[order], len(order), np.arange(1, len(order) + 1)
    if method == "holm":
        ordered = np.maximum.accumulate(ordered * ranks[::-1])
    else:
        penalty = (1 / ranks).sum() if method == "by" else 1.0
        ordered = np.fmin.accumulate((ordered * penalty * count / ranks)[::-1])[::-1]
    return np.minimum(ordered, 1.0)[np.argsort(order)]
