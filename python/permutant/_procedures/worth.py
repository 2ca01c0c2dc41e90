"""How much each feature is worth keeping, among those that a model still has."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from .._dependence.stand_ins import worth_beside_stand_ins
from .._evaluate.evaluation import Evaluations
from .._inputs.features import resolve_features
from .._inputs.folds import Fold, count_reuse
from .._inputs.tables.base import Rows
from .._stats.pooling import mean_of_folds
from .refits import Fit, Fitted, FoldPlan, Refitter, marginal_of_fit, only_metric

_MARGIN = 2
"""In standard errors. Features are ranked by the upper end of their importance, so those that are
surely useless go before those that the rows say little about."""


@dataclass(frozen=True, eq=False)
class Candidates:
    """Features to rank, on these rows and no others."""

    features: list[int]
    rows: Rows
    fits: list[Fit]
    """Folds of the rows. They all remove the same columns, and none of these features'."""


@dataclass(frozen=True, eq=False)
class Ranking:
    features: list[int]
    """From the most to the least useful."""
    n_useful: int
    """How many of them are clearly of use."""


def rank_by_worth(refitter: Refitter, contests: Sequence[Candidates]) -> list[Ranking]:
    """Rank each set of candidates. joblib's workers may share the fits of all."""
    column_sets, table = refitter.features.columns, refitter.train.table
    all_fits = [fit for each in contests for fit in each.fits]
    measured, rankings = iter(refitter.run(all_fits, partial(_measure, column_sets))), []
    for candidates in contests:
        features, fits = candidates.features, candidates.fits
        parts = [only_metric(next(measured)).estimate for _ in fits]
        folds = [Fold(fit.train_rows, fit.test_rows) for fit in fits if fit.test_rows is not None]
        places = np.searchsorted(_whole_features(column_sets, fits[0]), features)
        spread = mean_of_folds(parts, count_reuse(folds)).take(places).spread
        errors = np.nan_to_num(spread.errors)
        worth = worth_beside_stand_ins(
            spread.centres + _MARGIN * errors,
            [column_sets[at] for at in features],
            table,
            candidates.rows,
            refitter.evaluator.execution.threads,
        )
        ranked = [features[at] for at in np.argsort(-worth, kind="stable")]
        lower_ends = worth - 2 * _MARGIN * errors
        rankings.append(Ranking(ranked, int((lower_ends > 0).sum())))
    return rankings


def rank_columns(refitter: Refitter, plan: FoldPlan, columns: set[int]) -> list[int]:
    """Rank some columns, in models that are fitted without the features' other columns."""
    table = refitter.train.table
    others = set(refitter.evaluator.data.target_columns).union(*refitter.features.columns)
    removed = sorted(others - columns)
    fits = [replace(fit, removed=removed) for fit in plan.fits]
    single = replace(refitter, features=resolve_features(None, table))
    return rank_by_worth(single, [Candidates(sorted(columns), table.all_rows, fits)])[0].features


def _whole_features(column_sets: list[list[int]], fit: Fit) -> list[int]:
    removed = set(fit.removed)
    return [at for at, columns in enumerate(column_sets) if removed.isdisjoint(columns)]


def _measure(column_sets: list[list[int]], fitted: Fitted, fit: Fit) -> Evaluations:
    """Measure the features that the fit has. Only its own rows lend their values."""
    fitted = replace(fitted, features=fitted.features.take(_whole_features(column_sets, fit)))
    if fit.all_rows_lend and fit.test_rows is not None:
        rows = np.union1d(fit.train_rows, fit.test_rows)
        fitted = replace(fitted, evaluator=fitted.evaluator.on_rows(rows))
        fit = replace(fit, test_rows=np.searchsorted(rows, fit.test_rows).astype(np.uint32))
    return marginal_of_fit(fitted, fit)
