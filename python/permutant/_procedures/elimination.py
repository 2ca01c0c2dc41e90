"""Recursive elimination: refit, drop the least useful features, and repeat.

The elimination runs once on all rows, which gives the sets of features to choose from. It also runs
on the training rows of each fold, and only those runs are scored, on the rows that they never saw.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from .._evaluate.evaluation import Evaluation, evaluation_of_folds
from .._evaluate.progress import ProgressBar
from .._inputs.folds import count_reuse, inner_folds
from .._stats.pooling import mean_score
from .common_odds import run_with_common_odds, with_verdict
from .refits import Fit, FoldPlan, Refitter, only_metric, score_of_fit
from .worth import Candidates, rank_by_worth

_INNER_FOLDS = 3
_LEAST_SHARE_DROPPED = 0.2


@dataclass(frozen=True, eq=False)
class Step:
    columns: list[int]
    """What the run on all rows has left."""
    score: Evaluation
    """Of the folds' own sets, which have as many features."""
    error: float


def eliminate(
    refitter: Refitter, plan: FoldPlan, excluded: Sequence[int], max_columns: int | None
) -> list[Step]:
    """Go from all features down to one. Columns in no feature stay, unless they are `excluded`."""
    execution = refitter.evaluator.execution
    quiet = replace(refitter, evaluator=replace(refitter.evaluator, execution=execution.quiet))
    steps, n_left = [], refitter.train.table.n_columns
    with ProgressBar(execution.progress, n_left) as bar:
        for step in _Elimination(quiet, plan, set(excluded), max_columns).steps():
            steps.append(step)
            bar.advance(n_left - len(step.columns))
            n_left = len(step.columns)
        bar.advance(n_left)
    return steps


class _Elimination:
    """Takes all runs through the same numbers of features, so that their scores can be averaged."""

    def __init__(
        self, refitter: Refitter, plan: FoldPlan, excluded: set[int], max_columns: int | None
    ) -> None:
        self._refitter, self._plan = refitter, plan
        self._column_sets = refitter.features.columns
        self._all_columns = set(range(refitter.train.table.n_columns))
        self._fixed = self._all_columns.difference(excluded, *self._column_sets)
        self._max_columns = max_columns or len(self._all_columns)
        if all(map(self._is_too_wide, range(len(self._column_sets)))):
            unnamed = f", and the {len(self._fixed):,} that features does not name always stay"
            raise ValueError(
                f"max_features={max_columns} leaves no room for any feature. It counts columns, "
                f"not groups{unnamed if self._fixed else ''}."
            )

    def steps(self) -> Iterator[Step]:
        plan, all_rows = self._plan, self._refitter.train.table.all_rows
        runs = [(all_rows, plan.fits)] + [(f.train_rows, self._inner_fits(f)) for f in plan.fits]
        kept = [list(range(len(self._column_sets)))] * len(runs)
        while True:
            yield Step(sorted(self._columns_of(kept[0])), *self._score(kept[1:]))
            if len(kept[0]) == 1:
                return
            contests = [
                Candidates(features, rows, self._narrowed(fits, features))
                for features, (rows, fits) in zip(kept, runs, strict=True)
            ]
            rankings = rank_by_worth(self._refitter, contests)
            ranked = [sorted(each.features, key=self._is_too_wide) for each in rankings]
            count = self._count_to_keep(ranked[0], rankings[0].n_useful)
            kept = [sorted(features[:count]) for features in ranked]

    def _inner_fits(self, outer: Fit) -> list[Fit]:
        refitter, rows = self._refitter, outer.train_rows
        is_classifier = refitter.evaluator.model.task == "classifier"
        folds = inner_folds(refitter.train, rows, _INNER_FOLDS, is_classifier, refitter.draws.seed)
        name = f"a part of {outer.name}"
        return [replace(outer, name=name, train_rows=f.train, test_rows=f.test) for f in folds]

    def _columns_of(self, features: list[int]) -> set[int]:
        return self._fixed.union(*(self._column_sets[at] for at in features))

    def _is_too_wide(self, feature: int) -> bool:
        return len(self._fixed) + len(self._column_sets[feature]) > self._max_columns

    def _narrowed(self, fits: list[Fit], features: list[int]) -> list[Fit]:
        columns = self._columns_of(features)
        removed = sorted(self._all_columns - columns)
        size = f"{len(columns):,} of the {len(self._all_columns):,} columns"
        return [replace(fit, name=f"{fit.name} on {size}", removed=removed) for fit in fits]

    def _score(self, features_of_folds: list[list[int]]) -> tuple[Evaluation, float]:
        pairs = zip(self._plan.fits, features_of_folds, strict=True)
        fits = [fit for outer, features in pairs for fit in self._narrowed([outer], features)]
        scored = run_with_common_odds(self._refitter, fits, partial(score_of_fit, {}), only_metric)
        parts = list(map(only_metric, scored))
        if odds := parts[0].metric.odds:
            # Scores can be compared only if all steps treat shifted odds as the first did.
            told = with_verdict(self._refitter.evaluator, odds.is_shifted)
            self._refitter = replace(self._refitter, evaluator=told)
        pooled, error = mean_score([part.estimate for part in parts], count_reuse(self._plan.folds))
        return evaluation_of_folds(parts, pooled), error

    def _count_to_keep(self, ranked: list[int], n_useful: int) -> int:
        """Drop half of the features that are not clearly of use, and never step over the cap."""
        n_features = len(ranked)
        n_dropped = max(1, int(_LEAST_SHARE_DROPPED * n_features), (n_features - n_useful) // 2)
        count = n_features - n_dropped
        if len(self._columns_of(ranked)) > self._max_columns:
            while len(self._columns_of(ranked[: count + 1])) <= self._max_columns:
                count += 1
        return count
