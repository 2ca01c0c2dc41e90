"""Scores that Python computes, with their sampling error from a jackknife over groups of blocks."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._results.findings import Findings

Evaluate = Callable[[NDArray[np.intp] | None], Any]
"""Scores one pass on the given rows or on all. It returns a number, or a dict of numbers."""

N_GROUPS = 20


def kept_rows(plan: _core.Plan) -> NDArray[np.bool_]:
    """For each group of whole blocks, mark the rows outside it. There are none without blocks."""
    n_blocks, blocks = plan.n_blocks(0), plan.block_of_rows(0)
    if blocks is None or n_blocks < 2:
        return np.empty((0, 0), dtype=bool)
    n_groups = min(N_GROUPS, n_blocks)
    return blocks.astype(np.int64) * n_groups // n_blocks != np.arange(n_groups)[:, np.newaxis]


class Jackknife:
    """Collects one scorer's passes. A pass that is never added counts as the baseline."""

    def __init__(self, name: str, plan: _core.Plan, n_features: int, baseline: Evaluate) -> None:
        self._name, self._kept = name, kept_rows(plan)
        scores = baseline(None)
        self._keys = list(scores) if isinstance(scores, Mapping) else None
        self._baseline = self._vector(scores)
        self._no_interval = None
        try:
            self._before = self._influence(baseline, self._baseline)
        except Exception as error:
            # It has just scored all rows, so it is tied to them, as by an array of its own.
            self._no_interval = f"the scorer fails on a part of the rows ({error!r})"
            self._kept = self._kept[:0]
            self._before = self._influence(baseline, self._baseline)
        self._importances = np.zeros((n_features, plan.n_passes, len(self._baseline)))
        self._after = np.repeat(self._before[np.newaxis], n_features, axis=0)

    def add(self, feature: int, pass_index: int, evaluate: Evaluate) -> None:
        scores = self._vector(evaluate(None))
        self._importances[feature, pass_index] = self._baseline - scores
        change = self._influence(evaluate, scores) - self._before
        self._after[feature] += change / self._importances.shape[1]

    def findings(self) -> dict[str | None, Findings]:
        """Return the findings by the scorer's own keys, or under None if it gives one number."""
        found = {}
        for at, key in enumerate(self._keys or [None]):
            after = self._after[..., at]
            before = np.broadcast_to(self._before[:, at], after.shape)
            arrays = _core.findings_of_influence(
                self._baseline[at], self._importances[..., at], before, after
            )
            found[key] = Findings(**arrays, n_blocks=len(self._kept), no_interval=self._no_interval)
        return found

    def _influence(self, evaluate: Evaluate, scores: NDArray[np.float64]) -> NDArray[np.float64]:
        if not len(self._kept):
            return np.empty((0, len(scores)))
        without = np.array([self._vector(evaluate(np.flatnonzero(kept))) for kept in self._kept])
        share = self._kept.mean(axis=1, keepdims=True)
        influence = (scores - without) * share
        # Groups may differ in size, and a score that is a sum grows with it.
        return influence - (1 - share) * influence.sum(axis=0)

    def _vector(self, scores: Any) -> NDArray[np.float64]:
        values = [scores] if self._keys is None else [scores[key] for key in self._keys]
        try:
            return np.array([np.asarray(value).item() for value in values]) + 0.0
        except (TypeError, ValueError) as error:
            raise TypeError(
                f"scoring {self._name!r} must return a number, got {scores!r}."
            ) from error
