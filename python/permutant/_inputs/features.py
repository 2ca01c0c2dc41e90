"""The `features` argument: which columns move together, and under what name."""

import difflib
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from numbers import Integral
from typing import Any

import numpy as np

from .tables import Table

FeatureSpec = Iterable[Any] | Mapping[Any, Any] | None
Pair = tuple[int, int]

_MOST_PAIRS = 50_000

REST = "other columns"
"""The name of the feature that holds the columns which no other has."""


@dataclass(frozen=True)
class Features:
    names: list[str]
    columns: list[list[int]]
    """The positions of each feature's columns, ascending."""

    def take(self, chosen: Sequence[int]) -> "Features":
        return Features([self.names[at] for at in chosen], [self.columns[at] for at in chosen])

    def with_rest(self, n_columns: int) -> "Features":
        """Add the columns that no feature has, if there are any, as one more."""
        rest = sorted(set(range(n_columns)).difference(*self.columns))
        name = f"all {REST}" if REST in self.names else REST
        return Features([*self.names, name], [*self.columns, rest]) if rest else self

    def without(self, column: int, *, keep_empty: bool) -> "Features":
        """Take out a column that must stay in place, and the features that then have none."""
        rest = Features(self.names, [[at for at in each if at != column] for each in self.columns])
        kept = [at for at, columns in enumerate(rest.columns) if columns or keep_empty]
        if not kept:
            raise ValueError("features names only the query ids, which are not a feature.")
        return rest.take(kept)


def resolve_features(features: FeatureSpec, table: Table, argument: str = "features") -> Features:
    if features is None:
        return Features(table.names, [[column] for column in range(table.n_columns)])
    if not _is_collection(features):
        raise TypeError(
            f"{argument} must be a list of columns, a dict of name to columns or 'clusters', "
            f"got {features!r}."
        )
    if isinstance(features, Mapping):
        groups = [
            list(group) if _is_group(group, table) else [group] for group in features.values()
        ]
        names = [str(name) for name in features]
    else:
        groups = [[column] for column in features]
        names = []
    if not groups:
        raise ValueError(f"{argument} is empty.")
    position = _positions([column for group in groups for column in group], table, argument)
    columns = [sorted({position[column] for column in group}) for group in groups]
    if not names:
        names = [table.names[column] for (column,) in columns]
        # A set has no order of its own.
        if isinstance(features, set | frozenset):
            columns, names = map(list, zip(*sorted(zip(columns, names, strict=True)), strict=True))
        if len({column for (column,) in columns}) < len(columns):
            raise ValueError(f"{argument} lists a column more than once.")
    for name, group in zip(names, columns, strict=True):
        if not group:
            raise ValueError(f"{argument} has a group with no columns: {name!r}.")
    return Features(names, columns)


def _is_collection(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)


def _is_group(value: object, table: Table) -> bool:
    # A tuple is the name of one column under a MultiIndex.
    return _is_collection(value) and not (
        isinstance(value, tuple) and value in (table.labels or ())
    )


def _positions(columns: list[Any], table: Table, argument: str) -> dict[Hashable, int]:
    """Map each name or position to its position."""
    for column in columns:
        if isinstance(column, bool | np.bool_) or not isinstance(column, Hashable):
            raise TypeError(
                f"{argument} takes names or positions of columns, got {column!r}. "
                "For groups, pass a dict of name to columns."
            )
    by_name = _find_names(set(columns), table)
    named = {column in by_name for column in columns if isinstance(column, Integral)}
    if len(named) > 1:
        raise ValueError(
            f"{argument} is ambiguous: only some of its integers are column names of X."
        )
    return {column: _position(column, by_name, table, argument) for column in columns}


def _find_names(wanted: set[Hashable], table: Table) -> dict[Hashable, list[int]]:
    """Return the positions of those of the `wanted` that are names of columns."""
    by_label: dict[Hashable, list[int]] = {}
    by_text: dict[Hashable, list[int]] = {}
    # Results give every name as text.
    texts = table.names if any(isinstance(each, str) for each in wanted) else ()
    for found, names in ((by_label, table.labels or ()), (by_text, texts)):
        for position, name in enumerate(names):
            if name in wanted:
                found.setdefault(name, []).append(position)
    return by_text | by_label


def _position(column: Any, by_name: dict[Hashable, list[int]], table: Table, argument: str) -> int:
    if column in by_name:
        if len(by_name[column]) > 1:
            raise ValueError(
                f"{argument} names {column!r}, which X has at positions {by_name[column]}. "
                "Pass a position instead."
            )
        return by_name[column][0]
    if isinstance(column, Integral):
        if not -table.n_columns <= int(column) < table.n_columns:
            raise ValueError(
                f"{argument} has position {column}, but X has {table.n_columns} columns."
            )
        return int(column) % table.n_columns
    close = difflib.get_close_matches(str(column), table.names, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    raise ValueError(f"{argument} names {column!r}, which is not a column of X.{hint}")


def check_apart(features: Features, table: Table) -> None:
    """Refuse features that share a column, where several are swapped together."""
    owners: dict[int, str] = {}
    for name, columns in zip(features.names, features.columns, strict=True):
        for column in columns:
            if column in owners:
                raise ValueError(
                    f"features has the column {table.names[column]!r} in both {owners[column]!r} "
                    f"and {name!r}. Here each column can belong to only one."
                )
            owners[column] = name


def resolve_pairs(pairs: Any, features: Features) -> list[Pair] | None:
    """Return the places of each pair's features, or None if the user has named none."""
    count = len(features.names)
    if count < 2:
        raise ValueError("A pair needs two features, but there is only one.")
    if pairs is None:
        return None
    if isinstance(pairs, str) and pairs == "all":
        _check_n_pairs(count * (count - 1) // 2)
        return list(combinations(range(count), 2))
    listed = list(pairs) if _is_collection(pairs) else []
    if not all(_is_collection(each) and len(each) == 2 for each in listed) or not listed:
        raise TypeError("pairs must be 'all', or a list of pairs such as [('age', 'income')].")
    _check_n_pairs(len(listed))
    places = {name: at for at, name in enumerate(features.names)}

    def place(feature: Any) -> int:
        if str(feature) in places:
            return places[str(feature)]
        if isinstance(feature, Integral) and 0 <= int(feature) < count:
            return int(feature)
        raise ValueError(f"pairs names {feature!r}, which is not one of the features.")

    found = [(min(each), max(each)) for each in ([*map(place, pair)] for pair in listed)]
    if alone := [first for first, second in found if first == second]:
        raise ValueError(f"pairs has {features.names[alone[0]]!r} paired with itself.")
    return list(dict.fromkeys(found))


def _check_n_pairs(count: int) -> None:
    if count > _MOST_PAIRS:
        raise ValueError(
            f"pairs asks for {count:,} pairs, but at most {_MOST_PAIRS:,} are taken. Leave it out "
            "to pair the most sensitive features."
        )
