"""The loop that all methods which refit share."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Generic, TypeVar

import numpy as np

from .._inputs.features import Features
from .._inputs.folds import Fold, make_folds
from .._inputs.tables import Batch, Table, as_like
from .._inputs.tables.base import Rows, is_missing
from .._inputs.targets import Targets, check_targets
from .._models import learner
from .._models.dropping import new_positions, without_columns
from .._models.model import Model
from .measure import ByMetric, measure_marginally
from .progress import ProgressBar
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


def template(study: Study, model: Any, train: Sample | None = None) -> Any:
    """Return the unfitted estimator that a study's fits copy."""
    estimator = learner.unfitted(model)
    learner.seed_parts(estimator, study.seed, is_new=False)
    if (train or study.model).targets.weights is not None:
        learner.weight_keyword(estimator)
    return estimator


def check_n_fits(count: int) -> None:
    if count > _MOST_FITS:
        raise ValueError(
            f"This would take {count:,} fits, and at most {_MOST_FITS:,} are run. Pass fewer "
            "features or groups of them, or shortlist them with `screen`."
        )


def folds_of(study: Study, cv: Any, groups: Any) -> list[Fold]:
    is_classifier = study.model.task == "classifier"
    return make_folds(cv, groups, study.table, study.model.targets, is_classifier, study.seed)


def fits_of_folds(study: Study, folds: list[Fold]) -> list[Fit]:
    estimator = template(study, study.model.given)
    numbered = enumerate(folds, start=1)
    return [Fit(f"fold {number}", estimator, fold.train, fold.test) for number, fold in numbered]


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
    _latest: dict[tuple[int, ...], tuple[Any, Study, Table]] = field(default_factory=dict)

    def run(self, index: int) -> Outcome:
        fit = self.fits[index]
        try:
            with self.study.bounded_threads():
                return self._run(fit)
        except Exception as error:
            error.add_note(f"This was raised while fitting and scoring {fit.name}.")
            raise

    def _run(self, fit: Fit) -> Outcome:
        estimator, study, train = self._prepare(fit)
        if self.is_spread:
            # A table's buffer is not to be shared among threads.
            study = replace(study, table=copy.copy(study.table))
        estimator = copy.deepcopy(estimator)
        rows = fit.train_rows
        if fit.new_seed is not None:
            learner.seed_parts(estimator, fit.new_seed, is_new=True)
            if fit.resamples:
                rows = self.train.resample(study.model.task == "classifier", fit.new_seed)
        X, targets = train.build(Batch.untouched(rows)), self.train.targets.take(rows)
        fitted = learner.fit(estimator, X, targets)
        model = Model(fitted, study.model.targets, is_refit=True)
        return self.evaluate(replace(study, model=model), fit)

    def _prepare(self, fit: Fit) -> tuple[Any, Study, Table]:
        """Return the estimator, the study and the training rows without what the fit removes."""
        estimator, study, train = fit.estimator, self.study, self.train.table
        if not fit.removed:
            return estimator, study, train
        # The folds of one removal follow one another.
        key = tuple(map(id, (estimator, fit.removed, fit.donors)))
        if prepared := self._latest.get(key):
            return prepared
        self._latest.clear()
        is_one_table = train is study.table
        narrower = without_columns(estimator, train, fit.removed) if fit.donors is None else None
        if narrower is None:
            study = replace(study, table=_blinded(study.table, fit))
            train = study.table if is_one_table else _blinded(train, fit)
        else:
            estimator, study = narrower, _narrowed(study, fit.removed)
            train = study.table if is_one_table else train.without(fit.removed)
        self._latest[key] = estimator, study, train
        return estimator, study, train


def _narrowed(study: Study, removed: Sequence[int]) -> Study:
    columns = [new_positions(each, removed) for each in study.features.columns]
    features = Features(study.features.names, columns)
    return replace(study, table=study.table.without(removed), features=features)


def _blinded(table: Table, fit: Fit) -> Table:
    """Take the information out of the removed columns, but leave them in their places."""
    donors = fit.donors
    if donors is None:
        fullest = 0
        if table.n_axes == 2:
            fullest = int(np.argmin(sum(is_missing(table.cells(at)) for at in fit.removed)))
        donors = np.full(table.n_rows, fullest, np.uint32)
    return type(table)(table.build(Batch.swapping(table.all_rows, donors, list(fit.removed))))
