"""The arguments `given` and `n_bins`: the partner columns that a swap has to respect."""

from collections.abc import Mapping
from typing import Any

from .arguments import check_count
from .features import Features, resolve_features
from .tables import Table


def check_bins(n_bins: int | None, n_rows: int) -> int | None:
    return None if n_bins is None else check_count("n_bins", n_bins, 2, max(2, n_rows // 2))


def resolve_given(given: Any, features: Features, table: Table) -> list[list[int] | None]:
    """Return each feature's partners, or None where they are to be found."""
    if isinstance(given, str):
        if given != "auto":
            raise ValueError(f"given must be 'auto', a list of columns or a dict, got {given!r}.")
        return [None] * len(features.names)

    def positions(columns: Any) -> list[int]:
        if isinstance(columns, list | tuple) and not columns:
            return []
        return resolve_features({"partners": columns}, table, "given").columns[0]

    if not isinstance(given, Mapping):
        if not hasattr(given, "__iter__"):
            raise TypeError(f"given must be 'auto', a list of columns or a dict, got {given!r}.")
        shared = positions(list(given))
        return [[at for at in shared if at not in columns] for columns in features.columns]
    named: list[list[int] | None] = [[] for _ in features.names]
    for key, columns in given.items():
        at = _feature_of(key, features, table)
        named[at] = partners = positions(columns)
        if itself := set(partners).intersection(features.columns[at]):
            raise ValueError(
                f"given makes {table.names[min(itself)]!r} a partner of the feature "
                f"{features.names[at]!r}, which it belongs to. A feature cannot be given itself."
            )
    return named


def _feature_of(key: Any, features: Features, table: Table) -> int:
    if features.names.count(str(key)) == 1:
        return features.names.index(str(key))
    (columns,) = resolve_features([key], table, "given").columns
    if columns not in features.columns:
        raise ValueError(f"given has the key {key!r}, which is not one of the measured features.")
    return features.columns.index(columns)
