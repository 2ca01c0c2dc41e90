"""The independent sets of rows over which the screening test measures its own noise."""

import math

import numpy as np

from .._inputs.row_dependence import RowDependence
from .._stats.screening_moments import Labels

# More groups than this, over all folds, are joined into bundles. Wide data gets fewer, for memory.
_MOST_GROUPS, _FEWEST_GROUPS, _MOST_SUMS = 256, 32, 2_000_000
# More stretches would find more, but short ones are not independent where the series is slow.
_STRETCHES, _FEWEST_STRETCHES_OF_FOLD = 12, 4


def label_groups(
    dependence: RowDependence,
    n_rows: int,
    n_folds: int,
    n_clusters: int,
    *,
    is_weighted: bool,
) -> Labels | None:
    """Return each row's set, counted from zero, or None if the permutation test is enough.

    Weighted rows are independent, but not exchangeable, so each is a group of its own.
    """
    most = max(_FEWEST_GROUPS, min(_MOST_GROUPS, _MOST_SUMS // n_clusters))
    most = max(_FEWEST_STRETCHES_OF_FOLD, most // n_folds)
    if dependence.codes is None:
        return np.arange(n_rows, dtype=np.uint32) % np.uint32(most) if is_weighted else None
    if dependence.rule == "groups":
        return dependence.labels(most)
    n_times = int(dependence.codes.max()) + 1
    count = min(n_times, max(_FEWEST_STRETCHES_OF_FOLD, math.ceil(_STRETCHES / n_folds)))
    return (dependence.codes.astype(np.int64) * count // n_times).astype(np.uint32)
