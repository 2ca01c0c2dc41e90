"""The loop that all methods which refit share: fit a copy of the estimator, then evaluate it."""

import copy
import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any, Generic, TypeVar, cast

import numpy as np

from .._evaluate.donors import Draws
from .._evaluate.evaluation import Evaluation, Evaluations
from .._evaluate.evaluator import Evaluator
from .._evaluate.progress import ProgressBar
from .._evaluate.workers import share_out
from .._inputs.data import Data
from .._inputs.features import Features
from .._inputs.folds import Fold, folds_differ, make_folds
from .._inputs.tables import Batch
from .._inputs.tables.base import Rows
from .._models import fit_arguments, learner
from .._models.fit_arguments import Params
from .._models.model import Model
from .._models.queries import by_query
from .._models.recorded import carry_over
from . import removal
from .best_constant import fit_best_constant
from .marginal import marginal
from .removal import Training
from .resampling import resample_rows

MOST_REFITS = 10_000
_MOST_FITS = 200_000

Returned = TypeVar("Returned")


@dataclass(frozen=True)
class Fit:
    name: str
    """For messages. It continues "while fitting and scoring"."""
    estimator: Any
    """Unfitted. Each fit takes a copy."""
    params: Params
    """The keyword arguments of `fit`, for all rows that may be trained on."""
    train_rows: Rows
    test_rows: Rows | None = None
    all_rows_lend: bool = False
    """Whether rows outside the test rows lend their values too."""
    new_seed: int | None = None
    """Replaces the estimator's own seeds."""
    resamples: bool = False
    """Whether the new seed also draws the training rows."""
    removed: Sequence[int] = ()
    """Ascending."""
    donors: Rows | None = None
    """The rows that lend the removed columns their values. Without any, they are dropped."""
    has_like_donors: bool = False
    """Whether each row's donor was chosen to resemble it."""


@dataclass(frozen=True)
class Fitted:
    """One fit's model, ready to be evaluated."""

    evaluator: Evaluator
    features: Features
    """With their columns counted as this fit has them."""
    draws: Draws


@dataclass(frozen=True)
class FoldPlan:
    folds: list[Fold]
    fits: list[Fit]
    """One for each fold."""


@dataclass(frozen=True)
class Refitter:
    """Fits on rows of `train`, and hands each fitted model to a copy of the evaluator."""

    evaluator: Evaluator
    features: Features
    draws: Draws
    train: Data

    def fit_of_all_rows(self, model: Any, params: Params, groups: Any = None) -> Fit:
        """Return the fit that trains the user's model again. All other fits are variants of it."""
        estimator, weights = learner.unfitted(model), self.train.targets.weights
        learner.seed_parts(estimator, self.draws.seed, is_new=False)
        params = carry_over(model, estimator, self.train.table, params)
        params = fit_arguments.with_groups(estimator, params, groups)
        if weights is not None:
            params = {fit_arguments.weight_keyword(estimator): weights, **params}
        return Fit("all training rows", estimator, params, self.train.table.all_rows)

    def plan_folds(self, cv: Any, groups: Any, params: Params) -> FoldPlan:
        """Split the training rows. `groups` are the user's own labels, for a splitter or a fit."""
        model, groups = self.evaluator.model, None if groups is False else groups
        folds = make_folds(cv, groups, self.train, model.task == "classifier", self.draws.seed)
        # In a fold of whole groups or of one stretch of time, a column may hardly vary.
        are_unlike = bool(self.train.dependence and self.train.dependence.rule) or (
            not isinstance(cv, Integral | None) and folds_differ(folds, self.train.table)
        )
        whole = replace(self.fit_of_all_rows(model.given, params, groups), all_rows_lend=are_unlike)
        fits = [
            replace(whole, name=f"fold {number}", train_rows=fold.train, test_rows=fold.test)
            for number, fold in enumerate(folds, start=1)
        ]
        return FoldPlan(folds, fits)

    def reseeded(self, first: Fit, count: int, name: str, *, resample: bool = True) -> list[Fit]:
        """Return variants of a fit with new seeds, and with `resample` on resampled rows."""
        seeds = np.random.default_rng(self.draws.seed).integers(2**31, size=count).tolist()
        return [
            replace(first, name=f"{name} {number}", new_seed=seed, resamples=resample)
            for number, seed in enumerate(seeds, start=1)
        ]

    def run(self, fits: list[Fit], evaluate: Callable[[Fitted, Fit], Returned]) -> list[Returned]:
        """Return what `evaluate` makes of each fit. joblib's workers may share the fits."""
        execution = self.evaluator.execution
        is_shared = len(fits) > 1 and execution.threads.n_workers > 1
        inside = execution.as_worker if is_shared else execution.quiet
        # All fits get errors of one kind. An unfitted model is lighter to send to a worker.
        evaluator = replace(
            self.evaluator.with_checked_order(),
            model=Model(fits[0].estimator),
            execution=inside,
        )
        if inside.threads.n_jobs:
            fits = _with_bounded_threads(fits, inside.threads.count)
        loop = _Loop(replace(self, evaluator=evaluator), fits, evaluate, is_shared)
        tasks, n_jobs, returned = range(len(fits)), execution.threads.n_jobs, []
        with ProgressBar(execution.progress, len(fits)) as bar:
            done = share_out(_Loop.run, loop, tasks, n_jobs) if is_shared else map(loop.run, tasks)
            for each in done:
                returned.append(each)
                bar.advance(1)
        return returned


def on_test_rows(evaluator: Evaluator, fit: Fit) -> Evaluator:
    """Return an evaluator that scores the fit's test rows, or all rows if it has none."""
    if fit.test_rows is None:
        return evaluator
    if fit.all_rows_lend:
        data = replace(
            evaluator.data, is_scored=np.isin(evaluator.data.table.all_rows, fit.test_rows)
        )
    else:
        dependence = evaluator.dependence.of_fold(fit.test_rows)
        data = replace(evaluator.data.take(fit.test_rows), dependence=dependence)
    return replace(evaluator, data=data, checked_metrics=None)


def marginal_of_fit(fitted: Fitted, fit: Fit) -> Evaluations:
    return marginal(on_test_rows(fitted.evaluator, fit), fitted.features.columns, fitted.draws)


def score_of_fit(checked: dict[int, set[Hashable]], fitted: Fitted, fit: Fit) -> Evaluations:
    """Score a fit on its test rows. A fold's fits share the check of each metric."""
    own = checked.setdefault(id(fit.test_rows), set())
    evaluator = replace(on_test_rows(fitted.evaluator, fit), checked_metrics=own)
    return evaluator.score(fitted.draws.seed)


def only_metric(evaluations: Evaluations) -> Evaluation:
    if None not in evaluations:
        raise ValueError("scoring must be one metric for a selector.")
    return evaluations[None]


def check_n_fits(count: int) -> None:
    if count > _MOST_FITS:
        raise ValueError(
            f"This would take {count:,} fits, and at most {_MOST_FITS:,} are run. Pass fewer "
            "features or groups of them, or shortlist them with `screen`."
        )


def _with_bounded_threads(fits: list[Fit], threads: int) -> list[Fit]:
    """Hold the estimators, which most fits share, to an explicit `n_jobs`."""
    copies = copy.deepcopy({id(fit.estimator): fit.estimator for fit in fits})
    for estimator in copies.values():
        learner.bound_threads(estimator, threads)
    return [replace(fit, estimator=copies[id(fit.estimator)]) for fit in fits]


@dataclass(frozen=True)
class _Loop(Generic[Returned]):
    """All that a worker needs to run any of the fits."""

    refitter: Refitter
    fits: list[Fit]
    evaluate: Callable[[Fitted, Fit], Returned]
    is_shared: bool
    _latest: dict[tuple[int, ...], Training] = field(default_factory=dict)

    def run(self, index: int) -> Returned:
        fit = self.fits[index]
        try:
            return self._run(fit)
        except Exception as error:
            error.add_note(f"This was raised while fitting and scoring {fit.name}.")
            raise

    def _run(self, fit: Fit) -> Returned:
        training, rows, train = self._training(fit), fit.train_rows, self.refitter.train
        evaluator = self.refitter.evaluator
        evaluator = replace(evaluator, data=evaluator.data.with_table(training.scored))
        evaluator = evaluator.for_own_thread() if self.is_shared else evaluator
        unfitted = Fitted(evaluator, training.features, self.refitter.draws)
        estimator = copy.deepcopy(training.estimator)
        if fit.new_seed is not None:
            learner.seed_parts(estimator, fit.new_seed, is_new=True)
            if fit.resamples:
                rows = resample_rows(train, evaluator.model.task == "classifier", fit.new_seed)
        if training.has_no_column and (returned := self._run_constants(unfitted, fit, rows)):
            return returned
        rows, queries = by_query(estimator, train, rows)
        X = training.table.build(Batch.untouched(rows))
        params = fit_arguments.for_rows(training.params, rows, training.table.n_rows) | queries
        try:
            with evaluator.execution.threads.for_python():
                estimator.fit(X, train.targets.take(rows).y, **params)
        except Exception as error:
            if not params and re.search("validation|eval.?set|'groups'", str(error)):
                error.add_note("To give fit further arguments, pass them as params.")
            raise
        return self._evaluate(unfitted, estimator, fit)

    def _evaluate(self, unfitted: Fitted, estimator: Any, fit: Fit) -> Returned:
        evaluator = replace(unfitted.evaluator, model=Model(estimator, is_refit=True))
        return self.evaluate(replace(unfitted, evaluator=evaluator), fit)

    def _run_constants(self, unfitted: Fitted, fit: Fit, rows: Rows) -> Returned | None:
        """Evaluate each metric with its own best constant. Return None if one has none."""
        evaluator, train, evaluations = (
            unfitted.evaluator,
            self.refitter.train.take(rows),
            Evaluations(),
        )
        execution = replace(evaluator.execution, engine="auto")
        for key, scorer in evaluator.scorers.items():
            single = replace(evaluator, scorers={key: scorer}, execution=execution)
            on_training_rows = replace(single, data=train, checked_metrics=None)
            if (constant := fit_best_constant(on_training_rows)) is None:
                return None
            # The methods that remove features all return evaluations.
            own = self._evaluate(replace(unfitted, evaluator=single), constant, fit)
            evaluations |= cast(Evaluations, own)
        return cast(Returned, evaluations)

    def _training(self, fit: Fit) -> Training:
        """Return the estimator and the data without what the fit removes."""
        refitter = self.refitter
        tables = refitter.train.table, refitter.evaluator.data.table
        whole = Training(fit.estimator, fit.params, *tables, refitter.features, refitter.draws.seed)
        if not fit.removed:
            return whole
        # The folds of one removal follow one another.
        key = tuple(map(id, (fit.estimator, fit.removed, fit.donors)))
        if training := self._latest.get(key):
            return training
        self._latest.clear()
        if fit.donors is None:
            training = removal.dropped(whole, refitter.train.targets.writable.y, fit.removed)
        else:
            freely = not fit.has_like_donors
            training = removal.shuffled(whole, fit.removed, fit.donors, freely=freely)
        self._latest[key] = training
        return training
