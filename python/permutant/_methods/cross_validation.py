"""`cv_importance`: shuffles on the held-out rows of each fold."""

from collections.abc import Mapping
from typing import Any, Unpack, overload

from .._arguments.call import Arguments, one_or_several
from .._arguments.options import CrossValidationOptions
from .._evaluate.progress import Progress
from .._inputs.arguments import Seed
from .._inputs.features import FeatureSpec
from .._metrics.scorers import OneScoring, ScoringSpec, SeveralScorings
from .._models.fit_arguments import check_params, routed_groups
from .._procedures.training_variation import cross_validate
from .._results.notes import warn_if_all_zero
from .._results.refit import RefitImportance, refit_result


@overload
def cv_importance(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    scoring: OneScoring = None,
    **options: Unpack[CrossValidationOptions],
) -> RefitImportance: ...
@overload
def cv_importance(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    scoring: SeveralScorings,
    **options: Unpack[CrossValidationOptions],
) -> dict[str, RefitImportance]: ...
def cv_importance(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    cv: Any = 5,
    groups: Any = None,
    time: Any = None,
    scoring: ScoringSpec = None,
    features: FeatureSpec = None,
    n_repeats: int = 7,
    sample_weight: Any = None,
    params: Mapping[str, Any] | None = None,
    max_samples: float | None = None,
    random_state: Seed = None,
    n_jobs: int | None = None,
    engine: str = "auto",
    progress: Progress = "auto",
) -> RefitImportance | dict[str, RefitImportance]:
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
    time : array-like of shape (n_rows,), optional
        Each row's time, as in `importance`. An integer `cv` then holds out whole stretches of time.
    sample_weight : array-like of shape (n_rows,), optional
        The weight of each row, in both fitting and scoring.
    params : dict, optional
        Keyword arguments for the estimator's `fit`, as in scikit-learn's `cross_validate`. A value
        with an entry for each row is cut to the rows of each fit. Others, such as an `eval_set`,
        go to every fit. The categorical columns of a fitted boosting model need not be repeated.
    n_jobs : int, optional
        How many fits joblib runs at once. By default one, unless `joblib.parallel_config` says
        otherwise.
    max_samples : int or float, optional
        How many rows to draw before the folds are made, or their share. `params` must then hold
        no values for each row.
    scoring, features, n_repeats, random_state, engine, progress
        As in `importance`.

    Returns
    -------
    RefitImportance, or a dict of them for several metrics
        `importances` holds the value of each fold.

    References
    ----------
    Molnar et al. (2023). Relating the partial dependence plot and permutation feature importance to
    the data generating process. Explainable Artificial Intelligence.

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
    groups = routed_groups(groups, params)
    arguments = Arguments(
        X=X,
        y=y,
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
    call, groups = arguments.for_folds(estimator, cv)
    refitter, scope = call.refitter(), call.scope()
    pooled = cross_validate(refitter, refitter.plan_folds(cv, groups, params))
    warn_if_all_zero(each.evaluation for each in pooled.values())
    return one_or_several(
        {key: refit_result(each, scope, "cross_validation") for key, each in pooled.items()}
    )
