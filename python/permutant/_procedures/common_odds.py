"""Gives all fits of a call one verdict on whether a classifier's odds are shifted.

A single fold may be too small to show a shift. Its Brier score could then not be compared with
that of a fold, or of a fit without a feature, whose shift was undone.
"""

from collections.abc import Callable
from dataclasses import replace

from .._evaluate.evaluation import Evaluation
from .._evaluate.evaluator import Evaluator
from .._stats.odds import folds_show_shift
from .refits import Fit, Fitted, Refitter, Returned


def run_with_common_odds(
    refitter: Refitter,
    fits: list[Fit],
    evaluate: Callable[[Fitted, Fit], Returned],
    held_out: Callable[[Returned], Evaluation | None],
) -> list[Returned]:
    """Run the fits, and again those whose own verdict differs from that of all folds together."""
    returned = refitter.run(fits, evaluate)
    evaluations = enumerate(map(held_out, returned))
    odds = {at: each.metric.odds for at, each in evaluations if each and each.metric.odds}
    if not (of_whole_models := [each for at, each in odds.items() if not fits[at].removed]):
        return returned
    is_shifted = folds_show_shift(of_whole_models)
    if differing := [at for at, each in odds.items() if each.is_shifted != is_shifted]:
        told = replace(refitter, evaluator=with_verdict(refitter.evaluator, is_shifted))
        for at, each in zip(
            differing, told.run([fits[at] for at in differing], evaluate), strict=True
        ):
            returned[at] = each
    return returned


def with_verdict(evaluator: Evaluator, is_shifted: bool) -> Evaluator:
    scorers = evaluator.metric_scorers.items()
    told = {key: replace(each, odds_are_shifted=is_shifted) for key, each in scorers}
    return replace(evaluator, scorers={**evaluator.scorers, **told})
