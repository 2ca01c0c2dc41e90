"""What each feature is worth together with its partners.

Swapping a feature alone can make impossible rows, on which its marginal importance grows without
limit. Swapping it with its partners keeps the rows realistic, which gives a scale to judge by.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from .._dependence.partners import Similarity
from .._evaluate.donors import Draws
from .._evaluate.evaluator import Evaluator
from .._metrics.scorers import MetricKey
from .._stats.intervals import Floats
from .marginal import marginal


def joint_importances(
    evaluator: Evaluator,
    column_sets: Sequence[list[int]],
    similarities: list[Similarity],
    draws: Draws,
    is_wanted: NDArray[np.bool_] | None = None,
) -> dict[MetricKey, Floats]:
    """Return an array for each metric, with NaN for features without partners or not wanted."""
    joined = {
        at: tuple(sorted({*column_sets[at], *similarity.partners}))
        for at, similarity in enumerate(similarities)
        if similarity.partners and (is_wanted is None or is_wanted[at])
    }
    if not joined:
        return {}
    if evaluator.execution.engine not in ("auto", "callback"):
        # The engine that was asked for may serve the features, but not their partners.
        evaluator = replace(evaluator, execution=replace(evaluator.execution, engine="auto"))
    position = {each: at for at, each in enumerate(dict.fromkeys(joined.values()))}
    # One pass is exact enough for a scale.
    evaluations = marginal(evaluator, list(map(list, position)), replace(draws, n_repeats=1))
    found = {key: np.full(len(similarities), np.nan) for key in evaluations}
    runs = [position[each] for each in joined.values()]
    for key, evaluation in evaluations.items():
        found[key][list(joined)] = evaluation.estimate.means[runs]
    return found
