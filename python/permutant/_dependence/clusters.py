"""Clusters of columns that move together."""

from collections.abc import Iterator
from numbers import Real

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._inputs.features import Features
from .._inputs.tables import Table
from .._threads import Threads
from .association import Associations, associate

DEFAULT_THRESHOLD = 0.5
ROUNDING = 1e-5
"""Single precision may leave a copy of a column this far from it."""
LAZY_ROWS = 20_000
"""How many rows of a lazy frame are drawn to find clusters."""
MOST_COLUMNS = 55_000
_MOST_NAMED = 3
_LINKED_AT_ONCE = 256


def check_threshold(threshold: object) -> float:
    if not isinstance(threshold, Real) or isinstance(threshold, bool):
        raise TypeError(f"threshold must be a number from 0 to 1, got {threshold!r}.")
    if not 0 <= float(threshold) <= 1:
        raise ValueError(f"threshold must be from 0 to 1, got {threshold}.")
    return float(threshold)


def find_clusters(table: Table, threshold: float, threads: Threads) -> Features:
    if table.n_columns > MOST_COLUMNS:
        raise ValueError(
            f"X has {table.n_columns:,} columns, and clustering holds at most {MOST_COLUMNS:,}. "
            "Pass features=None for single columns, or a dict of your own groups."
        )
    context = threads.for_rust()
    firsts = _link(associate(table.at_one_step(), context), threshold + ROUNDING, context)
    members: dict[int, list[int]] = {}
    for column, first in enumerate(firsts):
        members.setdefault(first, []).append(column)
    return name_clusters(list(members.values()), table)


def name_clusters(clusters: list[list[int]], table: Table) -> Features:
    names: dict[str, list[int]] = {}
    for columns in clusters:
        name = _name([table.names[column] for column in columns])
        while name in names:
            name += f" (column {columns[0]})"
        names[name] = columns
    return Features(list(names), list(names.values()))


def _link(associations: Associations, height: float, context: _core.Context) -> list[int]:
    """For each column, return the index of the first column in its cluster.

    Linkage holds all pairs, so it runs apart on sets of columns that are close to no other.
    """
    count, sets = len(associations), None
    if count > 4 * _LINKED_AT_ONCE:
        sets = _core.components(associations.strips(), count, height + ROUNDING, count // 2)
    if sets is None:
        return _core.average_linkage(associations.strips(), count, height, context)
    firsts = np.arange(count)
    for columns in _batches(np.array(sets)):
        strips = associations.take(columns).strips()
        firsts[columns] = columns[_core.average_linkage(strips, len(columns), height, context)]
    return firsts.tolist()


def _batches(sets: NDArray[np.intp]) -> Iterator[NDArray[np.intp]]:
    """Yield the columns that are not alone, in batches of whole sets."""
    sizes = np.bincount(sets)
    sizes[sizes == 1] = 0
    batches = (np.cumsum(sizes) // _LINKED_AT_ONCE)[sets]
    is_joined = sizes[sets] > 0
    for batch in np.unique(batches[is_joined]):
        yield np.flatnonzero(is_joined & (batches == batch))


def _name(members: list[str]) -> str:
    if len(members) > _MOST_NAMED:
        members = [*members[: _MOST_NAMED - 1], f"{len(members) - _MOST_NAMED + 1} more"]
    return " + ".join(members)
