"""Sets up the callback engine, after testing whether the model's rows may be stacked."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from .. import _core
from .._inputs.tables import Batch, Table
from .model import Model
from .outputs import Channels, Outputs

_BATCH_BYTES = 8 << 20
_PROBE_ROWS = 512


@dataclass(frozen=True)
class Callback:
    source: _core.Callback
    baseline: Channels
    is_stacked: bool
    pass_seconds: float
    """About what one pass costs once calls are stacked."""


def prepare_callback(model: Model, table: Table, outputs: Outputs) -> Callback:
    def predict(*batch: object) -> Channels:
        return outputs.predict(model, table, Batch._make(batch))

    started = time.perf_counter()
    baseline = predict(*Batch.untouched(table.all_rows))
    seconds = time.perf_counter() - started
    rounding = _rounding(baseline, outputs)
    call_seconds = _probe(model, table, outputs, baseline)
    batch_rows = None
    if call_seconds is not None:
        batch_rows = min(table.batch_rows, _BATCH_BYTES // table.row_bytes)
        seconds -= min(seconds, call_seconds) * max(0, 1 - table.n_rows / max(1, batch_rows))
    source = _core.Callback(
        predict, table.codes, baseline, batch_rows, rounding if batch_rows else 0
    )
    return Callback(source, baseline, batch_rows is not None, seconds)


def _rounding(baseline: Channels, outputs: Outputs) -> float:
    """Return how far the order of a sum may move a prediction."""
    step = float(np.finfo(np.float32 if outputs.is_float32 else np.float64).eps)
    finite = baseline[np.isfinite(baseline)]
    return min(8 * step * np.abs(finite).max(), 1e-5 * finite.std())


def _probe(model: Model, table: Table, outputs: Outputs, baseline: Channels) -> float | None:
    """Return the seconds of a tiny call, or None unless rows are independent and repeatable.

    A shuffled sample with repeats exposes order and chance, and two rows alone expose statistics
    of the batch.
    """
    rng = np.random.default_rng(0)
    sample = rng.integers(table.n_rows, size=min(_PROBE_ROWS, table.n_rows // 2 + 2))
    seconds = 0.0
    for rows in (np.append(sample, sample[0]), rng.choice(table.n_rows, 2, replace=False)):
        started = time.perf_counter()
        found = _unless_refused(partial(outputs.predict, model, table, Batch.untouched(rows)))
        seconds = time.perf_counter() - started
        if found is None or not outputs.agree(found, baseline[:, rows], baseline):
            return None
    return seconds


def _unless_refused(predict: Callable[[], Channels]) -> Channels | None:
    """Return None if the model insists on all its rows, which it then does every time."""
    with np.errstate(all="ignore"):
        try:
            return predict()
        except Exception:
            try:
                predict()
            except Exception:
                return None
            raise
