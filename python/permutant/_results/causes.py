"""What differs between the columns of two runs."""

from collections.abc import Iterator

from .._stats.changes import error_of_share_difference
from .scope import Scope

# Containers name one type in several ways.
_TYPE_NAMES = {
    **dict.fromkeys(("str", "string", "large_string", "object", "stringdtype()"), "text"),
    **dict.fromkeys(("categorical", "enum"), "category"),
    "boolean": "bool",
    "double": "float64",
}
# In standard errors. It is high, since every column is looked at.
_SURE = 4.0
# With fewer rows a level, a sample misses many levels by chance.
_ROWS_PER_LEVEL = 50


def column_causes(before: Scope, after: Scope) -> dict[str, list[str]]:
    old, new = (
        {name: at for at, name in enumerate(each.columns.names)} for each in (before, after)
    )
    causes = {name: ["the column is gone"] for name in old if name not in new}
    for name, at in new.items():
        found = (
            [*_differences(before, old[name], after, at)] if name in old else ["the column is new"]
        )
        if found:
            causes[name] = found
    return causes


def _differences(before: Scope, old: int, after: Scope, new: int) -> Iterator[str]:
    was, now = before.columns.types[old], after.columns.types[new]
    if _type_name(was) != _type_name(now):
        yield f"its type went from {was} to {now}"
    counts = before.n_rows, after.n_rows
    shares = before.columns.missing_shares[old], after.columns.missing_shares[new]
    if abs(shares[1] - shares[0]) > _SURE * error_of_share_difference(shares, counts):
        yield "its missing share went from {:.1%} to {:.1%}".format(*shares)
    had, has = before.columns.n_levels[old], after.columns.n_levels[new]
    if had is not None and has is not None and had != has:
        are_few = max(had, has) * _ROWS_PER_LEVEL <= min(counts)
        is_far = max(had, has) > 2 * min(had, has) * max(counts) / min(counts)
        if is_far or (are_few and abs(has - had) >= 0.2 * max(had, has)):
            yield f"its number of levels went from {had:,} to {has:,}"


def _type_name(name: str) -> str:
    name = name.lower().partition("[")[0]
    return "text" if name.startswith(("<u", "|s")) else _TYPE_NAMES.get(name, name)
