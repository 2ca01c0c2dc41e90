"""Clusters of columns that move together."""

from numbers import Real

from .. import _core
from .._inputs.arguments import core_context
from .._inputs.features import Features
from .._inputs.tables import Table
from .association import association_strips

DEFAULT_THRESHOLD = 0.5
ROUNDING = 1e-5
"""Single precision may leave a copy of a column this far from it."""
MOST_COLUMNS = 55_000
_MOST_NAMED = 3


def check_threshold(threshold: object) -> float:
    if not isinstance(threshold, Real) or isinstance(threshold, bool):
        raise TypeError(f"threshold must be a number from 0 to 1, got {threshold!r}.")
    if not 0 <= float(threshold) <= 1:
        raise ValueError(f"threshold must be from 0 to 1, got {threshold}.")
    return float(threshold)


def find_clusters(table: Table, threshold: float, threads: int) -> Features:
    if table.n_columns > MOST_COLUMNS:
        raise ValueError(
            f"X has {table.n_columns:,} columns, and clustering holds at most {MOST_COLUMNS:,}. "
            "Pass features=None for single columns, or a dict of your own groups."
        )
    context = core_context(threads)
    strips = association_strips(table, context)
    firsts = _core.average_linkage(strips, table.n_columns, threshold + ROUNDING, context)
    members: dict[int, list[int]] = {}
    for column, first in enumerate(firsts):
        members.setdefault(first, []).append(column)
    names: dict[str, list[int]] = {}
    for columns in members.values():
        name = _name([table.names[column] for column in columns])
        while name in names:
            name += f" (column {columns[0]})"
        names[name] = columns
    return Features(list(names), list(names.values()))


def _name(members: list[str]) -> str:
    if len(members) > _MOST_NAMED:
        members = [*members[: _MOST_NAMED - 1], f"{len(members) - _MOST_NAMED + 1} more"]
    return " + ".join(members)
