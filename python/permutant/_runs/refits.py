"""The loop that all methods which refit share."""

import copy
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Generic, TypeVar, cast

import numpy as np

from .._inputs.folds import Fold, make_folds
from .._inputs.tables import Batch, Table, as_like
from .._inputs.tables.base import Rows
from .._inputs.targets import Targets, check_targets
from .._models import fit_arguments, learner
from .._models.fit_arguments import Params
from .._models.model import Model
from .._models.recorded import carry_over
from . import removal
from .best_constant import fit_best_constant
from .measure import ByMetric, measure_marginally
from .progress import ProgressBar
from .removal import Training
from .study import Study
from .workers import count_workers, spread

MOST_REFITS = 10_000
_MOST_FITS = 200_000

Outcome = TypeVar("Outcome")


@dataclass(frozen=True)
class Sample:
    """Rows to train on."""

    table: Table
    targets: Targets

    @classmethod
    def check(cls, X: Any, y: Any, weights: Any, like: Table, argument: str) -> "Sample":
        table = as_like(X, like, argument)
        try:
            return cls(table, check_targets(y, weights, table.n_rows))
        except (TypeError, ValueError) as error:
            raise type(error)(f"For the training rows, {error}") from None

    @classmethod
    def check_pair(cls, train: Any, like: Table) -> "Sample":
        if not isinstance(train, tuple | list) or len(train) not in (2, 3):
            raise TypeError("train must be a pair (X, y), or (X, y, sample_weight).")
        return cls.check(train[0], train[1], train[2] if len(train) == 3 else None, like, "train")

    def resample(self, is_classifier: bool, seed: int) -> Rows:
        """Draw as many rows again, with replacement, and leave out no class."""
        rng, n_rows = np.random.default_rng(seed), self.table.n_rows
        rows = rng.integers(n_rows, size=n_rows, dtype=np.uint32)
        if is_classifier and self.targets.values.shape[1] == 1:
            _, firsts, classes = np.unique(
                self.targets.values[:, 0], return_index=True, return_inverse=True
            )
            rows = np.append(rows, np.delete(firsts, classes[rows]).astype(np.uint32))
        return np.sort(rows)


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


def fit_of_all_rows(
    study: Study, model: Any, train: Sample, params: Params, groups: Any = None
) -> Fit:
    """Return the fit that trains the user's model again. All other fits are variants of it."""
    estimator = learner.unfitted(model)
    learner.seed_parts(estimator, study.seed, is_new=False)
    params = carry_over(model, estimator, train.table, params)
    params = fit_arguments.with_groups(estimator, params, _groups(groups, params))
    if train.targets.weights is not None:
        params = {fit_arguments.weight_keyword(estimator): train.targets.weights, **params}
    return Fit("all training rows", estimator, params, train.table.all_rows)


def _groups(groups: Any, params: Params) -> Any:
    """With metadata routing, scikit-learn's users pass the groups among the other arguments."""
    return params.get("groups") if groups is None and fit_arguments.is_routing() else groups


def check_n_fits(count: int) -> None:
    if count > _MOST_FITS:
        raise ValueError(
            f"This would take {count:,} fits, and at most {_MOST_FITS:,} are run. Pass fewer "
            "features or groups of them, or shortlist them with `screen`."
        )


def folds_of(study: Study, cv: Any, groups: Any, params: Params) -> list[Fold]:
    is_classifier, groups = study.model.task == "classifier", _groups(groups, params)
    return make_folds(cv, groups, study.table, study.model.targets, is_classifier, study.seed)


def fits_of_folds(study: Study, folds: list[Fold], groups: Any, params: Params) -> list[Fit]:
    train = Sample(study.table, study.model.targets)
    whole = fit_of_all_rows(study, study.model.given, train, params, groups)
    return [
        replace(whole, name=f"fold {number}", train_rows=fold.train, test_rows=fold.test)
        for number, fold in enumerate(folds, start=1)
    ]


def resampled_fits(
    study: Study, first: Fit, count: int, name: str, *, resample: bool = True
) -> list[Fit]:
    seeds = np.random.default_rng(study.seed).integers(2**31, size=count).tolist()
    return [
        replace(first, name=f"{name} {number}", new_seed=seed, resamples=resample)
        for number, seed in enumerate(seeds, start=1)
    ]


def measure_fit(study: Study, fit: Fit) -> ByMetric:
    """Measure the fitted model on its test rows, or else on all the study's rows."""
    return measure_marginally(study if fit.test_rows is None else study.take(fit.test_rows))


def refit(
    study: Study,
    fits: list[Fit],
    evaluate: Callable[[Study, Fit], Outcome],
    train: Sample | None = None,
) -> list[Outcome]:
    """Fit on rows of `train` or of the study, and evaluate the study with each fitted model."""
    is_spread = len(fits) > 1 and count_workers(study.n_jobs) > 1
    quiet = replace(study, progress=False, model=Model(fits[0].estimator, study.model.targets))
    train = train or Sample(study.table, study.model.targets)
    quiet = quiet.alone() if is_spread else quiet
    batch = _Fits(quiet, train, _bounded(fits, quiet), evaluate, is_spread)
    tasks, outcomes = range(len(fits)), []
    with ProgressBar(study.progress, len(fits)) as bar:
        for outcome in (
            spread(_Fits.run, batch, tasks, study.n_jobs) if is_spread else map(batch.run, tasks)
        ):
            outcomes.append(outcome)
            bar.advance(1)
    return outcomes


def _bounded(fits: list[Fit], study: Study) -> list[Fit]:
    """Hold the estimators, which most fits share, to an explicit `n_jobs`."""
    if not study.n_jobs:
        return fits
    copies = copy.deepcopy({id(fit.estimator): fit.estimator for fit in fits})
    for estimator in copies.values():
        learner.bound_threads(estimator, study.threads)
    return [replace(fit, estimator=copies[id(fit.estimator)]) for fit in fits]


@dataclass(frozen=True)
class _Fits(Generic[Outcome]):
    study: Study
    train: Sample
    fits: list[Fit]
    evaluate: Callable[[Study, Fit], Outcome]
    is_spread: bool
    _latest: dict[tuple[int, ...], Training] = field(default_factory=dict)

    def run(self, index: int) -> Outcome:
        fit = self.fits[index]
        try:
            with self.study.bounded_threads():
                return self._run(fit)
        except Exception as error:
            error.add_note(f"This was raised while fitting and scoring {fit.name}.")
            raise

    def _run(self, fit: Fit) -> Outcome:
        training = self._training(fit)
        study, rows = training.study, fit.train_rows
        if self.is_spread:
            # A table's buffer is not to be shared among threads.
            study = replace(study, table=copy.copy(study.table))
        estimator = copy.deepcopy(training.estimator)
        if fit.new_seed is not None:
            learner.seed_parts(estimator, fit.new_seed, is_new=True)
            if fit.resamples:
                rows = self.train.resample(study.model.task == "classifier", fit.new_seed)
        if training.has_no_column and (outcome := self._run_constants(study, fit, rows)):
            return outcome
        X = training.table.build(Batch.untouched(rows))
        params = fit_arguments.for_rows(training.params, rows, training.table.n_rows)
        try:
            estimator.fit(X, self.train.targets.take(rows).y, **params)
        except Exception as error:
            if not params and re.search("validation|eval.?set|'groups'", str(error)):
                error.add_note("To give fit further arguments, pass them as params.")
            raise
        return self._evaluate(study, estimator, fit)

    def _evaluate(self, study: Study, fitted: Any, fit: Fit) -> Outcome:
        model = Model(fitted, study.model.targets, is_refit=True)
        return self.evaluate(replace(study, model=model), fit)

    def _run_constants(self, study: Study, fit: Fit, rows: Rows) -> Outcome | None:
        """Evaluate each metric with its own best constant. Return None if one has none."""
        table, targets = self.train.table.take(rows), self.train.targets.take(rows)
        by_metric: dict[str, Any] = {}
        for key, scorer in study.scorers.items():
            single = replace(study, scorers={key: scorer}, is_several=False, engine="auto")
            if (constant := fit_best_constant(single, table, targets)) is None:
                return None
            by_metric[key] = self._evaluate(single, constant, fit)
        # The methods that remove features all evaluate to one measurement for each metric.
        return cast(Outcome, by_metric if study.is_several else by_metric.popitem()[1])

    def _training(self, fit: Fit) -> Training:
        """Return the estimator and the data without what the fit removes."""
        whole = Training(fit.estimator, fit.params, self.train.table, self.study)
        if not fit.removed:
            return whole
        # The folds of one removal follow one another.
        key = tuple(map(id, (fit.estimator, fit.removed, fit.donors)))
        if training := self._latest.get(key):
            return training
        self._latest.clear()
        if fit.donors is None:
            training = removal.dropped(whole, self.train.targets.y, fit.removed)
        else:
            freely = not fit.has_like_donors
            training = removal.shuffled(whole, fit.removed, fit.donors, freely=freely)
        self._latest[key] = training
        return training
