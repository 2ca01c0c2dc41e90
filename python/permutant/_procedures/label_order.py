"""Catches a pandas y whose index has the labels of X in another order.

y goes by position, as in scikit-learn. That is right if only the index is stale, and wrong if one
of the two was sorted or shuffled alone. The model's own score tells which it is.
"""

from dataclasses import replace

import numpy as np

from .._evaluate.evaluator import Evaluator
from .._inputs.index_labels import positions_by_label
from .._inputs.row_dependence import INDEPENDENT
from .._inputs.tables.arrays import ArrayTable
from .._inputs.targets import Targets
from .._stats.estimate import Estimate

# An error stops a program, so it needs much stronger evidence than a remark does.
_LEVEL = 0.001
_MOST_ROWS = 10_000
_LEAST_FOUND = 0.25


def check_label_order(evaluator: Evaluator, seed: int) -> None:
    """Raise an error if the model scores clearly better with y aligned by its index labels."""
    data = replace(evaluator.data, dependence=INDEPENDENT)
    if not hasattr(data.targets.y, "iloc") or isinstance(data.table, ArrayTable):
        return
    positions = positions_by_label(data.table.data, data.targets.y)
    if positions is None:
        return
    # Rows of weight zero have been left out, by position, so some labels may have lost their y.
    is_found = positions >= 0
    if is_found.mean() < (1 if data.targets.weights is None else _LEAST_FOUND):
        return
    by_label = data.targets.y.iloc[positions[is_found]]
    data = data if is_found.all() else data.take(np.flatnonzero(is_found))
    aligned = replace(data, targets=Targets(by_label, data.targets.weights))
    count = min(data.n_rows, _MOST_ROWS)
    try:
        as_given, as_aligned = (
            replace(evaluator, data=each, checked_metrics=None).subsample(count, seed).score(seed)
            for each in (data, aligned)
        )
    except ValueError:
        # The sample may lack a rare class. Any other fault is raised again by the run itself.
        return
    for key, evaluation in as_aligned.items():
        scores = evaluation.estimate.baseline, as_given[key].estimate.baseline
        gain = Estimate.of_scores(scores[0], [scores[1]])
        if gain.has_errors and gain.p_values()[0] <= _LEVEL:
            raise ValueError(
                "y has the index labels of X in another order, and seems not to match its rows: "
                f"the model's {evaluation.metric.name} is {scores[1].value:.4g} with y taken by "
                f"position, but {scores[0].value:.4g} by label. Pass y.loc[X.index] to match the "
                "rows by label, or y.to_numpy() to keep the positions."
            )
