"""What both jackknives need to know about a scorer that runs in Python."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from .._inputs.targets import Part, Targets
from .._stats.intervals import Floats
from .._stats.jackknife import is_swamped_by_noise

# The first tell whether the order matters at all, and the further ones how much.
_FIRST_SHUFFLES, _FURTHER_SHUFFLES = 2, 10
# A sum in single precision moves this much with the order of its terms.
ROUNDING = 1e-5


class Recording(NamedTuple):
    """One pass's predictions, of which any rows can be scored in any mixture."""

    arrays: list[NDArray[Any]]
    """Each has an entry for every row of X."""
    score: Callable[[list[NDArray[Any]], Targets], Any]


class Evaluate(Protocol):
    def recording(self) -> Recording | None:
        """Return None if the scorer needs X itself."""

    def __call__(self, part: Part, is_undone: NDArray[np.bool_] | None = None, /) -> Any:
        """Score one pass on a part of the rows, and return a number or a dict of numbers.

        `is_undone` marks, among all rows, those that are to keep their own values.
        """


class ScoreReader:
    """Turns what a scorer returns into a number for each of its own keys."""

    def __init__(self, name: str, baseline_scores: Any) -> None:
        self.name = name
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
                f"scoring {self.name!r} must return a number, got {scores!r}."
            ) from error


def with_weights_of_swaps(targets: Targets, weights: Floats) -> Targets:
    """Replace the rows' weights, but keep their total, as a score may be a sum."""
    if targets.weights is None or not weights.any():
        return targets
    return Targets(targets.y, weights * (targets.weights.sum() / weights.sum()))


def why_order_matters(
    reader: ScoreReader, whole: Part, baseline: Evaluate, without_each: Floats
) -> str | None:
    """Say why random rows cannot be deleted, if the score depends on where each row stands."""
    targets = whole.targets
    if targets.y is None or len(without_each) < 2:
        return None
    rng = np.random.RandomState(0)

    def shuffled_score() -> list[float]:
        order = rng.permutation(len(targets.values))
        part = Part(order if whole.rows is None else whole.rows[order], targets.take(order))
        return reader.numbers(baseline(part))

    scores = [shuffled_score() for _ in range(_FIRST_SHUFFLES)]
    if np.allclose(scores, reader.baseline, rtol=ROUNDING, atol=0):
        return None
    scores += [shuffled_score() for _ in range(_FURTHER_SHUFFLES)]
    if not is_swamped_by_noise(reader.baseline, without_each, np.array(scores)):
        return None
    return (
        "the score changes with the order of the rows. If it is a mean over queries, or follows "
        "time, pass groups or time"
    )
