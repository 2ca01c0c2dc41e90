"""Scorers that call the model themselves, once for each pass."""

import functools
import math
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from enum import Enum
from types import MethodType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._inputs.data import Data
from .._inputs.row_dependence import RowDependence
from .._inputs.tables import Batch, Table, as_table
from .._inputs.targets import Part, Targets
from .._metrics.scorers import OpaqueScorer, targets_for
from .._models.conversion import on_an_array
from .._models.modules.torch_modules import in_evaluation_mode
from .collectors import OwnEstimates, start_collecting
from .jackknife import Bundles, count_bundles
from .progress import Advance
from .scores import Recording

_REPLAYED = ("predict", "predict_proba", "predict_log_proba", "decision_function", "score_samples")


class _Mode(Enum):
    """How a part of a pass's rows is scored."""

    MODEL = "The model predicts them again."
    REPLAY = "A stand-in answers with the predictions of the whole pass."
    NO_X = "The same, and X is not even built, as the scorer only hands it on."


class OpaqueScoring:
    """One such scorer, with the model and the rows that it scores."""

    def __init__(self, scorer: OpaqueScorer, model: Any, data: Data) -> None:
        self._name, self._model, self._table = scorer.name, model, data.table
        self._function = in_evaluation_mode(model, scorer.function)
        targets = targets_for(scorer, data.targets.writable)
        if data.is_scored is not None:
            # The scorer may not take weights at all, so rows of weight zero are hidden from it.
            has_weights = targets.weights is not None
            self._function = functools.partial(_without_weightless, self._function, has_weights)
        self._whole = Part(None, data.only_scored(targets))
        if converted := on_an_array(model, data.table):
            self._use_unless_noticed(*converted)

    def _use_unless_noticed(self, model: Any, array: Table) -> None:
        """Go on with a converted X, if the scorer does nothing with X but hand it to the model."""
        whole, replay = self._whole, self._pass_scorer(_Mode.NO_X)
        on_array = _PassScorer(self._function, model, array, whole, _Mode.MODEL)
        # The scorer works on the model itself, so it only objects to a stand-in or to the array.
        with suppress(Exception):
            expected, without_X = (
                replay(whole),
                replay(Part(np.arange(array.n_rows), whole.targets)),
            )
            if _are_close(without_X, expected) and _are_close(on_array(whole), expected):
                self._model, self._table = model, array

    def seconds_of_pass(self) -> float:
        started = time.perf_counter()
        self._pass_scorer(_Mode.MODEL)(self._whole)
        return time.perf_counter() - started

    def run(
        self,
        column_sets: list[list[int]],
        plan: _core.Plan,
        most_bundles: int,
        dependence: RowDependence,
        advance: Advance,
    ) -> OwnEstimates:
        mode, labels = _Mode.MODEL, plan.labels
        if labels is not None:
            # The scorer may need whole groups.
            kept = np.flatnonzero(labels != labels.max())
            mode = self._cheapest_mode(Part(kept, self._whole.targets.take(kept)))
        elif n_bundles := count_bundles(most_bundles):
            mode = self._cheapest_mode(Bundles(plan, 0, n_bundles, self._whole).without(0))
        score = self._pass_scorer(mode)
        collector = start_collecting(
            self._name, plan, len(column_sets), most_bundles, dependence, self._whole, score
        )
        rows, _, swaps, _ = score.batch
        for feature, columns in enumerate(column_sets):
            # Without columns, every pass is the baseline.
            for pass_index in range(plan.n_passes) if columns else ():
                score.start(Batch(rows, plan.donors(feature, pass_index), swaps, [columns]))
                collector.add(feature, pass_index, score)
                advance(len(rows))
            advance(0 if columns else plan.n_passes * len(rows))
        return collector.estimates()

    def _pass_scorer(self, mode: _Mode) -> "_PassScorer":
        return _PassScorer(self._function, self._model, self._table, self._whole, mode)

    def _cheapest_mode(self, part: Part) -> _Mode:
        """Return the first mode in which the scorer gives the scores that the model gives it."""
        direct, whole = self._pass_scorer(_Mode.MODEL), self._whole
        all_rows = direct(whole)
        for mode in (_Mode.NO_X, _Mode.REPLAY):
            replay = self._pass_scorer(mode)
            # The scorer works on the model itself, so it only objects to a stand-in or to the part.
            with suppress(Exception):
                if _are_close(replay(whole), all_rows) and _are_close(replay(part), direct(part)):
                    return mode
        return _Mode.MODEL


def _without_weightless(
    scorer: Callable[..., Any], passes_weights: bool, model: Any, X: Any, y: Any, sample_weight: Any
) -> Any:
    rows = np.flatnonzero(sample_weight)
    kept = Targets(y, sample_weight if passes_weights else None).take(rows)
    return scorer(model, as_table(X).build(Batch.untouched(rows)), kept.y, **kept.keywords)


class _PassScorer:
    """Scores the untouched rows, and then the pass that was last started, whole or in part."""

    def __init__(
        self, function: Callable[..., Any], model: Any, table: Table, whole: Part, mode: _Mode
    ) -> None:
        self._untouched = self.batch = Batch.untouched(table.all_rows)
        self._table, self._function, self._mode, self._tape = table, function, mode, _Tape()
        self._model = model if mode is _Mode.MODEL else _Replay(model, self._tape)
        self._given, self._whole, self._is_recorded = model, whole, False

    def start(self, batch: Batch) -> None:
        self.batch, self._is_recorded = batch, False

    def __call__(self, part: Part, is_undone: NDArray[np.bool_] | None = None, /) -> Any:
        if part.rows is None:
            return self._record(part)
        if self._mode is not _Mode.MODEL and not self._is_recorded:
            self._record(self._whole)
        self._tape.is_undone = is_undone
        if self._mode is _Mode.NO_X:
            return self._score(part, object())
        batch = self.batch
        if is_undone is not None:
            batch = batch._replace(donors=np.where(is_undone, batch.rows, batch.donors))
        return self._table.call(functools.partial(self._score, part), batch.take(part.rows))

    def recording(self) -> Recording | None:
        if self._mode is not _Mode.NO_X:
            return None
        if not self._is_recorded:
            self._record(self._whole)
        names = list(self._tape.outputs)

        def score(arrays: list[NDArray[Any]], targets: Targets) -> Any:
            tape = _Tape()
            tape.X, tape.outputs = object(), dict(zip(names, arrays, strict=True))
            tape.rows = np.arange(len(arrays[0]))
            return self._function(_Replay(self._given, tape), tape.X, targets.y, **targets.keywords)

        return Recording(list(self._tape.outputs.values()), score) if names else None

    def _record(self, whole: Part) -> Any:
        self._tape.outputs, self._is_recorded = {}, True
        if self.batch is self._untouched:
            self._tape.baseline = self._tape.outputs
        return self._table.call(functools.partial(self._score, whole), self.batch)

    def _score(self, part: Part, X: Any) -> Any:
        self._tape.X, (self._tape.rows, targets) = X, part
        try:
            return self._function(self._model, X, targets.y, **targets.keywords)
        finally:
            # Or two passes would be in memory while the next is built.
            self._tape.X = None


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
        self.baseline: dict[str, NDArray[Any]] = {}
        """The outputs for the untouched rows, which answer for the rows marked in `is_undone`."""
        self.is_undone: NDArray[np.bool_] | None = None

    def answer(self, name: str, method: Callable[..., Any], /, *args: Any, **keywords: Any) -> Any:
        if len(args) != 1 or args[0] is not self.X or keywords:
            return method(*args, **keywords)
        if self.rows is not None and name in self.outputs:
            output = self.outputs[name]
            if self.is_undone is not None:
                output = np.where(self.is_undone, self.baseline[name].T, output.T).T
            return output.take(self.rows, axis=0)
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
