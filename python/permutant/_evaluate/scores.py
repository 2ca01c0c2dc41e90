"""What both jackknives need to know about a scorer that runs in Python."""

from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from .._inputs.targets import Part
from .._stats.intervals import Floats
from .._stats.jackknife import is_swamped_by_noise

_N_SHUFFLES = 2


class Evaluate(Protocol):
    def __call__(self, part: Part, is_undone: NDArray[np.bool_] | None = None, /) -> Any:
        """Score one pass on a part of the rows, and return a number or a dict of numbers.

        `is_undone` marks, among all rows, those that are to keep their own values.
        """


class ScoreReader:
    """Turns what a scorer returns into a number for each of its own keys."""

    def __init__(self, name: str, baseline_scores: Any) -> None:
        self._name = name
        self._keys = list(baseline_scores) if isinstance(baseline_scores, Mapping) else None
        self.baseline: Floats = np.array(self.numbers(baseline_scores))

    @property
    def keys(self) -> list[Any]:
        """The scorer's own keys, or None alone if it gives one number."""
        return self._keys or [None]

    def numbers(self, scores: Any) -> list[float]:
        if self._keys is None and isinstance(scores, float):
            return [scores + 0.0]
        values = [scores] if self._keys is None else [scores[key] for key in self._keys]
        try:
            return [float(np.asarray(value).item() + 0.0) for value in values]
        except (TypeError, ValueError) as error:
            raise TypeError(
                f"scoring {self._name!r} must return a number, got {scores!r}."
            ) from error


def why_order_matters(
    reader: ScoreReader, whole: Part, baseline: Evaluate, without_each: Floats
) -> str | None:
    """Say why random rows cannot be deleted, if the score depends on where each row stands."""
    targets = whole.targets
    if targets.y is None or len(without_each) < 2:
        return None
    rng, shuffled = np.random.RandomState(0), []
    for _ in range(_N_SHUFFLES):
        order = rng.permutation(len(targets.values))
        part = Part(order if whole.rows is None else whole.rows[order], targets.take(order))
        shuffled.append(reader.numbers(baseline(part)))
    if not is_swamped_by_noise(reader.baseline, without_each, np.array(shuffled)):
        return None
    return (
        "the score changes with the order of the rows. If it is a mean over queries, or follows "
        "time, pass groups or time"
    )
