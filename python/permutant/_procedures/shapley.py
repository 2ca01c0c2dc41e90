"""Shapley values: each feature's mean rise of the loss, as all are swapped in a random order.

References
----------
Covert, Lundberg and Lee (2020). Understanding global feature contributions with additive
importance measures. NeurIPS 33.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy import sparse
from sklearn.metrics import brier_score_loss, log_loss, mean_squared_error

from .. import _core
from .._evaluate.donors import Draws, RandomBlocks
from .._evaluate.evaluation import Evaluation, Evaluations
from .._evaluate.evaluator import Evaluator
from .._evaluate.progress import ProgressBar
from .._evaluate.swap_jobs import SwapJobs, choose_one_route, row_metrics
from .._metrics.scorers import MetricKey
from .._models.engines import Choice
from .._models.outputs import non_finite_error
from .._stats.orders import mean_over_orders
from .marginal import marginal
from .rare_classes import without_unsafe_intervals

Game = Literal["sage", "permutation"]

# The losses whose best prediction is a mean, with the donors that a row needs. The jackknife is
# exact for a squared loss, but with few donors it overcorrects the log loss of a confident model.
_SAGE_DONORS = {mean_squared_error: 7, brier_score_loss: 7, log_loss: 31}
_USUAL_DONORS = 7
# Where all rows share an order, the noise of the orders shows only between several of them.
_MORE_SHARED_ORDERS = 8
_MOST_IN_SHARED_ORDERS = 500


@dataclass(frozen=True, eq=False)
class Shares:
    evaluation: Evaluation
    """Of each feature, and then of their sum."""
    game: Game
    n_orders: int
    """How many orders each row took part in."""


def shapley(
    evaluator: Evaluator, column_sets: Sequence[list[int]], game: Game, n_orders: int, seed: int
) -> dict[MetricKey, Shares]:
    """Take features that share no column and hold them all, and an even number of orders."""
    shares: dict[MetricKey, Shares] = {}
    if evaluator.metric_scorers:
        choice = choose_one_route(evaluator, column_sets)
        if choice.routes[0].predictor.is_stacked:
            for key, metric in row_metrics(evaluator, choice.routes[0]).items():
                shares[key] = _with_own_orders(evaluator, choice, key, metric, game, n_orders, seed)
    if others := {key: each for key, each in evaluator.scorers.items() if key not in shares}:
        rest = replace(evaluator, scorers=others) if shares else evaluator
        n_shared = _MORE_SHARED_ORDERS * n_orders
        for key, evaluation in _with_shared_orders(rest, column_sets, n_shared, seed).items():
            shares[key] = Shares(evaluation, "permutation", n_shared)
    return {key: shares[key] for key in (*evaluator.scorers, *shares) if key in shares}


def _with_own_orders(
    evaluator: Evaluator,
    choice: Choice,
    key: MetricKey,
    metric: _core.Metric,
    game: Game,
    n_orders: int,
    seed: int,
) -> Shares:
    """For a mean of one loss for each row. Every block of rows draws orders of its own."""
    (route,), n_rows = choice.routes, evaluator.data.n_rows
    function = evaluator.metric_scorers[key].function
    is_sage = game == "sage" and function in _SAGE_DONORS
    donors = RandomBlocks.of(n_rows, _SAGE_DONORS[function] if is_sage else _USUAL_DONORS, seed)
    jobs = SwapJobs.of(evaluator, key, donors, len(route.features))
    execution = evaluator.execution
    with ProgressBar(execution.progress, n_rows) as bar, execution.threads.for_python():
        job = jobs.job(route, bar.advance)
        totals = _core.shapley(job, metric, is_sage=is_sage, n_drawn=n_orders // 2, seed=seed)
    if not np.isfinite(totals.by_pass).all():
        raise non_finite_error("predict")
    estimate = jobs.rows(metric).influences(totals).estimate
    described = evaluator.describe({(key, None): estimate}, choice)
    evaluation = without_unsafe_intervals(described, evaluator)[key]
    return Shares(evaluation, "sage" if is_sage else "permutation", n_orders)


def _with_shared_orders(
    evaluator: Evaluator, column_sets: Sequence[list[int]], n_orders: int, seed: int
) -> Evaluations:
    """For a metric that needs all rows at once. It is measured for the first features of orders."""
    if (n_features := len(column_sets)) > _MOST_IN_SHARED_ORDERS:
        raise ValueError(
            f"scoring is not a mean of one loss for each row, so it takes at most "
            f"{_MOST_IN_SHARED_ORDERS:,} features, but there are {n_features:,}. Group them, or "
            "use a loss such as 'neg_mean_squared_error' or 'neg_log_loss'."
        )
    rng, places = np.random.RandomState(seed), dict[frozenset[int], int]()

    def chain(order: list[int]) -> tuple[list[int], list[int]]:
        firsts = (frozenset(order[: count + 1]) for count in range(n_features))
        return order, [places.setdefault(each, len(places)) for each in firsts]

    orders = [rng.permutation(n_features).tolist() for _ in range(n_orders // 2)]
    chains = [(chain(order), chain(order[::-1])) for order in orders]
    draws = [(_rises(*one, len(places)) + _rises(*other, len(places))) / 2 for one, other in chains]
    joined = [sorted(column for at in each for column in column_sets[at]) for each in places]
    # More orders lower the error further than more donors would.
    evaluations = marginal(evaluator, joined, Draws(seed, n_repeats=1))
    return {
        key: each.with_estimate(mean_over_orders(each.estimate, draws))
        for key, each in evaluations.items()
    }


def _rises(order: list[int], sets: list[int], n_sets: int) -> sparse.csr_array:
    """Return what turns the importances of the sets into each feature's rise, and their sum."""
    signs = [1.0] * (len(order) + 1) + [-1.0] * (len(order) - 1)
    cells = [*order, len(order), *order[1:]], [*sets, sets[-1], *sets[:-1]]
    return sparse.csr_array((signs, cells), shape=(len(order) + 1, n_sets))
