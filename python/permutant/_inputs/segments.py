"""The argument `by`, which splits the rows into segments, or y into its outputs."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import datetime
from numbers import Integral
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .data import Data
from .features import resolve_features
from .index_labels import positions_by_label
from .tables.base import is_missing, value_codes

MOST_SEGMENTS = 200
MISSING = "missing"
"""The label of the rows that have none."""

Label = str | int | float | bool
SplitKind = Literal["segment", "class", "output"]


@dataclass(frozen=True, eq=False)
class Split:
    kind: SplitKind
    labels: list[Label]
    sizes: list[int]
    """How many rows each segment has."""
    codes: NDArray[np.uint32] | None
    """Each row's segment, or None if the segments are outputs."""

    @property
    def members(self) -> list[NDArray[np.intp]]:
        """The rows of each segment."""
        assert self.codes is not None
        # Single bytes are sorted by counting.
        rows = np.argsort(self.codes.astype(np.uint8), kind="stable")
        return np.split(rows, np.cumsum(self.sizes)[:-1])

    def take(self, rows: NDArray[np.intp]) -> "Split":
        """Keep these rows, and the segments that hold one of them."""
        if self.codes is None:
            return replace(self, sizes=[len(rows)] * len(self.labels))
        kept, codes, sizes = np.unique(self.codes[rows], return_inverse=True, return_counts=True)
        check_count_of_segments(len(kept))
        labels = [self.labels[at] for at in kept]
        return Split(self.kind, labels, sizes.tolist(), codes.astype(np.uint32))


def check_split(by: Any, data: Data, sample_weight: Any = None) -> Split:
    """Take `data` without the rows that have a `sample_weight` of zero, and `by` with them."""
    if isinstance(by, str) and by in ("class", "output"):
        if by in data.table.names:
            raise ValueError(
                f"by={by!r} is ambiguous, as X has a column of that name. Pass X[{by!r}] for the "
                "column, or y for the classes."
            )
        return _of_classes(data) if by == "class" else _of_outputs(data)
    if isinstance(by, str | Integral) and not isinstance(by, bool):
        ((column,),) = resolve_features([by], data.table, "by").columns
        return _of_values(data.table.with_columns([column]).data, "segment")
    if np.ndim(by) == 0:
        raise TypeError(
            f"by must be a label for each row, a column of X, 'class' or 'output', got {by!r}."
        )
    is_kept = is_weighted(sample_weight, data)
    if np.shape(by) not in ((len(is_kept),), (len(is_kept), 1)):
        raise ValueError(
            f"by has shape {np.shape(by)}, but X has {len(is_kept)} rows. It takes one label for "
            "each row. To split by several columns, join their values into one text."
        )
    positions = positions_by_label(data.table.data, by)
    if positions is not None and positions.min() >= 0 and (positions != is_kept.nonzero()).any():
        raise ValueError(
            "by has the index labels of X in another order. Pass by.loc[X.index] to match the "
            "rows by label, or by.to_numpy() to keep the positions."
        )
    return _of_values(by, "segment", is_kept)


def is_weighted(sample_weight: Any, data: Data) -> NDArray[np.bool_]:
    """Mark, among the rows that the user gave, those that `data` has kept."""
    if sample_weight is None or len(sample_weight) == data.n_rows:
        return np.ones(data.n_rows, bool)
    return np.asarray(sample_weight, np.float64).ravel() > 0


def as_label(value: Any) -> Label:
    """Return numbers and text as they are, and anything else as text, which a file can hold."""
    if isinstance(value, np.datetime64):
        value = value.astype("datetime64[us]").item()
    if isinstance(value, np.timedelta64):
        value = value.astype("timedelta64[us]").item()
    if isinstance(value, datetime):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, np.floating):
        # By its digits, so that 0.1 in single precision stays 0.1.
        value = float(str(value))
    if isinstance(value, np.bool_ | np.integer | np.str_):
        value = value.item()
    is_plain = isinstance(value, str | int) or (isinstance(value, float) and np.isfinite(value))
    return value if is_plain else str(value)


def _of_classes(data: Data) -> Split:
    if data.targets.y is None or data.targets.values.shape[1] > 1:
        raise ValueError("by='class' needs a y with one class for each row. Try by='output'.")
    return _of_values(data.targets.y, "class")


def _of_outputs(data: Data) -> Split:
    y = data.targets.y
    if y is None or data.targets.values.shape[1] < 2:
        raise ValueError("by='output' needs a y with several columns. Try by='class'.")
    labels = list(map(as_label, getattr(y, "columns", range(y.shape[1]))))
    check_count_of_segments(len(labels))
    return Split("output", labels, [data.n_rows] * len(labels), None)


def _of_values(given: Any, kind: SplitKind, is_kept: Any = slice(None)) -> Split:
    split = label_rows(given, kind, is_kept)
    check_count_of_segments(len(split.labels))
    return split


def label_rows(given: Any, kind: SplitKind, is_kept: Any = slice(None)) -> Split:
    """Return one segment or more. Values that have the same label, such as 1 and 1.0, form one."""
    column = _as_column(given)
    values = _as_array(column)[is_kept]
    known = values[~(missing := is_missing(values))]
    keys = value_codes(known + 0.0 if known.dtype.kind == "f" else known)
    if keys is None:
        raise TypeError("by must hold labels, such as numbers or text.")
    _, firsts, inverse = np.unique(keys, return_index=True, return_inverse=True)
    check_count_of_segments(max(2, len(firsts)))
    distinct = list(known[firsts])
    in_order = [as_label(each) for each in _sorted(distinct, column)]
    labels = list(dict.fromkeys(in_order + [MISSING] * int(missing.any())))
    codes = np.zeros(len(values), np.uint32)
    codes[~missing] = np.array([labels.index(as_label(each)) for each in distinct])[inverse]
    if missing.any():
        codes[missing] = labels.index(MISSING)
    return Split(kind, labels, np.bincount(codes).tolist(), codes)


def sorted_labels(labels: Collection[Any]) -> list[Label]:
    known = [label for label in labels if label != MISSING]
    return _sorted(known, None) + [MISSING] * (MISSING in labels)


def _as_column(given: Any) -> Any:
    """Take the series out of a frame of one column, as it knows its categories."""
    if sparse.issparse(given):
        return given.toarray()
    if hasattr(given, "iloc"):
        return given.iloc[:, 0] if given.ndim == 2 else given
    return given.to_series() if hasattr(given, "get_column") else given


def _as_array(column: Any) -> NDArray[Any]:
    # NumPy would turn a NaN among strings into text, and integers beside a gap into floats.
    values = np.asarray(column, object if isinstance(column, list | tuple) else None).ravel()
    holds_integers = "int" in str(getattr(column, "dtype", "")).lower()
    return np.array(list(column), object) if holds_integers and values.dtype.kind == "f" else values


def _sorted(values: list[Any], column: Any) -> list[Any]:
    """Follow the order of pandas' categories or of a polars enum, where there is one."""
    categories = getattr(getattr(column, "dtype", None), "categories", None)
    if categories is not None and hasattr(categories, "to_list"):
        return sorted(values, key=categories.to_list().index)
    try:
        return sorted(values)
    except TypeError:
        return sorted(values, key=str)


def check_count_of_segments(count: int) -> None:
    if count < 2:
        raise ValueError("by has the same value for every row, so there is nothing to compare.")
    if count > MOST_SEGMENTS:
        raise ValueError(
            f"by makes {count:,} segments, but at most {MOST_SEGMENTS} are taken. Cut a number "
            "into ranges first, as with by=pandas.qcut(X['age'], 4)."
        )
