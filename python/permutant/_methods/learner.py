"""`learner_importance`: whether another training run would agree."""

from collections.abc import Mapping
from typing import Any, Unpack, overload

from .._arguments.call import Arguments, one_or_several
from .._arguments.options import LearnerOptions
from .._evaluate.progress import Progress
from .._inputs.arguments import Seed, check_choice, check_count
from .._inputs.data import check_training_rows, with_training_dependence
from .._inputs.features import FeatureSpec
from .._metrics.scorers import OneScoring, ScoringSpec, SeveralScorings
from .._models.fit_arguments import check_params, routed_groups
from .._procedures.refits import MOST_REFITS
from .._procedures.training_variation import vary_training
from .._results.notes import warn_if_all_zero
from .._results.refit import RefitImportance, refit_result


@overload
def learner_importance(
    estimator: Any,
    X_train: Any,
    y_train: Any,
    X_test: Any,
    y_test: Any,
    *,
    scoring: OneScoring = None,
    **options: Unpack[LearnerOptions],
) -> RefitImportance: ...
@overload
def learner_importance(
    estimator: Any,
    X_train: Any,
    y_train: Any,
    X_test: Any,
    y_test: Any,
    *,
    scoring: SeveralScorings,
    **options: Unpack[LearnerOptions],
) -> dict[str, RefitImportance]: ...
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
    groups: Any = None,
    time: Any = None,
    train_weight: Any = None,
    train_groups: Any = None,
    train_time: Any = None,
    params: Mapping[str, Any] | None = None,
    max_samples: float | None = None,
    random_state: Seed = None,
    n_jobs: int | None = None,
    engine: str = "auto",
    progress: Progress = "auto",
) -> RefitImportance | dict[str, RefitImportance]:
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
    groups, time
        As in `importance`, for the test rows.
    train_weight : array-like of shape (n_training_rows,), optional
        The weight of each training row in the fits.
    train_groups, train_time : array-like of shape (n_training_rows,), optional
        The same for the training rows. Refits then resample whole groups, or stretches of time.
        Without either, the order of the training rows is checked.
    params : dict, optional
        Keyword arguments for the estimator's `fit`. A value with an entry for each training row
        is resampled with the rows.
    scoring, features, n_repeats, max_samples, random_state, n_jobs, engine, progress
        As in `cv_importance`.

    Returns
    -------
    RefitImportance, or a dict of them for several metrics
        `sampling_error` and `training_error` show each source alone, and the interval has both.

    References
    ----------
    Molnar et al. (2023). Relating the partial dependence plot and permutation feature importance to
    the data generating process. Explainable Artificial Intelligence.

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
    n_refits, params = check_count("n_refits", n_refits, 2, MOST_REFITS), check_params(params)
    check_choice("resample", resample, (True, False))
    arguments = Arguments(
        X=X_test,
        y=y_test,
        scoring=scoring,
        features=features,
        sample_weight=sample_weight,
        groups=groups,
        time=time,
        n_repeats=n_repeats,
        max_samples=max_samples,
        random_state=random_state,
        n_jobs=n_jobs,
        engine=engine,
        progress=progress,
    )
    call = arguments.for_learner(estimator).subsampled()
    train = check_training_rows(X_train, y_train, train_weight, call.table, "X_train")
    train_groups = routed_groups(train_groups, params)
    train = with_training_dependence(train, train_groups, train_time, call.evaluator.data)
    labels = None if train_groups is False else train_groups
    pooled = vary_training(call.refitter(train), params, n_refits, resample=resample, groups=labels)
    warn_if_all_zero(each.evaluation for each in pooled.values())
    scope = call.scope()
    return one_or_several(
        {key: refit_result(each, scope, "learner") for key, each in pooled.items()}
    )
