"""What is lost when the model has to be trained again without a feature."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np

from .. import _core
from .._evaluate.donors import RandomBlocks, SimilarRows
from .._evaluate.evaluation import Evaluation, for_each_metric
from .._inputs.folds import share_held_out
from .._inputs.tables.base import Rows
from .._metrics.scorers import MetricKey
from .._stats.estimate import Estimate
from .._stats.pooling import TrainingVariation
from .common_odds import run_with_common_odds
from .conditional import SORTED_BLOCK, find_similarities
from .refits import FoldPlan, Refitter, check_n_fits, score_of_fit
from .training_variation import RefitEvaluation, pool_folds

Removal = Literal["drop", "permute", "condition"]

REMOVALS = {
    "drop": "without {}",
    "permute": "with {} shuffled",
    "condition": "with {} shuffled among rows with like partners",
}
"""How each way to remove a feature is put in words."""


def relearn(
    refitter: Refitter,
    plan: FoldPlan,
    removal: Removal,
    partners: Sequence[list[int] | None] = (),
    n_bins: int | None = None,
) -> dict[MetricKey, RefitEvaluation]:
    """Fit each fold once with all features, and once more without each."""
    features, count = refitter.features, len(plan.folds)
    check_n_fits(count * (1 + len(features.names)))
    all_donors = _donors(refitter, removal, partners, n_bins)
    reduced = [
        replace(
            fit,
            name=f"{fit.name} {REMOVALS[removal].format(repr(name))}",
            removed=columns,
            donors=donors,
            has_like_donors=removal == "condition",
        )
        for name, columns, donors in zip(features.names, features.columns, all_donors, strict=True)
        for fit in plan.fits
    ]

    def pool(*scored: Evaluation) -> RefitEvaluation:
        scores = [each.estimate.baseline for each in scored]
        parts = [
            scored[at].with_estimate(Estimate.of_scores(scores[at], scores[at + count :: count]))
            for at in range(count)
        ]
        by_fold = np.hstack([part.estimate.importances for part in parts])
        training = TrainingVariation.of_fold_scores(by_fold, share_held_out(plan.folds))
        return pool_folds(parts, plan.folds, training)

    fits, score = plan.fits + reduced, partial(score_of_fit, {})
    return for_each_metric(
        pool, *run_with_common_odds(refitter, fits, score, lambda each: each.get(None))
    )


def _donors(
    refitter: Refitter, removal: Removal, partners: Sequence[list[int] | None], n_bins: int | None
) -> Sequence[Rows | None]:
    """Return the rows that lend each feature its values, in training and in scoring alike."""
    column_sets, n_rows, seed = (
        refitter.features.columns,
        refitter.train.n_rows,
        refitter.draws.seed,
    )
    if removal == "drop":
        return [None] * len(column_sets)
    if removal == "permute":
        return [_core.Plan.random_blocks(n_rows, 2, 1, seed).donors(0, 0)] * len(column_sets)
    similarities = find_similarities(refitter.evaluator, column_sets, partners, seed)
    similar = SimilarRows(similarities, RandomBlocks(n_rows, SORTED_BLOCK, 1, seed), n_bins)
    plans = (plan for at in range(len(column_sets)) for plan in similar.select([at]).plans())
    return [plan.donors(0, 0) for plan in plans]
