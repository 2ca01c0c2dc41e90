"""Data frames: pandas, and through narwhals polars and Arrow."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from ..._compat import cached_property
from .arrays import ArrayTable
from .base import Batch, ColumnProfile, Rows, T, Table, value_codes
from .levels import Levels

# Above this size a frame is not copied into one array.
_JOIN_BYTES = 64 << 20
_COMPACT_BYTES = 4 << 20
_FEW_ROWS = 256


class PandasTable(Table):
    """Columns go by position throughout, so repeated names and a repeated index are safe."""

    def __init__(self, data: Any) -> None:
        super().__init__(data, data.columns.tolist())

    @cached_property
    def dtypes(self) -> list[Any]:
        return self.data.dtypes.tolist()

    @cached_property
    def _is_plain(self) -> bool:
        """Whether all columns are NumPy's numbers."""
        return all(isinstance(each, np.dtype) and each.kind in "biuf" for each in set(self.dtypes))

    @cached_property
    def _array(self) -> ArrayTable | None:
        """The values as one array, if that loses nothing."""
        import pandas as pd

        dtype, *others = set(self.dtypes)
        if others or not self._is_plain or type(self.data) is not pd.DataFrame:
            return None
        is_small = self.n_rows * self.n_columns * dtype.itemsize <= _JOIN_BYTES
        # A frame that is one array already gives even its first rows without a copy.
        if is_small or np.may_share_memory(
            self.data.iloc[:2].to_numpy(), self.column(0).to_numpy()
        ):
            return ArrayTable(self.data.to_numpy())
        return None

    @cached_property
    def _compact(self) -> Any:
        """What to read from. Pandas works block by block, and a copy has one for each dtype."""
        return self.data.copy() if self.n_rows * self.row_bytes <= _COMPACT_BYTES else self.data

    @property
    def swaps_in_place(self) -> bool:
        return self._array is not None and self._array.swaps_in_place

    @property
    def is_float32(self) -> bool:
        return all(dtype == np.float32 for dtype in set(self.dtypes))

    @cached_property
    def categorical_columns(self) -> list[int]:
        return [column for column, dtype in enumerate(self.dtypes) if hasattr(dtype, "categories")]

    def recode(self, column: int, levels: Sequence[Any] | None) -> tuple[NDArray[np.float64], bool]:
        values = self.column(column).array
        positions = _positions(values.categories.tolist(), levels)
        # The code of a missing value is -1.
        return np.append(positions, np.nan)[values.codes], bool(np.isnan(positions).any())

    @property
    def non_numeric_columns(self) -> list[int]:
        return [column for column, dtype in enumerate(self.dtypes) if dtype.kind not in "biuf"]

    @property
    def has_times(self) -> bool:
        return any(dtype.kind in "mM" for dtype in set(self.dtypes))

    def cells(self, column: int) -> NDArray[Any]:
        dtype = self.dtypes[column]
        if getattr(dtype, "ordered", False):
            return self.recode(column, None)[0]
        if dtype.kind in "mM":
            return self.column(column).to_numpy(f"{dtype.kind}8[us]")
        return self.column(column).to_numpy(object)

    def column(self, column: int) -> Any:
        return self.data.iloc[:, column]

    def _values_at(self, rows: NDArray[np.intp], column: int) -> list[Any]:
        return self.column(column).array.take(rows).tolist()

    def build(self, batch: Batch) -> Any:
        moves = list(batch.sources())
        source = self._compact if moves else self.data
        # For all rows in order, `take` would share the user's memory.
        built = source.copy() if self.is_whole(batch.rows) else source.take(batch.rows)
        if len(batch.rows) <= _FEW_ROWS and sum(len(columns) for columns, _ in moves) > 2 * len(
            moves
        ):
            return self._join(built, moves)
        for columns, sources in moves:
            for column in columns:
                series = self.column(column)
                if series.dtype == object:
                    # Pandas would infer another dtype for a bare array of objects.
                    built.isetitem(column, series.take(sources).set_axis(built.index))
                else:
                    built.isetitem(column, series.array.take(sources))
        return built

    def _join(self, built: Any, moves: list[tuple[list[int], Rows]]) -> Any:
        """Replace many columns at once, since pandas is slow to set them one by one."""
        import pandas as pd

        chosen = np.arange(self.n_columns)
        for part, (columns, _) in enumerate(moves, start=1):
            chosen[columns] += part * self.n_columns
        parts = [self._compact.take(sources).set_axis(built.index) for _, sources in moves]
        return pd.concat([built, *parts], axis=1).take(chosen, axis=1)

    def call(self, function: Callable[[Any], T], batch: Batch) -> T:
        if self._array is None:
            return super().call(function, batch)
        data = self.data
        index = data.index if self.is_whole(batch.rows) else data.index.take(batch.rows)

        def call_on_frame(values: NDArray[Any]) -> T:
            frame = type(data)(values, index=index.view(), columns=data.columns.view(), copy=False)
            frame.attrs = data.attrs
            return function(frame)

        return self._array.call(call_on_frame, batch)

    def _select(self, columns: NDArray[np.intp]) -> Any:
        return self.data.take(columns, axis=1)

    def codes(self, column: int) -> NDArray[np.uint64] | None:
        if self._array:
            return self._array.codes(column)
        if isinstance(self.dtypes[column], np.dtype):
            return value_codes(self.column(column).to_numpy())
        try:
            return self.column(column).factorize()[0].astype(np.uint64)
        except (TypeError, NotImplementedError):
            return None

    def chunks(self, recoded: Mapping[int, NDArray[np.float64]] | None = None) -> Iterator[Any]:
        return self._array.chunks(recoded) if self._array else super().chunks(recoded)

    def profile(self) -> ColumnProfile:
        if self._array:
            shares = self._array.profile().missing_shares
        else:
            shares = tuple(np.asarray(self.data.isna(), dtype=bool).mean(axis=0).tolist())
        levels = [
            None if dtype.kind in "biufcmM" else _count_levels(self.column(column))
            for column, dtype in enumerate(self.dtypes)
        ]
        names = {dtype: str(dtype) for dtype in set(self.dtypes)}
        types = tuple(names[dtype] for dtype in self.dtypes)
        return ColumnProfile.of(self.names, types, shares, levels)

    def numbers(self, columns: slice | list[int]) -> NDArray[np.float64]:
        chosen = self.data
        if not self.is_every_column(columns):
            is_run = isinstance(columns, slice)
            chosen = chosen.iloc[:, columns] if is_run else chosen.take(columns, axis=1)
        if self._is_plain:
            return chosen.to_numpy(np.float64)
        return chosen.to_numpy(np.float64, na_value=np.nan)


class FrameTable(Table):
    def __init__(self, data: Any) -> None:
        self.data = data
        super().__init__(data, self._labels())

    def _labels(self) -> list[str]:
        return self.frame.columns

    @cached_property
    def frame(self) -> Any:
        return nw.from_native(self.data, eager_only=True)

    @cached_property
    def dtypes(self) -> list[Any]:
        return self.frame.schema.dtypes()

    @property
    def is_float32(self) -> bool:
        return all(dtype == nw.Float32 for dtype in self.dtypes)

    @cached_property
    def categorical_columns(self) -> list[int]:
        return [
            column for column, dtype in enumerate(self.dtypes) if dtype in (nw.Categorical, nw.Enum)
        ]

    def _series(self, column: int) -> Any:
        return self.frame.get_column(self.names[column])

    def _values_at(self, rows: NDArray[np.intp], column: int) -> list[Any]:
        return self._series(column)[rows].to_list()

    def _each_column(self) -> Iterator[Any]:
        return self.frame.iter_columns()

    def recode(self, column: int, levels: Sequence[Any] | None) -> tuple[NDArray[np.float64], bool]:
        if levels is None:
            raise TypeError(f"the model has no categories for column {self.names[column]!r}")
        values = self._series(column).cast(nw.String)
        codes = _positions(values.to_list(), levels)
        return codes, bool(np.isnan(codes).sum() > values.null_count())

    @property
    def non_numeric_columns(self) -> list[int]:
        return [at for at, dtype in enumerate(self.dtypes) if not dtype.is_numeric()]

    @property
    def has_times(self) -> bool:
        return any(dtype.is_temporal() for dtype in set(self.dtypes))

    def cells(self, column: int) -> NDArray[Any]:
        series = self._series(column)
        if series.dtype in (nw.Date, nw.Datetime, nw.Duration):
            return series.to_numpy()
        return np.fromiter(series.to_list(), object, self.n_rows)

    def build(self, batch: Batch) -> Any:
        swapped = [
            self._series(column)[sources]
            for columns, sources in batch.sources()
            for column in columns
        ]
        return self.frame[batch.rows].with_columns(swapped).to_native()

    def _select(self, columns: NDArray[np.intp]) -> Any:
        return self.frame[:, columns.tolist()].to_native()

    def codes(self, column: int) -> NDArray[np.uint64] | None:
        series = self._series(column)
        if series.dtype.is_numeric() and not series.null_count():
            return value_codes(series.to_numpy())
        if series.dtype in (nw.String, nw.Categorical, nw.Enum, nw.Boolean):
            ranks = series.cast(nw.String).rank("dense").fill_null(0)
            return ranks.to_numpy().astype(np.uint64)
        return None

    def profile(self) -> ColumnProfile:
        shares, levels = [], []
        for series, dtype in zip(self._each_column(), self.dtypes, strict=True):
            missing = series.null_count()
            # A sum is the faster way to rule out NaN.
            if dtype.is_float() and math.isnan(series.sum() or 0):
                missing += int(series.is_nan().sum())
            shares.append(missing / self.n_rows)
            has_levels = isinstance(dtype, nw.String | nw.Categorical | nw.Enum)
            levels.append(_count_frame_levels(series) if has_levels else None)
        types = tuple(type(dtype).__name__ for dtype in self.dtypes)
        return ColumnProfile.of(self.names, types, shares, levels)

    def numbers(self, columns: slice | list[int]) -> NDArray[np.float64]:
        return self.frame[:, columns].to_numpy().astype(np.float64, copy=False)


def _positions(values: list[Any], levels: Sequence[Any] | None) -> NDArray[np.float64]:
    position = {level: at for at, level in enumerate(values if levels is None else levels)}
    return np.array([position.get(value, np.nan) for value in values], dtype=np.float64)


def _count_frame_levels(series: Any) -> Levels:
    counted = series.drop_nulls().alias("level").value_counts()
    return Levels(counted["count"].to_numpy().astype(np.intp), counted["level"])


def _count_levels(series: Any) -> Levels | None:
    try:
        codes, values = series.factorize()
        return Levels(np.bincount(codes[codes >= 0]), values.array)
    except (TypeError, NotImplementedError):
        # Cells such as lists cannot be told apart.
        return None
