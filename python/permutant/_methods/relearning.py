"""`refit_importance`: what is lost when the model has to be trained without a feature."""

from collections.abc import Mapping
from typing import Any, Unpack, overload

from .._arguments.call import Arguments, one_or_several
from .._arguments.options import Partners, RefitOptions
from .._evaluate.progress import Progress
from .._inputs.arguments import Seed, check_choice
from .._inputs.features import FeatureSpec
from .._inputs.given import check_bins, resolve_given
from .._metrics.scorers import OneScoring, ScoringSpec, SeveralScorings
from .._models.fit_arguments import check_params, routed_groups
from .._procedures.relearning import REMOVALS, Removal, relearn
from .._results.refit import RefitImportance, refit_result


@overload
def refit_importance(
    estimator: Any, X: Any, y: Any, *, scoring: OneScoring = None, **options: Unpack[RefitOptions]
) -> RefitImportance: ...
@overload
def refit_importance(
    estimator: Any, X: Any, y: Any, *, scoring: SeveralScorings, **options: Unpack[RefitOptions]
) -> dict[str, RefitImportance]: ...
def refit_importance(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    method: Removal = "drop",
    cv: Any = 5,
    groups: Any = None,
    time: Any = None,
    given: Partners = "auto",
    n_bins: int | None = None,
    scoring: ScoringSpec = None,
    features: FeatureSpec = None,
    sample_weight: Any = None,
    params: Mapping[str, Any] | None = None,
    max_samples: float | None = None,
    random_state: Seed = None,
    n_jobs: int | None = None,
    engine: str = "auto",
    progress: Progress = "auto",
) -> RefitImportance | dict[str, RefitImportance]:
    """Measure what is lost if the model has to be trained and used without a feature.

    Each fold is fitted once with all features and once more for each feature. Unlike a shuffle,
    a refit lets the other columns stand in, so a feature with a twin scores about zero.

    Parameters
    ----------
    estimator, X, y, cv, groups, time
        As in `cv_importance`.
    method : {"drop", "permute", "condition"}, default="drop"
        Leave the feature out, shuffle it, or shuffle it among rows whose partners are alike.
        Lists of columns in the estimator are adapted to a drop. Where it may depend on a column
        in a way that cannot be adapted, the column is held constant instead. With no column left,
        the model is the constant that scores best on the training rows.
    given, n_bins
        For "condition", as in `conditional_importance`.
    params : dict, optional
        As in `cv_importance`. A feature is also removed from validation data such as an
        `eval_set`, and from arguments that list columns.
    scoring, features, max_samples, sample_weight, random_state, n_jobs, progress
        As in `cv_importance`.
    engine : {"auto", "callback"}, default="auto"
        Each fitted model predicts only once, by itself.

    Returns
    -------
    RefitImportance, or a dict of them for several metrics
        `importances` holds the value of each fold.

    References
    ----------
    Nadeau and Bengio (2003). Inference for the generalization error. Machine Learning 52.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.linear_model import Ridge
    >>> from permutant import refit_importance
    >>> a, b = np.random.default_rng(0).normal(size=(2, 1000))
    >>> result = refit_importance(Ridge(), np.column_stack([a, a, b]), 2 * a + b, random_state=0)
    >>> result.importances_mean.round(1)
    array([0., 0., 1.])
    """
    check_choice("method", method, REMOVALS)
    check_choice("engine", engine, ("auto", "callback"))
    is_conditioned = n_bins is not None or not isinstance(given, str) or given != "auto"
    if is_conditioned and method != "condition":
        raise ValueError(f"given and n_bins are for method='condition', not for {method!r}.")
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
        max_samples=max_samples,
        random_state=random_state,
        n_jobs=n_jobs,
        engine=engine,
        progress=progress,
    )
    call, groups = arguments.for_folds(estimator, cv)
    n_bins, named = (
        check_bins(n_bins, call.n_samples),
        resolve_given(given, call.features, call.table),
    )
    refitter, scope = call.refitter(), call.scope()
    pooled = relearn(refitter, refitter.plan_folds(cv, groups, params), method, named, n_bins)
    return one_or_several(
        {key: refit_result(each, scope, "refit", removal=method) for key, each in pooled.items()}
    )
