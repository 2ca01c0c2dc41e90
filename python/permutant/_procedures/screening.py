"""Screening: a p-value and an importance for each cluster, on one hold-out or over folds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from .._dependence.factor import factor_similarities
from .._dependence.partners import Similarity
from .._evaluate.evaluation import Evaluation, evaluation_of_folds
from .._evaluate.evaluator import Evaluator
from .._inputs.data import Data
from .._inputs.features import Features
from .._inputs.folds import count_reuse
from .._inputs.given import resolve_given
from .._inputs.tables import Table
from .._metrics.scorers import MetricKey
from .._stats.estimate import FEWEST_BUNDLES
from .._stats.intervals import Floats
from .._stats.pooling import mean_of_folds
from .._stats.screening_evidence import Evidence, fold_inflation
from .common_odds import run_with_common_odds
from .conditional import find_similarities
from .refits import Fit, Fitted, FoldPlan, Refitter, marginal_of_fit, only_metric
from .screening_comparison import Predicted
from .screening_importances import Importances, join_evaluations, join_importances
from .screening_rows import HoldOut, RowTest
from .screening_test import first_changes
from .screening_untested import is_swapped

Given = Literal["factor"] | Sequence[Any] | None

# With fewer clusters, the last look of a race would be stricter than the test itself.
_FEWEST_TO_RACE = 50
# The folds' models are compared on this many rows, or on fewer if that makes too many numbers.
_PROBED_ROWS, _FEWEST_PROBED_ROWS, _MOST_PROBED_CHANGES = 256, 16, 2_000_000


@dataclass(frozen=True, eq=False)
class Screened:
    """One metric's importances, with the test."""

    importances: Importances
    p_values: Floats
    is_tested: NDArray[np.bool_]
    compared: Predicted | Literal["metric"]
    """What the test held against y, or "metric" if it tested the importance instead."""


def without_targets(features: Features, data: Data) -> Features:
    """Take the columns that are y itself out of the clusters."""
    if not (targets := set(data.target_columns)):
        return features
    rest = [[column for column in each if column not in targets] for each in features.columns]
    if not (kept := [at for at, columns in enumerate(rest) if columns]):
        raise ValueError("Every column that is to be tested is y itself.")
    return Features(features.names, rest).take(kept)


def describe_given(given: Given, features: Features, table: Table) -> str | None:
    """Check `given`, and return it in words."""
    if given is None:
        return None
    if isinstance(given, str):
        if given != "factor":
            raise ValueError(f"given must be 'factor' or a list of columns, got {given!r}.")
        return "the factor that the others share"
    resolve_given(given, features, table)
    return "the given columns"


def screen_rows(
    evaluator: Evaluator, features: Features, given: Given, seed: int, *, racing: bool
) -> dict[MetricKey, Screened]:
    """Test a fitted model. All metrics share the p-values, unless each must be tested itself."""
    progress = evaluator.execution.progress
    if len(evaluator.metric_scorers) == len(evaluator.scorers):
        # The importances add little to the test, unless a scorer calls the model itself.
        evaluator = replace(evaluator, execution=evaluator.execution.quiet)
    similarities = _similarities(evaluator, features, given, seed)
    hold_out = HoldOut(evaluator, features.columns, similarities, seed, progress=progress)
    test = hold_out.test(races=racing and len(features.names) >= _FEWEST_TO_RACE)
    parts, varies = hold_out.measured(test), _is_swapped(hold_out, test)
    if test is None:
        evaluations = join_evaluations(evaluator, features.columns, parts)
        return {key: _by_metric(each, varies) for key, each in evaluations.items()}
    evidence = test.tested.evidence
    p_values, is_tested = evidence.p_values(), varies & _has_enough_groups(evidence)
    return {
        key: Screened(each, p_values, is_tested, test.predicted)
        for key, each in join_importances(evaluator, features.columns, parts).items()
    }


@dataclass(frozen=True, eq=False)
class _Fold:
    evaluation: Evaluation
    test: RowTest | None
    varies: NDArray[np.bool_]
    """Whether each cluster varied inside the fold's blocks."""
    changes: Floats
    """How the fold's model reacts to swaps that all folds' models get."""


def screen_folds(refitter: Refitter, plan: FoldPlan, given: Given) -> tuple[Screened, Floats]:
    """Test each fold's model on its held-out rows, and add the evidence up.

    Also return the importances in the single folds, with one row for each fold.
    """
    screen_fold = partial(_screen_fold, given, len(plan.fits))
    folds = run_with_common_odds(refitter, plan.fits, screen_fold, lambda fold: fold.evaluation)
    parts, reuse = [fold.evaluation for fold in folds], count_reuse(plan.folds)
    pooled = evaluation_of_folds(parts, mean_of_folds([part.estimate for part in parts], reuse))
    by_fold = np.array([part.estimate.means for part in parts])
    varies = np.any([fold.varies for fold in folds], axis=0)
    # A fold whose rows lack a class may have no test, and then adds nothing.
    if not (tests := [fold.test for fold in folds if fold.test]):
        return _by_metric(pooled, varies), by_fold
    evidence = Evidence.of_folds([test.tested.evidence for test in tests])
    p_values = evidence.p_values(fold_inflation([fold.changes for fold in folds]), reuse)
    is_tested = varies & _has_enough_groups(evidence)
    return Screened(Importances.of(pooled), p_values, is_tested, tests[0].predicted), by_fold


def _screen_fold(given: Given, n_folds: int, fitted: Fitted, fit: Fit) -> _Fold:
    assert fit.test_rows is not None
    evaluator, features, seed = (
        fitted.evaluator.on_rows(fit.test_rows),
        fitted.features,
        fitted.draws.seed,
    )
    similarities = _similarities(evaluator, features, given, seed)
    hold_out = HoldOut(evaluator, features.columns, similarities, seed, n_folds)
    # A cluster may be constant in a fold of whole groups. Its importance needs donors from outside.
    needs_other_donors = given is None and fit.all_rows_lend
    test = hold_out.test(races=False, measures=not needs_other_donors)
    if needs_other_donors:
        evaluations = marginal_of_fit(fitted, fit)
    else:
        evaluations = join_evaluations(evaluator, features.columns, hold_out.measured(test))
    changes = _probe(fitted, n_folds) if test and n_folds > 2 else np.empty((0, 0))
    return _Fold(only_metric(evaluations), test, _is_swapped(hold_out, test), changes)


def _probe(fitted: Fitted, n_folds: int) -> Floats:
    """Swap each cluster among a few rows. No y is read, so they may be training rows."""
    evaluator, column_sets, seed = fitted.evaluator, fitted.features.columns, fitted.draws.seed
    hold_out = HoldOut(evaluator, column_sets, None, seed)
    swapper, n_rows = hold_out.swapper(), evaluator.data.n_rows
    assert swapper is not None
    n_outputs = np.size(evaluator.model.classes) if swapper.response.positive is None else 1
    count = min(
        _PROBED_ROWS, n_rows // n_folds, _MOST_PROBED_CHANGES // (len(column_sets) * n_outputs)
    )
    rows = np.random.default_rng(seed).permutation(n_rows)[: max(count, _FEWEST_PROBED_ROWS)]
    with evaluator.execution.threads.for_python():
        return first_changes(swapper.on_rows(np.sort(rows)))


def _similarities(
    evaluator: Evaluator, features: Features, given: Given, seed: int
) -> list[Similarity] | None:
    table, threads = evaluator.data.table, evaluator.execution.threads
    if given is None:
        return None
    if isinstance(given, str):
        with threads.for_python():
            return factor_similarities(table, features, threads, seed)
    named = resolve_given(given, features, table)
    # Several partners cost a fit for each feature.
    if max(len(each or ()) for each in named) > 1:
        for feature in evaluator.unread(features.columns):
            named[feature] = []
    return find_similarities(evaluator, features.columns, named, seed)


def _is_swapped(hold_out: HoldOut, test: RowTest | None) -> NDArray[np.bool_]:
    moments = test.tested.evidence.moments if test else np.zeros((len(hold_out.column_sets), 1, 1))
    has_effect = np.asarray(moments.any(axis=(1, 2)))
    table = hold_out.evaluator.data.table
    return is_swapped(table, hold_out.column_sets, hold_out.donors, has_effect)


def _has_enough_groups(evidence: Evidence) -> bool:
    return evidence.groups is None or len(evidence.groups.sizes) >= FEWEST_BUNDLES


def _by_metric(evaluation: Evaluation, varies: NDArray[np.bool_]) -> Screened:
    """Test the importance itself, for a model whose output cannot be held against y."""
    estimate = evaluation.estimate
    p_values = estimate.p_values() if estimate.has_errors else np.ones(estimate.n_features)
    return Screened(Importances.of(evaluation), p_values, varies & estimate.has_errors, "metric")
