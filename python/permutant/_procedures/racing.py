"""Drops hopeless features after their first passes.

Blocks of two, four and eight rows nest, so each look is a whole test. A look only ever drops a
feature, which can only raise its p-value.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from .. import _core
from .._evaluate.donors import Donors
from .._evaluate.runners import EngineRunner, Estimates, Runner
from .._stats.screening import screening_p_values

# After this many passes, a feature goes on only with a p-value below this.
_LOOKS = ((1, 0.5), (3, 0.1))


def race(runner: Runner, donors: Donors) -> list[tuple[list[int], Estimates]]:
    """Schedule a run. The importances of passes that a dropped feature missed are NaN."""
    remembered, parts = _LOOKS[-1][0], list[tuple[list[int], Estimates]]()
    predictor = runner.predictor if isinstance(runner, EngineRunner) else None
    for features in donors.partition(runner.features):
        if predictor is None or not isinstance(predictor.source, _core.Callback):
            parts += _race(features, donors, runner)
            continue
        # A callback keeps the early passes, so that a later look does not pay for them again.
        size = max(1, _core.Budget.REMEMBERED_PASSES // (remembered * predictor.baseline.nbytes))
        for start in range(0, len(features), size):
            predictor.source.remember(remembered)
            parts += _race(features[start : start + size], donors, runner)
        predictor.source.remember(0)
    return parts


def _race(
    features: list[int], donors: Donors, runner: Runner
) -> Iterator[tuple[list[int], Estimates]]:
    alive, total, settings = np.array(features), donors.n_passes, runner.settings
    for n_passes, limit in [*(look for look in _LOOKS if look[0] < total), (total, 0.0)]:
        (plan,) = donors.select(alive.tolist()).first_passes(n_passes).plans()
        estimates = runner.run(alive.tolist(), plan)
        goes_on = np.any([screening_p_values(each) < limit for each in estimates.values()], axis=0)
        # A later look counts these passes again, and a dropped feature has none left.
        uncounted = int(np.where(goes_on, -n_passes, total - n_passes).sum())
        settings.advance(uncounted * settings.data.n_rows)
        ends, ended = np.flatnonzero(~goes_on), Estimates()
        for key, estimate in estimates.items():
            taken = estimate.take(ends)
            missed = np.full((len(ends), total - n_passes), np.nan)
            ended[key] = replace(taken, importances=np.hstack([taken.importances, missed]))
        if len(ends):
            yield alive[ends].tolist(), ended
        alive = alive[goes_on]
        if not len(alive):
            return
