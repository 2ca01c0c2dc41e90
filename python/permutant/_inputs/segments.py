"""The argument `by`, which splits the rows into segments, or y into its outputs."""

from dataclasses import dataclass, replace
from datetime import datetime
from numbers import Integral
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .data import Data
from .features import resolve_features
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
        _check_count(len(kept))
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
        cells = data.table.with_columns([column]).data
        return _of_values(cells.iloc[:, 0] if hasattr(cells, "iloc") else cells, "segment")
    if np.ndim(by) == 0:
        raise TypeError(
            f"by must be a label for each row, a column of X, 'class' or 'output', got {by!r}."
        )
    is_kept = is_weighted(sample_weight, data)
    if np.shape(by) not in ((len(is_kept),), (len(is_kept), 1)):
        raise ValueError(f"by has shape {np.shape(by)}, but X has {len(is_kept)} rows.")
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
    if isinstance(value, datetime):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, np.bool_ | np.integer | np.floating | np.str_):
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
    _check_count(len(labels))
    return Split("output", labels, [data.n_rows] * len(labels), None)


def _of_values(given: Any, kind: SplitKind, is_kept: Any = slice(None)) -> Split:
    """Segments are sorted, or follow the order of a pandas column's categories."""
    given = given.toarray() if sparse.issparse(given) else given
    categories = getattr(getattr(given, "dtype", None), "categories", None)
    # NumPy would turn a NaN among strings into text.
    values = np.asarray(given, object if isinstance(given, list | tuple) else None).ravel()[is_kept]
    known = values[~(missing := is_missing(values))]
    keys = value_codes(known + 0.0 if known.dtype.kind == "f" else known)
    if keys is None:
        raise TypeError("by must hold labels, such as numbers or text.")
    _, firsts, inverse = np.unique(keys, return_index=True, return_inverse=True)
    _check_count(len(firsts) + int(missing.any()))
    distinct = list(known[firsts])
    order = _sorted_places(distinct, categories)
    codes = np.full(len(values), len(order), np.uint32)
    codes[~missing] = np.argsort(order)[inverse]
    labels = [as_label(distinct[at]) for at in order] + [MISSING] * int(missing.any())
    if len(set(labels)) < len(labels):
        raise ValueError(f"by has different values that read alike: {labels[:20]}.")
    return Split(kind, labels, np.bincount(codes).tolist(), codes)


def _sorted_places(values: list[Any], categories: Any) -> list[int]:
    keys = values if categories is None else [categories.get_loc(each) for each in values]
    try:
        return sorted(range(len(keys)), key=keys.__getitem__)
    except TypeError:
        return sorted(range(len(keys)), key=lambda at: str(keys[at]))


def _check_count(count: int) -> None:
    if count < 2:
        raise ValueError("by has the same value for every row, so there is nothing to compare.")
    if count > MOST_SEGMENTS:
        raise ValueError(
            f"by makes {count:,} segments, but at most {MOST_SEGMENTS} are taken. Cut a number "
            "into ranges first, as with by=pandas.qcut(X['age'], 4)."
        )
