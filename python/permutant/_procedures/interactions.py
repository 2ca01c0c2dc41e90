"""The total interaction index of pairs of features, on the model's margin."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np
from scipy.special import logit

from .. import _core
from .._evaluate.donors import Draws
from .._evaluate.evaluation import Evaluation
from .._evaluate.evaluator import Evaluator
from .._evaluate.progress import ProgressBar
from .._evaluate.swap_jobs import SwapJobs, choose_one_route, row_metrics
from .._inputs.features import Pair
from .._metrics.scorers import squared_change
from .._models.margins import Margin, margin_of
from .._models.outputs import Channels, non_finite_error
from .._stats.estimate import Estimate
from .._stats.intervals import Floats
from .marginal import marginal

MOST_PAIRED = 20
"""Of more features, only this many of the most sensitive are paired, unless pairs are named."""

_DONORS = 7
_PAIRS_AT_ONCE = 2000
# A sum of many trees or terms may be off by this many rounding steps.
_ROUNDING_STEPS = 32


@dataclass(frozen=True, eq=False)
class Strengths:
    evaluation: Evaluation
    """Of each pair."""
    pairs: list[Pair]
    margin: Margin
    variance: float
    """Of the margin over the rows."""
    n_left_out: int
    """How many features were not sensitive enough to be paired."""


def pair_strengths(
    evaluator: Evaluator, column_sets: Sequence[list[int]], pairs: list[Pair] | None, seed: int
) -> Strengths:
    """Take features that share no column. The evaluator's own metrics are not used."""
    (response, margin), draws = margin_of(evaluator.model), Draws(seed, _DONORS)
    evaluator = replace(evaluator, scorers={None: squared_change(response)})
    paired = list(range(len(column_sets)))
    if pairs is None and len(paired) > MOST_PAIRED:
        sensitivity = marginal(evaluator, column_sets, draws)[None].estimate.means
        paired = sorted(np.argsort(-sensitivity, kind="stable")[:MOST_PAIRED].tolist())
    pairs = list(combinations(paired, 2)) if pairs is None else pairs
    used, places = np.unique(pairs, return_inverse=True)
    choice = choose_one_route(evaluator, [column_sets[at] for at in used])
    (route,), outputs = choice.routes, evaluator.engines.outputs
    if outputs.layouts[response].codebooks:
        raise ValueError("Interactions need scores or probabilities, but the model gives labels.")
    if not route.predictor.is_stacked:
        raise ValueError(
            "The model's predictions depend on other rows or on chance, which would look like "
            "interactions. Put it in evaluation mode, or fix its random seed."
        )
    step = float(np.finfo(np.float32 if outputs.is_float32 else np.float64).eps)
    scale = _Scale(margin, step)
    jobs = SwapJobs.of(evaluator, None, draws.random_blocks(evaluator.data.n_rows), len(pairs))
    rows, parts = jobs.rows(row_metrics(evaluator, route)[None]), []
    starts, execution = range(0, len(pairs), _PAIRS_AT_ONCE), evaluator.execution
    total = len(starts) * evaluator.data.n_rows
    with ProgressBar(execution.progress, total) as bar, execution.threads.for_python():
        for start in starts:
            some = places.reshape(-1, 2)[start : start + _PAIRS_AT_ONCE].tolist()
            totals = _core.interactions(jobs.job(route, bar.advance), some, **scale.keywords)
            parts.append(rows.influences(totals).estimate)
    estimate = Estimate.join_features(parts, np.arange(len(pairs)))
    if not np.isfinite(estimate.means).all():
        raise non_finite_error(response.method)
    values = scale.apply(route.predictor.baseline)
    estimate = estimate.with_zeros(estimate.means <= scale.rounding(values) ** 2)
    centred = values - np.average(values, axis=1, weights=jobs.weights, keepdims=True)
    variance = float(np.average(centred**2, axis=1, weights=jobs.weights).mean())
    evaluation = evaluator.describe({(None, None): estimate}, choice)[None]
    return Strengths(evaluation, pairs, margin, variance, len(column_sets) - len(paired))


@dataclass(frozen=True)
class _Scale:
    """How the model's output becomes its margin."""

    margin: Margin
    step: float
    """The relative size of one rounding step of the output."""

    @property
    def keywords(self) -> dict[str, Any]:
        if self.margin == "log odds":
            return {"odds_margin": self.step**0.5}
        return {"takes_log": self.margin == "log prediction"}

    def apply(self, output: Channels) -> Floats:
        if self.margin not in ("log odds", "log prediction"):
            return output
        if self.margin == "log odds" and len(output) == 1:
            return logit(output.clip(self.step, 1 - self.step))
        logs = np.log(output.clip(np.finfo(np.float64).tiny))
        return logs - logs.mean(axis=0) if self.margin == "log odds" else logs

    def rounding(self, values: Floats) -> float:
        """Return how far rounding may move a typical one of these margins."""
        of_odds = self.step**0.5 if self.margin == "log odds" else 0.0
        # In double precision there is room for a model that cancels large terms.
        step = max(self.step, 1e-13)
        return of_odds + _ROUNDING_STEPS * step * float(np.sqrt(np.mean(values**2)))
