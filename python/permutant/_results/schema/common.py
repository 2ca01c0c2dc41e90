"""The kinds of values in a saved result, and the parts that all results have.

The names of the fields here are the keys of the file, so they are fixed. A key that is added must
have a default, for files that lack it. msgspec checks a document against these classes.
"""

import math
import re
import sys
from collections.abc import Sized
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

FORMAT, FORMAT_VERSION = "permutant", 2

# Other programs write 1 as 1.0, so a whole number may come as either.
Whole = Annotated[float, msgspec.Meta(multiple_of=1, ge=-(2**53), le=2**53)]
Finite = Annotated[float, msgspec.Meta(ge=-sys.float_info.max, le=sys.float_info.max)]
Number = Finite | None
"""None stands for a number that is not finite, which JSON does not have."""

if TYPE_CHECKING:
    Array = NDArray[np.float64]
else:
    # msgspec takes only a plain class for a type that `_read_array` is to read.
    Array = np.ndarray


class Part(msgspec.Struct, kw_only=True):
    """One JSON object."""


P = TypeVar("P", bound=Part)


class Record(Part):
    created: str | None
    versions: dict[str, str]
    metadata: dict[str, Any]


class Document(Part):
    """What every saved result has, also one inside another."""

    record: Record


class Columns(Part):
    names: list[str]
    types: list[str]
    missing_shares: list[Number]
    n_levels: list[Whole | None]
    level_counts: list[list[Whole] | None] | None = None
    level_marks: list[list[Whole] | None] | None = None

    def __post_init__(self) -> None:
        check_shapes(self, types="n", missing_shares="n", n_levels="n", n=len(self.names))
        check_shapes(self, level_counts="n", level_marks="n", n=len(self.names))


class Values(Part):
    n_sampled: Whole
    n_zeros: Array
    top_counts: Array
    n_nonzero: Array
    log_sizes: Array
    log_spreads: Array

    def __post_init__(self) -> None:
        counts = np.concatenate([self.n_zeros, self.top_counts, self.n_nonzero], axis=None)
        is_outside = (counts < 0) | (counts > self.n_sampled)
        if self.n_sampled < 1 or is_outside.any() or (self.log_spreads <= 0).any():
            raise ValueError("a count or a spread is out of range")


class Subject(Part):
    feature_names: list[str]
    feature_columns: list[list[Whole]]
    n_rows: Whole
    columns: Columns
    random_state: Whole | None
    values: Values | None = None
    n_streamed: Whole | None = None

    def __post_init__(self) -> None:
        check_shapes(self, feature_columns="n", n=len(self.feature_names))
        width = len(self.columns.names)
        if self.values:
            axes = dict.fromkeys(Values.__struct_fields__[1:], "n")
            check_shapes(self.values, n=width, **axes)
        if not all(each and 0 <= min(each) <= max(each) < width for each in self.feature_columns):
            raise ValueError("a feature lies outside its columns")
        if self.n_rows < 1:
            raise ValueError("there are no rows")


class Damaged(Exception):
    """What is wrong with a document, and where."""


def check_shapes(part: Part, **shapes: str | int) -> None:
    """Check that the fields agree in length. A number gives the length of the axis of that name.

    Each field lists its axes, such as "features passes". An axis that is a number has that length,
    and "1|features" may have either.
    """
    lengths = {axis: length for axis, length in shapes.items() if isinstance(length, int)}
    for key, axes in shapes.items():
        value: Sized | None = getattr(part, key) if isinstance(axes, str) else None
        if value is None or not isinstance(axes, str):
            continue
        shape = value.shape if isinstance(value, np.ndarray) else (len(value),)
        if len(shape) != len(axes.split()):
            raise ValueError(f"{key} is not a table of numbers with the axes {axes!r}")
        for axis, length in zip(axes.split(), shape, strict=True):
            name = axis.removeprefix("1|")
            if name == axis or length != 1:
                expected = int(name) if name.isdecimal() else lengths.setdefault(name, length)
                if length != expected:
                    raise ValueError(f"{key} has {length} entries where {expected} are expected")


def validate(fields: Any, kind: type[P]) -> P:
    """Check plain values, in which an array may be nested lists, against one of these classes."""
    try:
        return msgspec.convert(fields, kind, dec_hook=_read_array)
    except msgspec.ValidationError as error:
        fault, _, path = str(error).partition(" - at `$")
        path = kind.__name__ + path.rstrip("`")
        if missing := re.fullmatch(r"Object missing required field `(.*)`", fault):
            raise Damaged(f"{path}.{missing[1]} is missing") from None
        raise Damaged(f"in {path}, {fault}") from None


def as_fields(part: Part) -> dict[str, Any]:
    """Return a part as dicts, lists, numbers, text and arrays."""
    return {key: _plain(each) for key, each in msgspec.structs.asdict(part).items()}


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple) and value and isinstance(value[0], Part):
        return [as_fields(each) for each in value]
    return as_fields(value) if isinstance(value, Part) else value


def stored(value: float | None) -> float | None:
    return float(value) if value is not None and math.isfinite(value) else None


def restored(value: float | None) -> float:
    return math.nan if value is None else value


def whole(value: float | None) -> int | None:
    return None if value is None else int(value)


def _read_array(_kind: type, value: Any) -> Array:
    if isinstance(value, np.ndarray):
        return value.astype(np.float64, copy=False)
    is_table = isinstance(value, list) and bool(value) and isinstance(value[0], list)
    try:
        checked = msgspec.convert(value, list[list[Number]] if is_table else list[Number])
        numbers = np.array(checked, dtype=np.float64)
    except (msgspec.ValidationError, ValueError):
        numbers = np.empty(0)
    if not len(numbers):
        raise ValueError("this is not a table of numbers that are finite or null")
    return numbers
