"""The independent sets of rows over which the screening test measures its own noise."""

import math

import numpy as np

from .._inputs.folds import Fold
from .._inputs.row_dependence import RowDependence, cut_into_stretches
from .._stats.screening_moments import Labels

# More groups than this, over all folds, are joined into bundles. Wide data gets fewer, for memory.
_MOST_GROUPS, _FEWEST_GROUPS, _MOST_SUMS = 256, 32, 2_000_000
# More stretches would find more, but short ones are not independent where the series is slow.
_STRETCHES, _FEWEST_STRETCHES_OF_FOLD = 12, 4
# A fold of whole stretches has training rows as neighbours only at their ends.
_MOST_BESIDE_TRAINING = 0.5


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
    count = max(_FEWEST_STRETCHES_OF_FOLD, math.ceil(_STRETCHES / n_folds))
    return cut_into_stretches(dependence.codes, count)


def leaks_into_training(dependence: RowDependence, folds: list[Fold]) -> bool:
    """Tell if a fold tests rows whose group, or whose neighbours in time, it also trains on."""
    if (codes := dependence.codes) is None:
        return False
    for fold in folds:
        trained, tested = codes[fold.train].astype(np.int64), codes[fold.test]
        if dependence.rule == "groups":
            if np.isin(tested, trained).any():
                return True
            continue
        # With few distinct times, each may fill a fold, and all of its rows then have a neighbour.
        reach = [-1, 0, 1] if len(np.unique(tested)) >= _STRETCHES else [0]
        if np.isin(tested, np.add.outer(trained, reach)).mean() > _MOST_BESIDE_TRAINING:
            return True
    return False
