"""Screening: swaps in blocks of eight rows, on one hold-out or on the folds of several fits."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Literal

from .._dependence.factor import factor_similarities
from .._evaluate.donors import Donors, RandomBlocks, SimilarRows
from .._evaluate.evaluation import Evaluation, Evaluations, evaluation_of_folds
from .._evaluate.evaluator import Evaluator
from .._evaluate.jackknife import MOST_JACKKNIFE_BUNDLES
from .._evaluate.runners import Schedule, all_passes
from .._inputs.features import Features
from .._inputs.folds import count_reuse
from .._inputs.given import resolve_given
from .._inputs.tables import Table
from .._stats.pooling import mean_of_folds
from .conditional import find_similarities
from .refits import Fit, Fitted, FoldPlan, Refitter

Given = Literal["factor"] | Sequence[Any] | None

_BLOCK = 8
# With fewer rows than this, the test would miss the last block, which holds the leftover rows.
_FEW_ROWS = 512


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
    evaluator: Evaluator,
    features: Features,
    given: Given,
    seed: int,
    schedule: Schedule = all_passes,
) -> Evaluations:
    n_rows = evaluator.data.n_rows
    size = min(_BLOCK, 1 << n_rows.bit_length() - 1)
    if n_rows < _FEW_ROWS:
        evaluator = evaluator.subsample(n_rows - n_rows % size, seed)
    table, threads = evaluator.data.table, evaluator.execution.threads
    blocks = RandomBlocks(table.n_rows, size, size - 1, seed)
    donors: Donors = blocks
    if isinstance(given, str):
        with threads.for_python():
            donors = SimilarRows(factor_similarities(table, features, threads, seed), blocks)
    elif given is not None:
        named = resolve_given(given, features, table)
        # Several partners cost a fit for each feature.
        if max(len(each or ()) for each in named) > 1:
            for feature in evaluator.unread(features.columns):
                named[feature] = []
        donors = SimilarRows(find_similarities(evaluator, features.columns, named, seed), blocks)
    most = MOST_JACKKNIFE_BUNDLES
    return evaluator.run(features.columns, donors, schedule=schedule, most_bundles=most)


def screen_folds(refitter: Refitter, plan: FoldPlan, given: Given) -> Evaluation:
    """Test each fold's model on its held-out rows, and pool the blocks into one test."""
    parts = refitter.run(plan.fits, partial(_screen_fold, given, refitter.draws.seed))
    pooled = mean_of_folds([part.estimate for part in parts], count_reuse(plan.folds))
    return evaluation_of_folds(parts, pooled)


def _screen_fold(given: Given, seed: int, fitted: Fitted, fit: Fit) -> Evaluation:
    evaluations = screen_rows(fitted.evaluator.on_rows(fit.test_rows), fitted.features, given, seed)
    if None not in evaluations:
        raise ValueError("scoring must be one metric for a selector.")
    return evaluations[None]
