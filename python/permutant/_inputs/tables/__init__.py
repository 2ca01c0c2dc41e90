"""X in each container that users hold it in."""

import sys
from collections.abc import Mapping
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.stable.v2.dependencies import is_into_series
from scipy.sparse import issparse

from ..host import is_tensor
from .arrays import ArrayTable
from .base import Batch, ColumnProfile, Table
from .frames import FrameTable, PandasTable
from .polars_frames import PolarsTable
from .several import SeveralInputs, packed_like, parts_of
from .sparse import SparseTable
from .tensors import Along, TensorTable
from .text import TextTable

__all__ = [
    "Batch",
    "ColumnProfile",
    "FrameTable",
    "PandasTable",
    "PolarsTable",
    "SeveralInputs",
    "SparseTable",
    "Table",
    "TextTable",
    "as_documents",
    "as_like",
    "as_table",
]

_MOST_ROWS, _MOST_COLUMNS = 1_000_000_000, 20_000_000


def as_table(X: Any, argument: str = "X") -> Table:
    """Wrap `X`, without copying it unless it is a list."""
    table = _wrap(X, argument)
    shape = (table.n_rows, table.n_columns)
    if table.n_rows < 2:
        raise ValueError(
            f"{argument} needs at least two rows to swap values, but has {table.n_rows} sample(s)."
        )
    if table.n_columns == 0:
        raise ValueError(
            f"{argument} has no columns: 0 feature(s) (shape={shape}) while a minimum "
            "of 1 is required."
        )
    if table.n_rows > _MOST_ROWS or table.n_columns > _MOST_COLUMNS:
        raise ValueError(
            f"{argument} has shape {shape}, but at most {_MOST_ROWS:,} rows and "
            f"{_MOST_COLUMNS:,} columns are taken."
        )
    return table


def as_like(X: Any, like: Table, argument: str) -> Table:
    """Wrap other rows of the same columns."""
    table = as_table(X, argument)
    if isinstance(like, TextTable):
        table = as_documents(table)
    has_names = table.labels is not None and like.labels is not None
    if table.n_columns != like.n_columns or (has_names and table.names != like.names):
        raise ValueError(f"{argument} must have the columns of the scored rows, in the same order.")
    return table


def as_documents(table: Table) -> Table:
    """Take the second axis away from a single column of text. Return any other table as it is."""
    if isinstance(table, TextTable) or table.n_columns != 1 or not table.non_numeric_columns:
        return table
    if isinstance(table, PandasTable):
        column = table.column(0)
    else:
        column = table.data.to_series() if isinstance(table, PolarsTable) else table.cells(0)
    return TextTable.of(column, np.asarray(column)) or table


def _wrap(X: Any, argument: str) -> Table:
    pandas, polars = sys.modules.get("pandas"), sys.modules.get("polars")
    if pandas and isinstance(X, pandas.DataFrame):
        return PandasTable(X)
    if polars and isinstance(X, polars.DataFrame):
        return PolarsTable(X)
    if isinstance(X, Along):
        return TensorTable(X.values, X.axis, X.names)
    if is_tensor(X):
        return _wrap_tensor(X, argument)
    if _are_several_inputs(X):
        return _wrap_inputs(X, argument)
    if issparse(X) and X.ndim == 2:
        return SparseTable(X)
    if not isinstance(X, np.ndarray):
        frame = nw.from_native(X, pass_through=True)
        if isinstance(frame, nw.DataFrame):
            return FrameTable(X)
        if isinstance(frame, nw.LazyFrame):
            raise TypeError(f"{argument} is a lazy frame. Collect it first.")
    array = _from_rows(X) if isinstance(X, list | tuple) else np.asarray(X)
    if array.ndim == 0:
        raise TypeError(
            f"{argument} must be an array, a frame or a sparse matrix, got {type(X).__name__}."
        )
    if array.ndim == 1 and (documents := TextTable.of(X, array)):
        return documents
    if array.ndim == 1 or 0 in array.shape[1:-1]:
        raise ValueError(
            f"{argument} must have rows and columns, all rows alike in length, but has shape "
            f"{array.shape}. Pass a single feature as one column."
        )
    if np.ma.is_masked(X):
        raise ValueError(f"{argument} has masked values. Fill them first, as in X.filled(np.nan).")
    return ArrayTable(array)


def _wrap_tensor(X: Any, argument: str) -> Table:
    if X.ndim == 0 or X.is_nested or X.layout != sys.modules["torch"].strided:
        raise TypeError(f"{argument} must be a dense tensor with rows that are all alike in shape.")
    return TensorTable(X)


def _are_several_inputs(X: Any) -> bool:
    """Tell them from rows, which a list of arrays that are alike in shape is taken for."""
    if not isinstance(X, list | tuple):
        return isinstance(X, Mapping)
    if not X or not all(isinstance(part, Along) or getattr(part, "shape", ()) for part in X):
        return False
    return isinstance(X, tuple) or len({getattr(part, "shape", None) for part in X}) > 1


def _wrap_inputs(X: Any, argument: str) -> Table:
    def wrap(part: Any) -> Table:
        part = np.asarray(part) if isinstance(part, list) or is_into_series(part) else part
        is_column = isinstance(part, np.ndarray) and part.ndim == 1
        return TensorTable(part) if is_column else _wrap(part, f"Each input in {argument}")

    tables = [wrap(part) for part in parts_of(X)]
    if len(lengths := {table.n_rows for table in tables}) != 1:
        raise ValueError(
            f"{argument} must have inputs or rows that are all alike in length, but the lengths "
            f"are {sorted(lengths)[:8]}."
        )
    return SeveralInputs(packed_like(X, tables))


def _from_rows(rows: list[Any] | tuple[Any, ...]) -> np.ndarray[Any, Any]:
    """Convert nested lists, keeping the objects wherever one dtype would change a value."""
    objects = np.array(rows, dtype=object)
    if objects.ndim < 2:
        return objects
    array = np.asarray(rows)
    kept = (
        array.dtype.kind in "biuO" or ((array.astype(object) == objects) | (array != array)).all()
    )
    return array if kept else objects
