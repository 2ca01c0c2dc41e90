"""How far each row's loss rises when a feature is swapped."""

from collections.abc import Iterator, Sequence

import numpy as np

from .. import _core
from .._evaluate.donors import Draws
from .._evaluate.evaluator import Evaluator
from .._evaluate.progress import ProgressBar
from .._evaluate.swap_jobs import SwapJobs, row_metrics
from .._models.engines import Route
from .._models.outputs import non_finite_error
from .._stats.intervals import Floats


def by_row(
    evaluator: Evaluator, column_sets: Sequence[list[int]], draws: Draws
) -> Iterator[tuple[list[int], Floats]]:
    """Take an evaluator with one metric. Yield a few features at a time, with their rows' rises."""
    (key,), donors = evaluator.scorers, draws.random_blocks(evaluator.data.n_rows)
    routes = evaluator.choose(column_sets).routes if evaluator.metric_scorers else []
    if not routes or key not in row_metrics(evaluator, routes[0]):
        raise ValueError(
            f"scoring {evaluator.scorers[key].name!r} is not a mean of one loss for each row. Use "
            "one that is, such as 'neg_mean_squared_error', 'neg_brier_score', 'neg_log_loss' or "
            "'accuracy'."
        )
    jobs, execution = SwapJobs.of(evaluator, key, donors, len(column_sets)), evaluator.execution
    at_once = max(1, _core.Budget.DRAWN_CHUNK // (8 * donors.n_rows))
    with ProgressBar(execution.progress, len(column_sets) * donors.n_passes * donors.n_rows) as bar:
        for route in routes:
            metric = row_metrics(evaluator, route)[key]
            for start in range(0, len(route.features), at_once):
                some = slice(start, start + at_once)
                part = Route(route.predictor, route.features[some], route.column_sets[some])
                with execution.threads.for_python():
                    rises = _core.row_changes(jobs.job(part, bar.advance), metric)
                if not np.isfinite(rises).all():
                    raise non_finite_error("predict")
                yield part.features, rises
