"""Scorers that call the model themselves, once for each pass."""

import functools
import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from enum import Enum
from types import MethodType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._inputs.scoring import OpaqueScorer
from .._inputs.tables import Batch
from .._results.findings import Findings
from .jackknife import Evaluate, Jackknife, count_groups, group_of_rows
from .study import Study

_REPLAYED = ("predict", "predict_proba", "predict_log_proba", "decision_function", "score_samples")


class _Mode(Enum):
    """How a part of a pass's rows is scored."""

    MODEL = "The model predicts them again."
    REPLAY = "A stand-in answers with the predictions of the whole pass."
    NO_X = "The same, and X is not even built, as the scorer only hands it on."


def score_opaquely(
    study: Study,
    scorer: OpaqueScorer,
    plan: _core.Plan,
    most_groups: int,
    advance: Callable[[int], None],
) -> dict[str | None, Findings]:
    table, whole = study.table, Batch.untouched(study.table.all_rows)
    mode = _Mode.MODEL
    if n_groups := count_groups(most_groups):
        mode = _cheapest_mode(
            study, scorer, whole, np.flatnonzero(group_of_rows(plan, 0, n_groups))
        )
    baseline = _evaluator(study, scorer, whole, mode)
    jackknife = Jackknife(scorer.name, plan, len(study.features.columns), most_groups, baseline)
    for feature, columns in enumerate(study.features.columns):
        for pass_index in range(plan.n_passes):
            batch = Batch.swapping(table.all_rows, plan.donors(feature, pass_index), columns)
            jackknife.add(feature, pass_index, _evaluator(study, scorer, batch, mode))
            advance(table.n_rows)
    return jackknife.findings()


def _evaluator(study: Study, scorer: OpaqueScorer, batch: Batch, mode: _Mode) -> Evaluate:
    recorded: dict[str, Any] = {}

    def evaluate(rows: NDArray[np.intp] | None) -> Any:
        targets = study.model.targets if rows is None else study.model.targets.take(rows)

        def score(X: Any) -> Any:
            model = study.model.given
            model = model if mode is _Mode.MODEL else _Replay(model, X, recorded, rows)
            return scorer.function(model, X, targets.y, **targets.keywords)

        if rows is None:
            return study.table.call(score, batch)
        return score(object()) if mode is _Mode.NO_X else study.table.call(score, batch.take(rows))

    return evaluate


def _cheapest_mode(
    study: Study, scorer: OpaqueScorer, batch: Batch, rows: NDArray[np.intp]
) -> _Mode:
    """Return the first mode in which the scorer gives the scores that it gives with the model."""
    direct = _evaluator(study, scorer, batch, _Mode.MODEL)
    all_rows = direct(None)
    for mode in (_Mode.NO_X, _Mode.REPLAY):
        replayed = _evaluator(study, scorer, batch, mode)
        # The scorer works on the model itself, so it only objects to a stand-in or to the part.
        with suppress(Exception):
            if _are_close(replayed(None), all_rows) and _are_close(replayed(rows), direct(rows)):
                return mode
    return _Mode.MODEL


def _are_close(first: Any, second: Any) -> bool:
    if isinstance(first, Mapping):
        return all(_are_close(first[key], second[key]) for key in first)
    return math.isclose(first, second, rel_tol=1e-9)


class _Replay:
    """Stands in for a model: records its predictions for all rows, then answers for some of them.

    Any call on other input goes to the model.
    """

    def __init__(
        self, model: Any, X: Any, recorded: dict[str, Any], rows: NDArray[np.intp] | None
    ) -> None:
        self.__state = model, X, recorded, rows

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        return self.__answer("__call__", self.__state[0], *args, **keywords)

    def __getattr__(self, name: str) -> Any:
        model = self.__state[0]
        attribute = getattr(model, name)
        if name == "score" and isinstance(attribute, MethodType):
            return MethodType(attribute.__func__, self)
        if name not in _REPLAYED:
            return attribute
        return functools.wraps(attribute)(functools.partial(self.__answer, name, attribute))

    def __answer(self, name: str, method: Callable[..., Any], *args: Any, **keywords: Any) -> Any:
        _, X, recorded, rows = self.__state
        if len(args) != 1 or args[0] is not X or keywords:
            return method(*args, **keywords)
        if rows is not None:
            return recorded[name].take(rows, axis=0) if name in recorded else method(X)
        output = method(X)
        if isinstance(output, np.ndarray):
            recorded[name] = output.copy()
        return output
