"""What the readers of kernel machines, networks and neighbours share.

Their engines compare each row with the model's *vectors*: its support vectors, its training rows
or the weights of its units.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ... import _core
from ..._core import Activation, Comparison
from ..._inputs.tables import Table
from ..native import Links, NativeModel, Setup, Unsupported
from ..outputs import Response

Floats = NDArray[np.float64]

# The engines visit every column, where a model visits only the entries of a sparse row.
_LEAST_DENSITY = 1 / 100


class Kernel(NamedTuple):
    """`activation(offset + the sum over columns of comparison(scale * row, scale * vector))`."""

    comparison: Comparison
    activation: Activation
    scales: float | list[float] = 1.0
    """One for each column, or one for all."""
    offsets: float | list[float] = 0.0
    """One for each vector, or one for all."""


class Term(NamedTuple):
    """Adds `weights` times the product of the `kernels` to some outputs."""

    kernels: list[Kernel]
    vectors: Floats
    weights: Floats
    """A row for each vector, and a column for each of the `outputs`."""
    outputs: list[int]


def as_floats(values: Any) -> Floats:
    """Return a fitted attribute as a dense array in double precision."""
    if sparse.issparse(values):
        _require_room(values.shape[0] * values.shape[1])
        values = values.toarray()
    return np.require(values, np.float64, ["ALIGNED"])


def kernel_model(
    terms: Sequence[Term],
    intercepts: Any,
    links: Links,
    table: Table,
    responses: Sequence[Response],
) -> NativeModel:
    def build(setup: Setup) -> _core.Native:
        return _core.Native.kernel(terms, np.ravel(intercepts).tolist(), table.is_float32, setup)

    n_values = sum(term.vectors.size * len(term.kernels) + term.weights.size for term in terms)
    return vector_model(build, n_values, links, table, responses)


def vector_model(
    build: Callable[[Setup], _core.Native],
    n_values: int,
    links: Links,
    table: Table,
    responses: Sequence[Response],
    drawback: str | None = None,
) -> NativeModel:
    """Describe a model whose engine keeps a copy of `n_values` of its numbers."""
    _require_room(n_values)
    # Keeping ties takes time, and labels do not show them.
    shows_ties = not all(response.is_labels for response in responses)
    if sparse.issparse(table.data) and table.data.nnz < _LEAST_DENSITY * np.prod(table.data.shape):
        drawback = "X is very sparse"
    return NativeModel(
        lambda setup: build(setup._replace(keep_ties=setup.keep_ties and shows_ties)),
        links,
        table.chunks(),
        links.float32,
        copied_bytes=8 * n_values,
        drawback=drawback,
    )


def _require_room(n_values: int) -> None:
    if 8 * n_values > _core.Budget.MODEL_VECTORS:
        raise Unsupported(f"a copy of it would take over {_core.Budget.MODEL_VECTORS >> 20} MB")
