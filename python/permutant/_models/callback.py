"""Sets up the callback engine, after testing whether the model's rows may be stacked."""

import time
from contextlib import nullcontext
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn import config_context

from .. import _core
from .._inputs.tables import Batch, PolarsTable, Table
from .classes import library_of
from .conversion import on_an_array
from .model import Model
from .outputs import Channels, Outputs, typical_spread
from .predictor import Predictor
from .stacking import seconds_of_call

# The usual batch, and that of a model with many members.
_INPUT_BYTES, _ENSEMBLE_BYTES = _core.Budget.BATCH // 12, _core.Budget.BATCH // 3
_MANY_MEMBERS = 16
# A larger pass is sent in pieces, so that neither it nor the model's copies of it fill memory.
_PIECE_BYTES = _core.Budget.BATCH // 6
# What a batch of a frame may take beyond one copy of X.
_SPARE_BYTES = _core.Budget.BATCH
_CACHE_BYTES = 4 << 20
_FEW_ROWS, _USUAL_ROWS, _MANY_ROWS = 2048, 8192, 32768
# These only check their input for NaN, and compute nothing that a later step would check.
_PLAIN_MODULES = ("linear_model", "svm", "neural_network", "discriminant_analysis", "naive_bayes")


class Stacking(NamedTuple):
    batch_rows: int
    """Passes are stacked up to this many rows."""
    piece_rows: int
    """Longer passes go in pieces of this size."""


def prepare_callback(model: Model, table: Table, outputs: Outputs, *, sees_ties: bool) -> Predictor:
    library, module, *_ = *type(model.given).__module__.split("."), ""
    is_plain = library == "sklearn" and module in _PLAIN_MODULES

    def predict(*parts: object) -> Channels:
        # Swaps only move values that the model has accepted in the baseline.
        with config_context(assume_finite=True) if is_plain else nullcontext():
            return outputs.predict(model, table, Batch._make(parts))

    started = time.perf_counter()
    baseline = outputs.predict(model, table, Batch.untouched(table.all_rows))
    seconds = time.perf_counter() - started
    if converted := on_an_array(model.given, table):
        nameless, array, started = Model(converted[0]), converted[1], time.perf_counter()
        found = outputs.predict(nameless, array, Batch.untouched(table.all_rows))
        if outputs.agree(found, baseline):
            model, table, seconds = nameless, array, time.perf_counter() - started
    call_seconds = seconds_of_call(
        partial(outputs.predict, model, table), model, table, outputs, baseline
    )
    if call_seconds is None:
        source = _core.Callback(predict, table.codes, baseline)
        return Predictor(source, baseline, seconds, is_stacked=False)
    batch_rows = count_batch_rows(model.given, table, len(baseline))
    is_quick_to_build = isinstance(table, PolarsTable) or isinstance(table.data, np.ndarray)
    piece_bytes = _CACHE_BYTES if is_quick_to_build else _PIECE_BYTES
    piece_rows = (
        table.n_rows if table.swaps_in_place else max(batch_rows, piece_bytes // table.row_bytes)
    )
    seconds -= min(seconds, call_seconds) * max(0, 1 - table.n_rows / max(1, batch_rows))
    source = _core.Callback(
        predict,
        table.codes,
        baseline,
        stacking=Stacking(batch_rows, piece_rows),
        rounding=rounding_of(baseline, outputs),
        sees_ties=sees_ties,
    )
    return Predictor(source, baseline, seconds)


def count_batch_rows(estimator: Any, table: Table, n_channels: int) -> int:
    """Return enough rows to spread the fixed cost of a call, and few enough to stay in cache.

    Timing the model would make the batches, and so the last bits, differ from run to run. A
    model's temporary arrays are taken to be as wide as its fitted matrices instead.
    """
    has_slow_calls = library_of(estimator) == "sklearn" or table.labels is not None
    final = estimator.steps[-1][1] if hasattr(estimator, "steps") else estimator
    fitted = getattr(final, "__dict__", {})
    parts = [
        part for each in fitted.values() for part in (each[:16] if type(each) is list else [each])
    ]
    widths = [max(part.shape) for part in parts if isinstance(part, np.ndarray) and part.ndim == 2]
    in_cache = max(_FEW_ROWS, _CACHE_BYTES // (8 * max([1, *widths])))
    most = _MANY_ROWS if has_slow_calls else _USUAL_ROWS
    fitting = _INPUT_BYTES // table.row_bytes
    if type(members := fitted.get("estimators_")) is list and len(members) >= _MANY_MEMBERS:
        # Each member adds to the fixed cost of a call.
        most, fitting = (
            max(most, _INPUT_BYTES // (8 * n_channels)),
            _ENSEMBLE_BYTES // table.row_bytes,
        )
    if table.labels is not None:
        # On each call a model checks every column of a frame, which costs as much as many rows.
        fitting = max(fitting, min(_FEW_ROWS, table.n_rows + _SPARE_BYTES // table.row_bytes))
    return min(most, in_cache, fitting)


def rounding_of(baseline: Channels, outputs: Outputs) -> float:
    """Return how far the order of a sum may move a prediction."""
    step = float(np.finfo(np.float32 if outputs.is_float32 else np.float64).eps)
    finite = baseline[np.isfinite(baseline)]
    spread = typical_spread(finite[np.newaxis]).item()
    return float(min(8 * step * np.abs(finite).max(), 1e-5 * spread))
