"""`cv_importance`: shuffles on the held-out rows of each fold."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from .._inputs.arguments import Seed
from .._inputs.features import FeatureSpec
from .._inputs.scoring import ScoringSpec
from .._models.fit_arguments import check_params
from .._models.learner import with_known_task
from .._results.findings import Measurement
from .._results.notes import warn_if_all_zero
from .._results.refit import RefitImportance
from .._runs.fold_results import result_of_folds, share_held_out, spread_of
from .._runs.measure import ByMetric, for_each_metric, measure_marginally
from .._runs.refits import Fit, fits_of_folds, folds_of, measure_fit, refit
from .._runs.study import Engine, Progress, Study, check_study


def cv_importance(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    cv: Any = 5,
    groups: Any = None,
    scoring: ScoringSpec = None,
    features: FeatureSpec = None,
    n_repeats: int = 7,
    sample_weight: Any = None,
    params: Mapping[str, Any] | None = None,
    random_state: Seed = None,
    n_jobs: int | None = None,
    engine: Engine = "auto",
    progress: Progress = "auto",
) -> Any:
    """Measure how much models of this kind rely on each feature, by cross-validation.

    A copy of the estimator is fitted on each training fold, and measured as by `importance` on the
    fold's held-out rows. Intervals are for the mean over all training sets of that size.

    Parameters
    ----------
    estimator : estimator
        Fitted or not. It is copied, and never changed. Where it has no seed, the copies get one.
    X, y
        All rows, in any form that `importance` takes.
    cv : int, splitter or iterable of (train, test), default=5
        An integer means shuffled folds, stratified for classifiers, that keep `groups` together.
    groups : array-like of shape (n_rows,), optional
        Labels of rows that belong together, for the splitter. An estimator that asks for them,
        such as a search with `GroupKFold`, gets those of its training rows.
    sample_weight : array-like of shape (n_rows,), optional
        The weight of each row, in both fitting and scoring.
    params : dict, optional
        Keyword arguments for the estimator's `fit`, as in scikit-learn's `cross_validate`. A value
        with an entry for each row is cut to the rows of each fit. Others, such as an `eval_set`,
        go to every fit. The categorical columns of a fitted boosting model need not be repeated.
    n_jobs : int, optional
        How many fits joblib runs at once. By default one, unless `joblib.parallel_config` says
        otherwise.
    scoring, features, n_repeats, random_state, engine, progress
        As in `importance`.

    Returns
    -------
    RefitImportance, or a dict of them for several metrics
        `importances` holds the value of each fold.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> from permutant import cv_importance
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> sorted(cv_importance(Ridge(alpha=0.1), X, y, random_state=0).top(2))
    ['bmi', 's5']
    """
    params = check_params(params)
    study = check_study(
        with_known_task(estimator),
        X,
        y,
        role="learner",
        scoring=scoring,
        features=features,
        sample_weight=sample_weight,
        n_repeats=n_repeats,
        random_state=random_state,
        n_jobs=n_jobs,
        engine=engine,
        progress=progress,
    )
    folds = folds_of(study, cv, groups, params)
    is_used = np.zeros(study.table.n_rows, bool)
    for fold in folds:
        is_used[fold.train] = is_used[fold.test] = True
    measure_fold = partial(_measure_fold, None if is_used.all() else np.flatnonzero(is_used))
    outcomes = refit(study, fits_of_folds(study, folds, groups, params), measure_fold)
    held_out, on_all = zip(*outcomes, strict=True)
    subject, count = study.subject(), len(folds)

    def result(*measurements: Measurement) -> RefitImportance:
        parts = list(measurements[:count])
        # On the same rows and donors, the folds' models differ only by their training.
        fits = np.column_stack([each.findings.importances for each in measurements[count:]])
        training = np.sqrt(spread_of(fits) * (count - 1) / count / share_held_out(folds))
        question = (
            f"How much do models trained this way rely on {subject.each}: how far does their "
            f"held-out {parts[0].scoring} fall when the values come from another row?"
        )
        # The same rows train and score, so the two errors may point the same way.
        made = result_of_folds(parts, folds, subject, question, training, fits, correlation=1)
        warn_if_all_zero(made._measurement, stacklevel=5)
        return made

    return for_each_metric(result, *held_out, *on_all)


def _measure_fold(used: Any, study: Study, fit: Fit) -> tuple[ByMetric, ByMetric]:
    """Measure on the fold's test rows, and in one pass on the rows that any fold uses."""
    common = study if used is None else study.take(used)
    return measure_fit(study, fit), measure_marginally(replace(common, n_repeats=1))
