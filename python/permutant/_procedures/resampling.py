"""Draws a new training set from the old one. Rows that belong together are drawn together."""

import numpy as np

from .._inputs.data import Data
from .._inputs.row_dependence import cut_into_stretches
from .._inputs.tables.base import Rows

_STRETCHES = 16


def resample_rows(train: Data, is_classifier: bool, seed: int) -> Rows:
    """Draw rows, groups or stretches of time again, with replacement, and leave out no class."""
    rng, y, units = np.random.default_rng(seed), train.targets, _units(train)
    n_units = int(units.max()) + 1
    draws = np.bincount(rng.integers(n_units, size=n_units, dtype=np.uint32), minlength=n_units)
    if is_classifier and y.values.shape[1] == 1:
        _, firsts, classes = np.unique(y.values[:, 0], return_index=True, return_inverse=True)
        draws[units[np.delete(firsts, classes[draws[units] > 0])]] = 1
    return np.repeat(train.table.all_rows, draws[units])


def resampled_in_words(train: Data) -> str:
    if train.groups is not None:
        return "groups of training rows"
    return "training rows" if _times(train) is None else "stretches of training rows"


def _units(train: Data) -> Rows:
    """Return, for each row, the set of rows with which it is drawn."""
    if train.groups is not None:
        return train.groups
    times = _times(train)
    return train.table.all_rows if times is None else cut_into_stretches(times, _STRETCHES)


def _times(train: Data) -> Rows | None:
    # Stretches of sorted rows differ by design, and no other sample would lack one.
    dependence = train.dependence
    return dependence.codes if dependence and dependence.rule in ("time", "order") else None
