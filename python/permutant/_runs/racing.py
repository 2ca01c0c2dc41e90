"""Drops hopeless features after their first passes.

Blocks of two, four and eight rows nest, so each look is a whole test. A look only ever drops a
feature, which can only raise its p-value.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from .. import _core
from .._models.engines import Route
from .._results.statistics import screening_p_values
from .donors import Advance, Donors, Found, RunPlan

# After this many passes, a feature goes on only with a p-value below this.
_LOOKS = ((1, 0.5), (3, 0.1))
_REMEMBERED_BYTES = 64 << 20


def race(
    features: list[int], donors: Donors, run: RunPlan, route: Route | None, advance: Advance
) -> list[tuple[list[int], Found]]:
    """Return sets of features with their findings. Passes that did not run are NaN.

    `advance` is told of passes that the runs themselves do not count.
    """
    if route is None or not isinstance(route.source, _core.Callback):
        return list(_race(features, donors, run, advance))
    remembered = _LOOKS[-1][0]
    parts: list[tuple[list[int], Found]] = []
    size = max(1, _REMEMBERED_BYTES // (remembered * route.baseline.nbytes))
    for start in range(0, len(features), size):
        route.source.remember(remembered)
        parts += _race(features[start : start + size], donors, run, advance)
    return parts


def _race(
    features: list[int], donors: Donors, run: RunPlan, advance: Advance
) -> Iterator[tuple[list[int], Found]]:
    alive, total = np.array(features), donors.n_passes
    for n_passes, limit in [*(look for look in _LOOKS if look[0] < total), (total, 0.0)]:
        (plan,) = donors.select(alive.tolist()).first_passes(n_passes).plans()
        found = run(alive.tolist(), plan)
        goes_on = np.any([screening_p_values(each) < limit for each in found.values()], axis=0)
        # A later look counts these passes again, and a dropped feature has none left.
        advance(int(np.where(goes_on, -n_passes, total - n_passes).sum()))
        ends, ended = np.flatnonzero(~goes_on), {}
        for key, findings in found.items():
            taken = findings.take(ends)
            missed = np.full((len(ends), total - n_passes), np.nan)
            ended[key] = replace(taken, importances=np.hstack([taken.importances, missed]))
        if len(ends):
            yield alive[ends].tolist(), ended
        alive = alive[goes_on]
        if not len(alive):
            return
