"""Streams small tables, by making their chunks and their sample of donors small too."""

from unittest.mock import patch

import polars as pl
from permutant._inputs.lazy import sources


def chunks_of(n_rows):
    """Return a context in which chunks and the sample have this many rows."""
    return patch.object(sources, "_MOST_ROWS", n_rows)


def as_lazy(X, **columns):
    """Return a lazy frame with the columns of an array, as x0, x1 and so on, and then others."""
    return pl.LazyFrame({f"x{at}": column for at, column in enumerate(X.T)} | columns)
