"""`learner_importance`: whether another training run would agree."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from .._inputs.arguments import Seed, check_choice, check_count
from .._inputs.features import FeatureSpec
from .._inputs.scoring import ScoringSpec
from .._models.fit_arguments import Params, check_params
from .._models.learner import with_known_task
from .._results.findings import Measurement
from .._results.importance import Importance
from .._results.notes import warn_if_all_zero
from .._results.pooling import add_variation
from .._results.refit import RefitImportance, Refits
from .._runs.measure import for_each_metric
from .._runs.refits import MOST_REFITS, Sample, fit_of_all_rows, measure_fit, refit, resampled_fits
from .._runs.study import Engine, Progress, Study, check_study


def learner_importance(
    estimator: Any,
    X_train: Any,
    y_train: Any,
    X_test: Any,
    y_test: Any,
    *,
    n_refits: int = 15,
    resample: bool = True,
    scoring: ScoringSpec = None,
    features: FeatureSpec = None,
    n_repeats: int = 7,
    sample_weight: Any = None,
    train_weight: Any = None,
    params: Mapping[str, Any] | None = None,
    random_state: Seed = None,
    n_jobs: int | None = None,
    engine: Engine = "auto",
    progress: Progress = "auto",
) -> Any:
    """Measure importance with an interval that also allows for the luck of training.

    The estimate is that of `importance` for a fit on all training rows. Refits with new seeds on
    resampled training rows then show how far another training run would differ.

    Parameters
    ----------
    estimator : estimator
        Fitted or not. It is copied, and never changed.
    X_train, y_train
        The rows to fit on.
    X_test, y_test
        Held-out rows, on which every fit is measured.
    n_refits : int, default=15
        How many fits to add to the first.
    resample : bool, default=True
        With False, refits differ only in their seeds.
    sample_weight : array-like of shape (n_test_rows,), optional
        The weight of each test row in the score.
    train_weight : array-like of shape (n_training_rows,), optional
        The weight of each training row in the fits.
    params : dict, optional
        Keyword arguments for the estimator's `fit`. A value with an entry for each training row
        is resampled with the rows.
    scoring, features, n_repeats, random_state, n_jobs, engine, progress
        As in `cv_importance`.

    Returns
    -------
    RefitImportance, or a dict of them for several metrics
        `sampling_error` and `training_error` show each source alone, and the interval has both.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import LinearRegression
    >>> from permutant import learner_importance
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> parts = X[:200], y[:200], X[200:], y[200:]
    >>> table = learner_importance(LinearRegression(), *parts, random_state=0).to_frame()
    >>> s1 = table.set_index("feature").loc["s1"]
    >>> bool(s1.training_error > 3 * s1.sampling_error)
    True
    """
    n_refits = check_count("n_refits", n_refits, 2, MOST_REFITS)
    check_choice("resample", resample, (True, False))
    params = check_params(params)
    study = check_study(
        with_known_task(estimator),
        X_test,
        y_test,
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
    train = Sample.check(X_train, y_train, train_weight, study.table, "X_train")
    return measure_learner(study, train, params, n_refits, resample=resample, warns=True)


def measure_learner(
    study: Study, train: Sample, params: Params, n_refits: int, *, resample: bool, warns: bool
) -> Any:
    first = fit_of_all_rows(study, study.model.given, train, params)
    refits = resampled_fits(study, first, n_refits, "refit", resample=resample)
    measured = refit(study, [first, *refits], measure_fit, train)
    if warns:
        warn_if_all_zero(measured[0], stacklevel=4)
    subject = study.subject()
    varied = "new seeds and resampled training rows" if resample else "new seeds"

    def result(original: Measurement, *others: Measurement) -> RefitImportance:
        question = (
            f"How much do models trained this way rely on {subject.each}: how far does held-out "
            f"{original.scoring} fall when the values come from another row?"
        )
        fixed = Importance(original, subject, question)
        fits = np.column_stack([each.findings.importances.mean(axis=1) for each in others])
        training = fits.std(axis=1, ddof=1)
        details = Refits(
            fits,
            fixed.standard_error,
            training,
            fixed.shuffle_error,
            fixed.n_repeats,
            f"Intervals include the spread of {n_refits} refits with {varied}.",
        )
        findings = replace(original.findings, no_interval=fixed._why_no_interval)
        widened = replace(original, findings=add_variation(findings, training**2, fits))
        return RefitImportance(widened, subject, question, _refits=details)

    return for_each_metric(result, *measured)
