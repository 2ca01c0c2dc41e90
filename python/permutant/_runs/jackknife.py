"""Scores that Python computes, with their sampling error from a jackknife over groups of blocks."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import config_context

from .. import _core
from .._results.findings import Findings

Evaluate = Callable[[NDArray[np.intp] | None], Any]
"""Scores one pass on the given rows or on all. It returns a number, or a dict of numbers."""

N_GROUPS = 20


def group_of_rows(plan: _core.Plan, feature: int, n_groups: int) -> NDArray[np.int64]:
    """Join a feature's blocks into groups of nearly equal size."""
    blocks = plan.block_of_rows(feature)
    assert blocks is not None
    return blocks.astype(np.int64) * n_groups // (int(blocks.max()) + 1)


def count_groups(most: int) -> int:
    return min(N_GROUPS, most) if most > 1 else 0


class Jackknife:
    """Collects one scorer's passes. A pass that is never added counts as the baseline."""

    def __init__(
        self, name: str, plan: _core.Plan, n_features: int, most_groups: int, baseline: Evaluate
    ) -> None:
        self._name, self._plan, self._n_groups = name, plan, count_groups(most_groups)
        scores = baseline(None)
        self._keys = list(scores) if isinstance(scores, Mapping) else None
        self._baseline, self._no_interval = self._vector(scores), None
        distinct = range(1 if plan.is_shared else n_features)
        try:
            before = np.array([self._influence(at, baseline, self._baseline) for at in distinct])
        except Exception as error:
            # It has just scored all rows, so it is tied to them, as by an array of its own.
            self._no_interval = f"the scorer fails on a part of the rows ({type(error).__name__})"
            self._n_groups, before = 0, np.empty((1, 0, len(self._baseline)))
        self._before = np.broadcast_to(before, (n_features, *before.shape[1:]))
        self._after = self._before.copy()
        self._importances = np.zeros((n_features, plan.n_passes, len(self._baseline)))

    def add(self, feature: int, pass_index: int, evaluate: Evaluate) -> None:
        scores = self._vector(evaluate(None))
        self._importances[feature, pass_index] = self._baseline - scores
        change = self._influence(feature, evaluate, scores) - self._before[feature]
        self._after[feature] += change / self._plan.n_passes

    def findings(self) -> dict[str | None, Findings]:
        """Return the findings by the scorer's own keys, or under None if it gives one number."""
        found, n_blocks = {}, np.full(len(self._after), self._n_groups)
        for at, key in enumerate(self._keys or [None]):
            parts = (each[..., at] for each in (self._importances, self._before, self._after))
            arrays = _core.findings_of_influence(self._baseline[at], *parts)
            found[key] = Findings(
                **arrays,
                n_blocks=n_blocks,
                shares_blocks=self._plan.is_shared,
                no_interval=self._no_interval,
            )
        return found

    def _influence(
        self, feature: int, evaluate: Evaluate, scores: NDArray[np.float64]
    ) -> NDArray[np.float64]:
        if not self._n_groups:
            return np.empty((0, len(scores)))
        groups = group_of_rows(self._plan, feature, self._n_groups)
        kept = (np.flatnonzero(groups != group) for group in range(self._n_groups))
        # The whole pass has just been checked.
        with config_context(assume_finite=True, skip_parameter_validation=True):
            without = np.array([self._vector(evaluate(rows)) for rows in kept])
        share = np.bincount(groups)[:, np.newaxis] / len(groups)
        influence = (scores - without) * (1 - share)
        # Groups may differ in size, and a score that is a sum grows with it.
        return influence - share * influence.sum(axis=0)

    def _vector(self, scores: Any) -> NDArray[np.float64]:
        values = [scores] if self._keys is None else [scores[key] for key in self._keys]
        try:
            return np.array([np.asarray(value).item() for value in values]) + 0.0
        except (TypeError, ValueError) as error:
            raise TypeError(
                f"scoring {self._name!r} must return a number, got {scores!r}."
            ) from error
