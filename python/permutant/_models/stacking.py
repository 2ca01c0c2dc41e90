"""Tests whether a model predicts each row by itself, so that passes may share a call.

Stacked calls also skip rows that a swap leaves as they are. Both give wrong numbers for a model
that uses statistics of its batch, the order of its rows, or chance.
"""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .._inputs.tables import Batch, PandasTable, Table
from .classes import PREDICTING, is_instance, library_of
from .model import Model
from .modules.torch_modules import has_only_stock_layers
from .outputs import Channels, Outputs

_PROBE_ROWS = 512
# The code of these libraries mixes rows only in ways that a few rows show, as by drawing at random.
_KNOWN_LIBRARIES = ("sklearn", "lightgbm", "xgboost", "catboost", "imblearn", "permutant")
# Functions under these names run only while a model is fitted.
_FIT_ONLY_SETTINGS = ("score_func", "scoring", "objective", "eval_metric", "importance_getter")


def seconds_of_call(
    predict: Callable[[Batch], Channels],
    model: Model,
    table: Table,
    outputs: Outputs,
    baseline: Channels,
) -> float | None:
    """Return the seconds of a tiny call, or None unless rows are independent and repeatable.

    A shuffled sample with repeats exposes order and chance, and two rows alone expose most
    statistics of the batch. Code of the user's own must also pass on whole passes.
    """
    rng = np.random.default_rng(0)

    def reproduces(batch: Batch, expected: Channels) -> bool:
        found = _unless_refused(partial(predict, batch))
        return found is not None and outputs.agree(found, expected, typical=baseline)

    sample = rng.integers(table.n_rows, size=min(_PROBE_ROWS, table.n_rows // 2 + 2))
    for rows in (np.append(sample, sample[0]), rng.choice(table.n_rows, 2, replace=False)):
        started = time.perf_counter()
        if not reproduces(Batch.untouched(rows), baseline[:, rows]):
            return None
        seconds = time.perf_counter() - started
    # Outside pandas, the codes of a category may depend on the rows of the batch.
    has_fixed_codes = isinstance(table, PandasTable) or not table.categorical_columns
    if has_fixed_codes and runs_only_known_code(model.given):
        return seconds
    half = np.sort(rng.permutation(table.n_columns)[: -(-table.n_columns // 2)]).tolist()
    swapped = Batch.swapping(table.all_rows, rng.permutation(table.all_rows), half)
    whole = _unless_refused(partial(predict, swapped))
    if whole is None:
        return None
    for batch, expected in [(Batch.untouched(table.all_rows), baseline), (swapped, whole)]:
        # Every row meets other neighbours, and some meet themselves, as in stacked passes.
        shuffled = rng.permutation(table.n_rows)
        small, large = np.split(shuffled, [table.n_rows // 3 + 1])
        for rows in filter(len, (np.tile(small, 2), large)):
            if not reproduces(batch.take(rows), expected[:, rows]):
                return None
    return seconds


def runs_only_known_code(model: Any) -> bool:
    if is_instance(model, "torch.nn", "Module"):
        return has_only_stock_layers(model)
    if library_of(model) not in _KNOWN_LIBRARIES:
        return False
    settings = model.get_params(deep=False) if hasattr(model, "get_params") else {}
    inner = [getattr(model, "best_estimator_", None)]
    inner += [value for name, value in settings.items() if name not in _FIT_ONLY_SETTINGS]
    is_patched = any(map(callable, map(getattr(model, "__dict__", {}).get, PREDICTING)))
    return not is_patched and all(map(_is_known_setting, inner))


def _is_known_setting(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return all(map(_is_known_setting, value))
    if isinstance(value, np.ufunc | type):
        return True
    is_code = callable(value) or any(hasattr(value, name) for name in PREDICTING)
    return not is_code or runs_only_known_code(value)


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
