"""Scorers that call the model themselves, once for each pass."""

import functools
import math
from collections.abc import Callable, Mapping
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


def score_opaquely(
    study: Study,
    scorer: OpaqueScorer,
    plan: _core.Plan,
    most_groups: int,
    advance: Callable[[int], None],
) -> dict[str | None, Findings]:
    table, whole = study.table, Batch.untouched(study.table.all_rows)
    replays = False
    if n_groups := count_groups(most_groups):
        replays = _can_replay(
            study, scorer, whole, np.flatnonzero(group_of_rows(plan, 0, n_groups))
        )
    baseline = _evaluator(study, scorer, whole, replays)
    jackknife = Jackknife(scorer.name, plan, len(study.features.columns), most_groups, baseline)
    for feature, columns in enumerate(study.features.columns):
        for pass_index in range(plan.n_passes):
            batch = Batch.swapping(table.all_rows, plan.donors(feature, pass_index), columns)
            jackknife.add(feature, pass_index, _evaluator(study, scorer, batch, replays))
            advance(table.n_rows)
    return jackknife.findings()


def _evaluator(study: Study, scorer: OpaqueScorer, batch: Batch, replays: bool) -> Evaluate:
    recorded: dict[str, Any] = {}

    def evaluate(rows: NDArray[np.intp] | None) -> Any:
        targets, part = study.model.targets, batch
        if rows is not None:
            targets, part = targets.take(rows), batch.take(rows)

        def score(X: Any) -> Any:
            model = _Replay(study.model.given, X, recorded, rows) if replays else study.model.given
            return scorer.function(model, X, targets.y, **targets.keywords)

        return study.table.call(score, part)

    return evaluate


def _can_replay(study: Study, scorer: OpaqueScorer, batch: Batch, rows: NDArray[np.intp]) -> bool:
    """Tell if the scorer gives the same scores with a stand-in as with the model."""
    direct, replayed = (_evaluator(study, scorer, batch, replays) for replays in (False, True))
    all_rows = direct(None)
    try:
        return _are_close(replayed(None), all_rows) and _are_close(replayed(rows), direct(rows))
    except Exception:
        # The scorer works on the model itself, so it only objects to the stand-in or to the part.
        return False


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
            return recorded[name][rows] if name in recorded else method(X)
        output = method(X)
        if isinstance(output, np.ndarray):
            recorded[name] = output.copy()
        return output
