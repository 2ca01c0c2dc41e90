"""The forms in which X reaches the model."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import polars as pl
from scipy import sparse

from .columns import LEVELS

DTYPES = ["float64", "float64", "float32", "int64"]


@dataclass(frozen=True)
class Container:
    build: Callable
    """Takes a list of (name, kind, values), a dtype and the dice."""
    library: str
    holds_categories: bool = False
    """Otherwise a category is stored as its code."""
    holds_times: bool = False


def _numbers(values, dtype):
    fits_integers = (np.abs(values) < 2**62).all()
    return values if dtype == "int64" and not fits_integers else values.astype(dtype)


def _words(codes):
    return [None if np.isnan(code) else LEVELS[int(code)] for code in codes]


def _matrix(convert):
    def build(columns, dtype, dice):
        return convert(_numbers(np.column_stack([values for *_, values in columns]), dtype))

    return build


def _pandas_column(kind, values, dtype, dice, is_nullable):
    if kind == "category":
        # Training and test rows need not list their categories in the same order.
        words = pd.Categorical(_words(values))
        return words.reorder_categories(words.categories[:: dice.pick([1, 1, -1])])
    if kind in ("duration", "date"):
        durations = pd.to_timedelta(values, unit="s")
        return durations + pd.Timestamp("2020-01-01") if kind == "date" else durations
    if is_nullable:
        nullable = {"count": "Int64", "large": "Int64", "flag": "boolean"}
        return pd.Series(values).astype(nullable.get(kind, "Float64")).array
    if kind == "flag" and not np.isnan(values).any():
        return values.astype(bool)
    return _numbers(values, "int64" if kind == "large" else dtype)


def _pandas(is_nullable):
    def build(columns, dtype, dice):
        frame = pd.DataFrame(
            {
                name: _pandas_column(kind, values, dtype, dice, is_nullable)
                for name, kind, values in columns
            }
        )
        return frame.set_axis(dice.rng.permutation(len(frame)))

    return build


def _polars(columns, dtype, dice):
    return pl.DataFrame(
        [
            pl.Series(name, _words(values), dtype=pl.Categorical)
            if kind == "category"
            else pl.Series(name, _numbers(values, dtype), nan_to_null=dice.chance(0.5))
            for name, kind, values in columns
        ]
    )


CONTAINERS = {
    "C array": Container(_matrix(np.ascontiguousarray), "numpy"),
    "Fortran array": Container(_matrix(np.asfortranarray), "numpy"),
    "object array": Container(_matrix(lambda X: X.astype(object)), "numpy"),
    "pandas": Container(_pandas(is_nullable=False), "pandas"),
    "pandas with categories": Container(_pandas(is_nullable=False), "pandas", True),
    "pandas with nullable columns": Container(_pandas(is_nullable=True), "pandas", True),
    "pandas with times": Container(_pandas(is_nullable=False), "pandas", holds_times=True),
    "polars": Container(_polars, "polars", True),
    "CSR matrix": Container(_matrix(sparse.csr_matrix), "scipy"),
    "CSC matrix": Container(_matrix(sparse.csc_matrix), "scipy"),
}
