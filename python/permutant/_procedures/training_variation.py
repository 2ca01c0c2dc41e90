"""Importance with an error that allows for the luck of training: by folds, or by refits."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from .._evaluate.evaluation import Evaluation, Evaluations, evaluation_of_folds, for_each_metric
from .._evaluate.order_check import checked_dependence
from .._inputs.folds import Fold, count_reuse, share_held_out
from .._metrics.scorers import MetricKey
from .._models.aliases import is_boosted_trees
from .._models.fit_arguments import Params
from .._stats.pooling import ErrorParts, TrainingVariation, across_folds, across_refits
from .common_odds import run_with_common_odds, with_verdict
from .marginal import marginal
from .refits import Fit, Fitted, FoldPlan, Refitter, marginal_of_fit
from .resampling import resampled_in_words

# Boosted trees differ between folds by much that their mean averages away. This share is measured.
_OF_BOOSTED_SPREAD = 0.5


@dataclass(frozen=True)
class RefitEvaluation:
    """An evaluation from several fits, with each source of its error."""

    evaluation: Evaluation
    errors: ErrorParts
    description: str


def cross_validate(refitter: Refitter, plan: FoldPlan) -> dict[MetricKey, RefitEvaluation]:
    is_used, count = np.zeros(refitter.train.n_rows, bool), len(plan.folds)
    for fold in plan.folds:
        is_used[fold.train] = is_used[fold.test] = True
    evaluate = partial(_evaluate_fold, None if is_used.all() else np.flatnonzero(is_used))
    pairs = run_with_common_odds(refitter, plan.fits, evaluate, lambda pair: pair[0].get(None))
    held_out, on_all = zip(*pairs, strict=True)

    def pool(*evaluations: Evaluation) -> RefitEvaluation:
        # On the same rows and donors, the folds' models differ only by their training.
        fits = np.column_stack([each.estimate.means for each in evaluations[count:]])
        training = TrainingVariation.of_fold_models(fits, share_held_out(plan.folds))
        if is_boosted_trees(refitter.evaluator.model.given):
            training = replace(training, errors=_OF_BOOSTED_SPREAD * training.errors)
        return pool_folds(evaluations[:count], plan.folds, training)

    return for_each_metric(pool, *held_out, *on_all)


def pool_folds(
    parts: Sequence[Evaluation], folds: list[Fold], training: TrainingVariation
) -> RefitEvaluation:
    pooled, errors = across_folds([part.estimate for part in parts], count_reuse(folds), training)
    said = f"The mean of {len(folds)} folds. Intervals allow for training, and are approximate."
    return RefitEvaluation(evaluation_of_folds(parts, pooled), errors, said)


def _evaluate_fold(used: Any, fitted: Fitted, fit: Fit) -> tuple[Evaluations, Evaluations]:
    """Evaluate on the fold's test rows, and in one pass on the rows that any fold uses."""
    common = fitted.evaluator if used is None else fitted.evaluator.on_rows(used)
    held_out, one_pass = marginal_of_fit(fitted, fit), replace(fitted.draws, n_repeats=1)
    if None in held_out and (odds := held_out[None].metric.odds):
        common = with_verdict(common, odds.is_shifted)
    return held_out, marginal(common, fitted.features.columns, one_pass)


def vary_training(
    refitter: Refitter, params: Params, n_refits: int, *, resample: bool, groups: Any = None
) -> dict[MetricKey, RefitEvaluation]:
    """Evaluate a fit on all training rows, and see how far refits with new seeds differ from it.

    `groups` are the user's own labels of the training rows, for a fit that asks for them.
    """
    first = refitter.fit_of_all_rows(refitter.evaluator.model.given, params, groups)
    refits = refitter.reseeded(first, n_refits, "refit", resample=resample)
    varied = "new seeds"
    if resample:
        train = replace(refitter.train, dependence=checked_dependence(refitter.train))
        refitter = replace(refitter, train=train)
        varied += f" and resampled {resampled_in_words(train)}"
    said = f"Intervals include the spread of {n_refits} refits with {varied}."

    def pool(original: Evaluation, *others: Evaluation) -> RefitEvaluation:
        fits = np.column_stack([each.estimate.means for each in others])
        why = original.estimate.why_no_interval(refitter.evaluator.data.n_rows)
        estimate = original.estimate.without_interval(why) if why else original.estimate
        widened, errors = across_refits(estimate, TrainingVariation.of_refits(fits))
        return RefitEvaluation(original.with_estimate(widened), errors, said)

    return for_each_metric(pool, *refitter.run([first, *refits], marginal_of_fit))
