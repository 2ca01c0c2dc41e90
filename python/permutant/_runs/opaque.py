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
from .._inputs.scoring import OpaqueScorer, targets_for
from .._inputs.tables import Batch
from .._inputs.targets import Part
from .._results.findings import Findings
from .jackknife import Groups, Jackknife, count_groups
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
    table, mode = study.table, _Mode.MODEL
    whole = Part(None, targets_for(scorer, study.model.targets))
    if n_groups := count_groups(most_groups):
        mode = _cheapest_mode(study, scorer, Groups(plan, 0, n_groups, whole).without(0))
    evaluate, n_features = _Evaluator(study, scorer, mode), len(study.features.columns)
    jackknife = Jackknife(scorer.name, plan, n_features, most_groups, whole, evaluate)
    rows, _, swaps, _ = evaluate.batch
    for feature, columns in enumerate(study.features.columns):
        for pass_index in range(plan.n_passes):
            evaluate.batch = Batch(rows, plan.donors(feature, pass_index), swaps, [columns])
            jackknife.add(feature, pass_index, evaluate)
            advance(table.n_rows)
    return jackknife.findings()


class _Evaluator:
    """Scores the pass in `batch`: first all of it, and then any parts."""

    def __init__(self, study: Study, scorer: OpaqueScorer, mode: _Mode) -> None:
        self.batch = Batch.untouched(study.table.all_rows)
        self._table, self._function, self._mode = study.table, scorer.function, mode
        self._tape, model = _Tape(), study.model.given
        self._model = model if mode is _Mode.MODEL else _Replay(model, self._tape)

    def __call__(self, part: Part) -> Any:
        if part.rows is None:
            self._tape.outputs.clear()
            batch = self.batch
        elif self._mode is _Mode.NO_X:
            return self._score(part, object())
        else:
            batch = self.batch.take(part.rows)
        return self._table.call(functools.partial(self._score, part), batch)

    def _score(self, part: Part, X: Any) -> Any:
        self._tape.X, (self._tape.rows, targets) = X, part
        try:
            return self._function(self._model, X, targets.y, **targets.keywords)
        finally:
            # Or two passes would be in memory while the next is built.
            self._tape.X = None


def _cheapest_mode(study: Study, scorer: OpaqueScorer, part: Part) -> _Mode:
    """Return the first mode in which the scorer gives the scores that it gives with the model."""
    direct = _Evaluator(study, scorer, _Mode.MODEL)
    whole = Part(None, targets_for(scorer, study.model.targets))
    all_rows = direct(whole)
    for mode in (_Mode.NO_X, _Mode.REPLAY):
        replayed = _Evaluator(study, scorer, mode)
        # The scorer works on the model itself, so it only objects to a stand-in or to the part.
        with suppress(Exception):
            if _are_close(replayed(whole), all_rows) and _are_close(replayed(part), direct(part)):
                return mode
    return _Mode.MODEL


def _are_close(first: Any, second: Any) -> bool:
    if isinstance(first, Mapping):
        return all(_are_close(first[key], second[key]) for key in first)
    return math.isclose(first, second, rel_tol=1e-9)


class _Tape:
    """Records a model's predictions for all rows of `X`, then answers for some `rows` of them."""

    def __init__(self) -> None:
        self.X: Any = None
        self.rows: NDArray[np.intp] | None = None
        self.outputs: dict[str, NDArray[Any]] = {}

    def answer(self, name: str, method: Callable[..., Any], /, *args: Any, **keywords: Any) -> Any:
        if len(args) != 1 or args[0] is not self.X or keywords:
            return method(*args, **keywords)
        if self.rows is not None and name in self.outputs:
            return self.outputs[name].take(self.rows, axis=0)
        output = method(self.X)
        if self.rows is None and isinstance(output, np.ndarray):
            self.outputs[name] = output.copy()
        return output


class _Replay:
    """Stands in for a model, whose predictions for the scorer's own X go through a tape."""

    def __init__(self, model: Any, tape: _Tape) -> None:
        self.__model, self.__tape = model, tape

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        return self.__tape.answer("__call__", self.__model, *args, **keywords)

    def __getattr__(self, name: str) -> Any:
        attribute = getattr(self.__model, name)
        if name == "score" and isinstance(attribute, MethodType):
            return MethodType(attribute.__func__, self)
        if name not in _REPLAYED:
            return attribute
        taped = functools.wraps(attribute)(functools.partial(self.__tape.answer, name, attribute))
        setattr(self, name, taped)
        return taped
