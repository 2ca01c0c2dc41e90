"""The p-values on which screening decides."""

import numpy as np

from .estimate import Estimate
from .intervals import Floats
from .p_values import gamma_tail


def screening_p_values(estimate: Estimate) -> Floats:
    """Take the permutation test alone where there is one, and one for features that raced out."""
    if estimate.tables is not None:
        found = gamma_tail(estimate.tables)
    elif not estimate.has_errors:
        found = np.ones(estimate.n_features)
    else:
        found = estimate.p_values()
    raced_out = np.isnan(estimate.importances[:, -1])
    return np.where(raced_out | estimate.is_rounding, 1.0, found)
