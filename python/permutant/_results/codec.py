"""Results as JSON values and back, guided by the annotations of their fields.

A field annotated with the names of its axes, such as "features passes", must agree in length with
the others of its result. A number is a fixed length, and "1|features" may be either.
"""

import dataclasses
import math
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin, get_type_hints

import numpy as np

_LARGEST_INTEGER = 2**53


class Damaged(Exception):
    """What is wrong with a value. The message starts with the value's path."""


def encode(value: Any) -> Any:
    if hasattr(value, "__dataclass_fields__"):
        kind: Any = type(value)
        return {key: encode(getattr(value, name)) for key, (name, _) in _fields(kind).items()}
    if isinstance(value, np.ndarray):
        return np.ma.masked_invalid(value).tolist()
    if isinstance(value, dict):
        return {key: encode(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [encode(each) for each in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value


def decode(value: Any, hint: Any, path: str, lengths: dict[str, int]) -> Any:
    """Check `value` against `hint`, and note the `lengths` of its axes."""
    origin, arguments = get_origin(hint), get_args(hint)
    if hint is Any:
        return value
    if origin in (Union, UnionType):
        (other,) = set(arguments) - {NoneType}
        return None if value is None else decode(value, other, path, lengths)
    if origin is Annotated:
        return _decode_shaped(value, arguments[0], arguments[1], path, lengths)
    if dataclasses.is_dataclass(hint):
        return _decode_fields(_expect(value, dict, path), hint, path, lengths)
    if origin is dict:
        items = _expect(value, dict, path).items()
        return {key: decode(each, arguments[1], path, lengths) for key, each in items}
    if origin in (tuple, list):
        return origin(
            decode(each, arguments[0], path, lengths) for each in _expect(value, list, path)
        )
    # Other programs write 1.0 as 1, or 1 as 1.0.
    if hint is int and type(value) is float and value.is_integer():
        value = int(value)
    if hint is float and (value is None or type(value) is int):
        return math.nan if value is None else float(_expect(value, int, path))
    return _expect(value, hint, path)


@cache
def _fields(kind: Any) -> dict[str, tuple[str, Any]]:
    hints = get_type_hints(kind, include_extras=True)
    return {
        each.name.lstrip("_"): (each.name, hints[each.name]) for each in dataclasses.fields(kind)
    }


def _expect(value: Any, kind: type, path: str) -> Any:
    if (found := type(value)) is not kind:
        raise Damaged(f"{path} should be of type {kind.__name__}, not {found.__name__}")
    if (kind is int and abs(value) > _LARGEST_INTEGER) or (kind is float and math.isinf(value)):
        raise Damaged(f"{path} is too large")
    return value


def _decode_fields(value: dict[str, Any], kind: Any, path: str, lengths: dict[str, int]) -> Any:
    # A result within a result has axes of its own.
    lengths, found = {} if hasattr(kind, "_record") else lengths, {}
    for key, (name, hint) in _fields(kind).items():
        if key not in value:
            raise Damaged(f"{path}.{key} is missing")
        found[name] = decode(value[key], hint, f"{path}.{key}", lengths)
    made = kind(**found)
    if fault := getattr(made, "_fault", None):
        raise Damaged(f"{path} {fault}")
    return made


def _decode_shaped(value: Any, hint: Any, axes: str, path: str, lengths: dict[str, int]) -> Any:
    if get_origin(hint) is np.ndarray:
        decoded = _decode_numbers(_expect(value, list, path), len(axes.split()), path)
        shape = decoded.shape
    else:
        decoded = decode(value, hint, path, lengths)
        shape = (len(decoded),)
    for axis, length in zip(axes.split(), shape, strict=True):
        if axis.startswith("1|") and length == 1:
            continue
        name = axis.removeprefix("1|")
        expected = int(name) if name.isdecimal() else lengths.setdefault(name, length)
        if length != expected:
            raise Damaged(f"{path} has {length} entries where {expected} are expected")
    return decoded


def _decode_numbers(value: list[Any], n_axes: int, path: str) -> Any:
    rows = value if n_axes == 2 else [value]
    kinds = {type(each) for row in rows for each in _expect(row, list, path)}
    if not kinds <= {float, int, NoneType} or len(set(map(len, rows))) != 1 or not value:
        raise Damaged(f"{path} is not a table of numbers")
    try:
        numbers = np.array(value, dtype=np.float64)
    except OverflowError:
        numbers = np.array(np.inf)
    if np.isinf(numbers).any():
        raise Damaged(f"{path} is too large")
    return numbers
