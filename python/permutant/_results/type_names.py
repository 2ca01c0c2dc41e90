"""Tells whether two containers' names stand for one type of column."""

import re

_SYNONYMS = {
    "text": ("str", "string", "large_string", "string_view", "utf8", "large_utf8", "stringdtype"),
    "bytes": ("binary", "large_binary", "binary_view"),
    "category": ("categorical", "enum", "dictionary"),
    "bool": ("boolean",),
    "float16": ("halffloat",),
    "float32": ("float",),
    "float64": ("double",),
    "date": ("date32", "date64", "datetime", "datetime64", "timestamp"),
    "duration": ("timedelta64",),
    "time": ("time32", "time64"),
    "decimal": ("decimal32", "decimal64", "decimal128", "decimal256"),
    "list": ("large_list", "fixed_size_list", "array"),
}
_COMMON_NAMES = {name: common for common, names in _SYNONYMS.items() for name in names}
# pandas and NumPy keep these as Python objects, at least when a value is missing.
_HELD_AS_OBJECTS = ("text", "bytes", "bool", "date", "time", "decimal", "list", "struct")
# Arrow and polars have no type for a column in which every value is missing.
_NO_TYPE = ("null", "unknown")


def are_one_type(first: str, second: str, *, has_missing_values: bool) -> bool:
    names = {_common_name(first), _common_name(second)}
    if len(names) == 1 or names.intersection(_NO_TYPE):
        return True
    if "object" in names:
        return bool(names.intersection(_HELD_AS_OBJECTS))
    # One missing value is enough for pandas to turn integers into floats.
    has_integers = any(name.startswith(("int", "uint")) for name in names)
    return has_missing_values and has_integers and "float64" in names


def _common_name(name: str) -> str:
    """Drop units, time zones and storage, as from "timestamp[us, tz=UTC][pyarrow]"."""
    name = name.lower().removeprefix("sparse[")
    if name.startswith(("<u", ">u", "|s")):
        return "text"
    name = re.split(r"[\[(<,]", name)[0]
    return _COMMON_NAMES.get(name, name)
