"""`refit_importance`: what is lost when the model has to be trained without a feature."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import numpy as np

from .. import _core
from .._inputs.arguments import Seed, check_choice
from .._inputs.features import FeatureSpec
from .._inputs.scoring import ScoringSpec
from .._inputs.tables.base import Rows
from .._models.fit_arguments import check_params
from .._models.learner import with_known_task
from .._results.findings import Measurement
from .._results.refit import RefitImportance
from .._runs.donors import RandomBlocks, SimilarRows
from .._runs.fold_results import result_of_folds, share_held_out, spread_of
from .._runs.measure import ByMetric, for_each_metric
from .._runs.refits import Fit, check_n_fits, fits_of_folds, folds_of, refit
from .._runs.scores import compare_scores, measure_score
from .._runs.study import Engine, Progress, Study, check_study
from .conditional import SORTED_BLOCK, check_bins, find_likenesses, resolve_given

_REMOVALS = {
    "drop": "without {}",
    "permute": "with {} shuffled",
    "condition": "with {} shuffled among rows with like partners",
}


def refit_importance(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    method: Literal["drop", "permute", "condition"] = "drop",
    cv: Any = 5,
    groups: Any = None,
    given: str | Sequence[Any] | Mapping[Any, Any] = "auto",
    n_bins: int | None = None,
    scoring: ScoringSpec = None,
    features: FeatureSpec = None,
    sample_weight: Any = None,
    params: Mapping[str, Any] | None = None,
    random_state: Seed = None,
    n_jobs: int | None = None,
    engine: Engine = "auto",
    progress: Progress = "auto",
) -> Any:
    """Measure what is lost if the model has to be trained and used without a feature.

    Each fold is fitted once with all features and once more for each feature. Unlike a shuffle,
    a refit lets the other columns stand in, so a feature with a twin scores about zero.

    Parameters
    ----------
    estimator, X, y, cv, groups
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
    scoring, features, sample_weight, random_state, n_jobs, progress
        As in `cv_importance`.
    engine : {"auto", "callback"}, default="auto"
        Each fitted model predicts only once, by itself.

    Returns
    -------
    RefitImportance, or a dict of them for several metrics
        `importances` holds the value of each fold.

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
    check_choice("method", method, _REMOVALS)
    check_choice("engine", engine, ("auto", "callback"))
    is_conditioned = n_bins is not None or not isinstance(given, str) or given != "auto"
    if is_conditioned and method != "condition":
        raise ValueError(f"given and n_bins are for method='condition', not for {method!r}.")
    params = check_params(params)
    study = check_study(
        with_known_task(estimator),
        X,
        y,
        role="learner",
        scoring=scoring,
        features=features,
        sample_weight=sample_weight,
        random_state=random_state,
        n_jobs=n_jobs,
        engine=engine,
        progress=progress,
    )
    folds = folds_of(study, cv, groups, params)
    names, removal = study.features.names, _REMOVALS[method]
    check_n_fits(len(folds) * (1 + len(names)))
    donors = _donors(study, method, given, check_bins(n_bins, study))
    full = fits_of_folds(study, folds, groups, params)
    reduced = [
        replace(
            fit,
            name=f"{fit.name} {removal.format(repr(name))}",
            removed=columns,
            donors=lenders,
            has_like_donors=method == "condition",
        )
        for name, columns, lenders in zip(names, study.features.columns, donors, strict=True)
        for fit in full
    ]
    subject, count = study.subject(), len(folds)

    def result(*scores: Measurement) -> RefitImportance:
        parts = [compare_scores(scores[at], scores[at + count :: count]) for at in range(count)]
        by_fold = np.hstack([part.findings.importances for part in parts])
        # Nadeau and Bengio's allowance for folds that share their training rows.
        training = np.sqrt(spread_of(by_fold) * share_held_out(folds))
        question = (
            f"What is lost without {subject.each}: how far does held-out {parts[0].scoring} fall "
            f"when the model is trained again {removal.format('it')}?"
        )
        return result_of_folds(parts, folds, subject, question, training, by_fold, correlation=0)

    return for_each_metric(result, *refit(study, full + reduced, partial(_score_fold, {})))


def _donors(study: Study, method: str, given: Any, n_bins: int | None) -> Sequence[Rows | None]:
    """Return the rows that lend each feature its values, in training and in scoring alike."""
    count, n_rows = len(study.features.names), study.table.n_rows
    if method == "drop":
        return [None] * count
    if method == "permute":
        return [_core.Plan.random_blocks(n_rows, 2, 1, study.seed).donors(0, 0)] * count
    likenesses = find_likenesses(study, resolve_given(given, study))
    similar = SimilarRows(likenesses, RandomBlocks(n_rows, SORTED_BLOCK, 1, study.seed), n_bins)
    return [plan.donors(0, 0) for at in range(count) for plan in similar.select([at]).plans()]


def _score_fold(matched: dict[int, set[Hashable]], study: Study, fit: Fit) -> ByMetric:
    """Score a fit on its test rows. A fold's fits share the check of each metric."""
    assert fit.test_rows is not None
    own = matched.setdefault(id(fit.test_rows), set())
    return measure_score(replace(study.take(fit.test_rows), matched=own))
