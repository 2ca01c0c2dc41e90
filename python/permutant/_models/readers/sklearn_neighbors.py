"""Reads scikit-learn's k nearest neighbours."""

import copy
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn import config_context, get_config
from sklearn.utils import check_array

from ... import _core
from ..._core import Comparison, Step
from ..._inputs.tables import Batch, Table
from ..._threads import ONE_THREAD
from ..native import Links, NativeModel, Reader, Setup, Unsupported
from ..outputs import Response
from .vectors import Floats, as_floats, vector_model

_COMPARISONS = {
    **dict.fromkeys(("euclidean", "l2"), Comparison.SQUARED_DIFFERENCE),
    **dict.fromkeys(("manhattan", "cityblock", "l1"), Comparison.ABSOLUTE_DIFFERENCE),
}
# The engine's time to rank them grows with the square of their number.
_MOST_NEIGHBORS = 400


class _Neighbors(NamedTuple):
    rows: Floats
    targets: NDArray[np.uint32] | Floats
    """Each training row's class, or a row of its values."""
    n_outputs: int
    comparison: Comparison
    n_neighbors: int
    by_distance: bool
    rounding: float
    """How far the model's distances may be off, as a share of their size and the row's."""
    ask: Callable[[Floats], Floats]
    """The model's own outputs, for rows whose last neighbour is tied with the next."""


def _read(model: Any, table: Table, responses: Sequence[Response]) -> NativeModel:
    metric, settings = model.effective_metric_, model.effective_metric_params_
    if not isinstance(metric, str) or metric not in _COMPARISONS or settings.get("w") is not None:
        raise Unsupported("its metric is neither Euclidean nor Manhattan")
    if callable(model.weights):
        raise Unsupported("its weights are code")
    # What the model makes of X decides how it searches, and so how it breaks ties.
    like = check_array(table.build(Batch.untouched(table.all_rows[:1])), accept_sparse="csr")
    is_single = np.float32 in (like.dtype, model._fit_X.dtype)
    if not hasattr(model, "classes_"):
        targets = as_floats(model._y).reshape(len(model._y), -1)
        n_outputs, links = targets.shape[1], Links(predict=(), float32=is_single)
    elif model.outputs_2d_:
        raise Unsupported("it predicts several labels for each row")
    else:
        targets, n_outputs = model._y.astype(np.uint32), len(model.classes_)
        links = Links((Step.argmax(n_outputs),), (), n_scores=n_outputs, float32=is_single)
    neighbors = _Neighbors(
        as_floats(model._fit_X),
        targets,
        n_outputs,
        _COMPARISONS[metric],
        model.n_neighbors,
        by_distance=model.weights == "distance",
        rounding=_rounding(table.n_columns, is_single=is_single),
        ask=_asking(model, like),
    )
    # Shares of equal votes tie exactly by themselves.
    needs_care = neighbors.by_distance or not hasattr(model, "classes_")

    def build(setup: Setup) -> _core.Native:
        setup = setup._replace(keep_ties=setup.keep_ties and needs_care)
        return _core.Native.neighbors(neighbors, table.is_float32, setup)

    return vector_model(build, neighbors.rows.size, links, table, responses, _drawback(model))


def _rounding(n_columns: int, *, is_single: bool) -> float:
    """Bound the error of a distance. scikit-learn adds up even single precision in double."""
    of_sum = 4 * (n_columns + 4) * float(np.finfo(np.float64).eps)
    return of_sum + (4 * float(np.finfo(np.float32).eps) if is_single else 0)


def _asking(model: Any, like: Any) -> Callable[[Floats], Floats]:
    """Return what predicts rows as the model does when they come in the type of `like`."""
    nameless = copy.copy(model)
    nameless.__dict__.pop("feature_names_in_", None)
    nameless.n_jobs, config = 1, get_config()
    predict = nameless.predict_proba if hasattr(model, "classes_") else nameless.predict

    def ask(rows: Floats) -> Floats:
        given = type(like)(rows) if sparse.issparse(like) else rows
        # Several threads would break ties by the size of the batch. Any of ours may be asking.
        with ONE_THREAD.for_python(), config_context(**config):
            return as_floats(predict(given.astype(like.dtype))).reshape(len(rows), -1)

    return ask


def _drawback(model: Any) -> str | None:
    if model.n_neighbors > _MOST_NEIGHBORS:
        return "so many neighbours are ranked"
    # The engine looks at every training row. A tree looks at about 2.5 times as many for each
    # further column.
    n_visited = 250 * 2.5 ** min(model.n_features_in_, 32)
    if model._fit_method != "brute" and model.n_samples_fit_ > n_visited:
        return "a tree searches many rows of few columns"
    return None


READERS: dict[str, Reader] = dict.fromkeys(("KNeighborsClassifier", "KNeighborsRegressor"), _read)
