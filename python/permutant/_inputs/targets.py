"""The arguments `y` and `sample_weight`. Both go by position, whatever their index."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .._compat import cached_property
from .host import on_host
from .tables.base import is_missing


@dataclass(frozen=True)
class Targets:
    y: Any
    """None, an array that may be read-only, or a copy of a sparse matrix or a pandas object."""
    weights: NDArray[np.float64] | None

    def __reduce__(self) -> tuple[Any, ...]:
        # Cached forms of y would travel to a worker as further copies.
        return Targets, (self.y, self.weights)

    @cached_property
    def values(self) -> NDArray[Any]:
        """`y` as a dense array with one column for each output."""
        values = self.y.toarray() if sparse.issparse(self.y) else np.asarray(self.y)
        return values.reshape(len(values), -1)

    @cached_property
    def writable(self) -> "Targets":
        """The same for the user's scorers and splitters, which may write to `y`."""
        is_read_only = isinstance(self.y, np.ndarray) and not self.y.flags.writeable
        return Targets(self.y.copy() if is_read_only else self.y, self.weights)

    @property
    def keywords(self) -> dict[str, Any]:
        """The weights as a scorer takes them."""
        return {} if self.weights is None else {"sample_weight": self.weights}

    @property
    def n_bytes(self) -> int:
        """About how much memory a copy takes."""
        n_values = 0 if self.y is None else self.y.size
        return 8 * (n_values + (0 if self.weights is None else self.weights.size))

    def take(self, rows: NDArray[np.integer[Any]]) -> "Targets":
        y = self.y
        if y is not None:
            y = y[rows] if sparse.issparse(y) else y.take(rows, axis=0)
        return Targets(y, None if self.weights is None else self.weights[rows])


class Part(NamedTuple):
    """The rows to score, or None for all, with their targets."""

    rows: NDArray[np.intp] | None
    targets: Targets


def check_targets(y: Any, sample_weight: Any, n_rows: int) -> Targets:
    y, sample_weight = on_host(y), on_host(sample_weight)
    weights = None if sample_weight is None else _check_weights(sample_weight, n_rows)
    if y is None:
        return Targets(None, weights)
    given = type(y).__name__
    if sparse.issparse(y):
        y = y.tocsr(copy=True)
    elif hasattr(y, "iloc"):
        y = y.copy()
    else:
        # NumPy would turn a NaN among strings into text.
        has_text = isinstance(y, list | tuple) and any(isinstance(value, str) for value in y)
        y = np.require(np.asarray(y, object if has_text else None), requirements=["C", "A"]).view()
        y.flags.writeable = False
    if y.ndim == 0:
        raise TypeError(f"y must hold a value for each row of X, got {given}.")
    if y.shape[0] != n_rows:
        raise ValueError(f"y has {y.shape[0]} rows, but X has {n_rows}.")
    targets = Targets(y, weights)
    values = targets.values
    if values.dtype.names is None:
        bad = ~np.isfinite(values) if values.dtype.kind == "f" else is_missing(values)
        if bad.any():
            rows = np.flatnonzero(bad.any(axis=1))
            raise ValueError(
                f"y is missing (NaN) or infinite in {len(rows)} of its rows, first at position "
                f"{rows[0]}. Drop those rows from X and y."
            )
    return targets


def _check_weights(sample_weight: Any, n_rows: int) -> NDArray[np.float64]:
    try:
        weights = np.asarray(sample_weight).astype(np.float64)
    except (TypeError, ValueError) as error:
        raise TypeError(f"sample_weight must hold numbers: {error}") from error
    if weights.shape not in ((n_rows,), (n_rows, 1)):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {n_rows} rows.")
    if not np.isfinite(weights).all():
        raise ValueError("sample_weight holds NaN or infinity.")
    if (weights < 0).any():
        raise ValueError(f"sample_weight is negative at position {np.argmax(weights < 0)}.")
    if not weights.any():
        raise ValueError("sample_weight is zero for every row.")
    return weights.ravel()
