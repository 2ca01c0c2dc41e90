"""`report`: the careful analysis in one call."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from .._arguments.call import Arguments, Call
from .._display.sheets import MOST_ROWS
from .._evaluate.donors import Draws
from .._evaluate.progress import Progress
from .._inputs.arguments import Seed, check_choice, draw_seed
from .._inputs.data import Data, check_train, with_training_dependence
from .._inputs.features import FeatureSpec
from .._inputs.segments import Split
from .._inputs.tables import Table
from .._metrics.scorers import ScoringSpec
from .._models.fit_arguments import Params, check_params
from .._models.learner import check_learner
from .._models.seen_rows import was_fitted_on
from .._procedures.best_constant import compare_with_constant
from .._procedures.relearning import relearn
from .._procedures.review import Review, find_shared_rows
from .._procedures.training_variation import vary_training
from .._results.answer import Answer
from .._results.conditional import ConditionalImportance
from .._results.importance import Importance, answer_of
from .._results.interactions import Interactions, interactions_result
from .._results.refit import refit_result
from .._results.report import Report
from .._results.report_parts import ReportParts, TrainingParts
from .._results.scope import Scope
from .._results.segments import Segments, segments_result
from .._results.shapley import ShapleyImportance, shapley_result

# Conditional importance and off-support shares each cost a fit to other columns.
_MOST_EXAMINED = MOST_ROWS
_FOLDS, _REFITS = 5, 15
_NOT_DECLARED = " (pass train_groups or train_time)"


def report(
    model: Any,
    X: Any,
    y: Any,
    *,
    by: Any = None,
    title: str | None = None,
    train: Any = None,
    train_groups: Any = None,
    train_time: Any = None,
    refits: bool = False,
    scoring: ScoringSpec = None,
    features: FeatureSpec = "clusters",
    n_repeats: int = 7,
    max_samples: float | None = None,
    sample_weight: Any = None,
    groups: Any = None,
    time: Any = None,
    params: Mapping[str, Any] | None = None,
    random_state: Seed = None,
    n_jobs: int | None = None,
    engine: str = "auto",
    progress: Progress = "auto",
) -> Report:
    """Analyse what a fitted model relies on, and say what a reviewer should know.

    It measures clusters and single columns with intervals and ranks. For the 30 most important
    columns it adds what each gives beyond its cluster, and how many shuffled rows are unrealistic.
    It also gives familiar scores beside those of the best constant prediction, the clusters' shares
    of the model's skill, and the strongest interactions. The rows should be new to the model.

    Parameters
    ----------
    model, X, y
        As in `importance`.
    by : array-like of shape (n_rows,), str or int, optional
        Segments to compare, as in `segment_importance`: a label for each row, a column of X,
        "class" or "output".
    title : str, optional
        The heading of the page.
    train : tuple (X, y) or (X, y, sample_weight), optional
        The training rows. They add importance on those rows, the model's impurity importance, and
        a count of the rows that occur in both sets.
    train_groups, train_time : array-like of shape (n_training_rows,), optional
        As `groups` and `time`, for the training rows. If the held-out rows have either, refits
        and a ranker's importance on the training rows are left out without one of these.
    refits : bool, default=False
        With `train`, add each cluster's drop-column importance over five folds of the training
        rows, and its training variation. That takes 21 fits, and five more for each cluster.
    params : dict, optional
        With `refits`, keyword arguments for the model's `fit`, as in `cv_importance`. Values for
        each row belong to the training rows.
    features : "clusters", list, dict or None, default="clusters"
        The groups to take as clusters, such as an earlier report's `groups`.
    scoring
        As in `importance`, but one metric.
    n_repeats, max_samples, sample_weight, groups, time, random_state, n_jobs, engine, progress
        As in `importance`.

    Returns
    -------
    Report

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> from permutant import report
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> result = report(Ridge(alpha=0.1).fit(X[:200], y[:200]), X[200:], y[200:], random_state=0)
    >>> result.to_html().startswith("<!DOCTYPE html>")
    True
    """
    if title is not None and not isinstance(title, str):
        raise TypeError(f"title must be text or None, got {type(title).__name__}.")
    check_choice("refits", refits, (True, False))
    params = check_params(params)
    if params and not refits:
        raise ValueError("params is for the estimator's fit, which only runs with refits=True.")
    if train is None and (train_groups is not None or train_time is not None):
        raise ValueError("train_groups and train_time describe the rows of train, which is None.")
    if refits:
        if train is None:
            raise ValueError("refits=True needs the training rows, as train=(X, y).")
        check_learner(model, "With refits=True, model")
    arguments = Arguments(
        X=X,
        y=y,
        scoring=scoring,
        features=features,
        sample_weight=sample_weight,
        groups=groups,
        time=time,
        by=by,
        n_repeats=n_repeats,
        max_samples=max_samples,
        random_state=random_state,
        n_jobs=n_jobs,
        engine=engine,
        progress=progress,
    )
    whole = arguments.for_model(model)
    training_rows = None if train is None else check_train(train, whole.table)
    call = whole.subsampled()
    review, scope = Review(call.evaluator, call.features, call.draws), call.scope()
    of_clusters, of_columns = review.clusters_and_columns()
    clusters = Importance(Answer.of(of_clusters, scope, "importance"))
    columns = Importance(Answer.of(of_columns, scope.with_features(review.singles), "importance"))
    examined = answer_of(columns).order[:_MOST_EXAMINED].tolist()
    leading = answer_of(clusters).order[:_MOST_EXAMINED].tolist()
    segments = None if call.split is None else _segments(review, leading, call.split, scope)
    training = None
    if training_rows is not None:
        held_out, labels = call.evaluator.data, None if train_groups is False else train_groups
        training_rows = with_training_dependence(training_rows, train_groups, train_time, held_out)
        is_declared = held_out.dependence is not None and held_out.dependence.is_declared
        is_unknown = is_declared and training_rows.dependence is None
        if is_unknown and of_columns.metric.name == "ndcg":
            review.optional.failed.append("the importance on the training rows" + _NOT_DECLARED)
        else:
            training = _on_training_rows(review, call, training_rows, whole.table)
        if refits and is_unknown:
            review.optional.failed.append("the refits" + _NOT_DECLARED)
        elif refits and training:
            training = _with_refits(training, call, training_rows, labels, params)
    ranks = np.full((len(clusters.feature_names), 2), np.nan)
    # The report says itself if there is no interval.
    if not answer_of(clusters).why_no_interval:
        ranks = clusters.bootstrap(random_state=call.draws.seed, n_jobs=n_jobs).rank_interval
    parts = ReportParts(
        clusters=clusters,
        columns=columns,
        rank_intervals=ranks,
        conditional=_within_clusters(review, examined, scope),
        off_support=review.off_support(examined),
        constant=compare_with_constant(call.evaluator, call.draws.seed),
        training=training,
        target_columns=tuple(call.evaluator.data.target_columns),
        is_training_set=_is_training_set(review, whole),
        shares=_shares(review, leading, scope),
        interactions=_interactions(review, examined, scope),
        segments=segments,
        segmented_by=by if isinstance(by, str) else _name_of(by),
        title=title,
        overview=review.overview(_name_of(y)),
        failed_parts=tuple(review.optional.failed),
    )
    return Report(parts)


def _name_of(series: Any) -> str | None:
    """Return the name of a pandas or polars series."""
    name = getattr(series, "name", None)
    return name if isinstance(name, str) and name else None


def _segments(review: Review, order: list[int], split: Split, scope: Scope) -> Segments:
    features, found = review.segments(order, split)
    return segments_result(found, split, scope.with_features(features))


def _shares(review: Review, order: list[int], scope: Scope) -> ShapleyImportance | None:
    if (found := review.shares(order)) is None:
        return None
    features, shares, n_rows = found
    return shapley_result(shares, replace(scope.with_features(features), n_rows=n_rows))


def _interactions(review: Review, order: list[int], scope: Scope) -> Interactions | None:
    if (found := review.interactions(order)) is None:
        return None
    features, strengths, n_rows = found
    return interactions_result(strengths, replace(scope.with_features(features), n_rows=n_rows))


def _is_training_set(review: Review, call: Call) -> bool:
    model, targets = call.evaluator.model.given, call.evaluator.data.targets
    if targets.y is None:
        return False
    with call.evaluator.execution.threads.for_python():
        found = review.optional.attempt(
            "the check for training rows", lambda: was_fitted_on(model, call.table, targets.values)
        )
    return bool(found)


def _within_clusters(
    review: Review, examined: list[int], scope: Scope
) -> ConditionalImportance | None:
    if (found := review.within_clusters(examined)) is None:
        return None
    features, evaluation, conditioning, joint = found
    answer = Answer.of(evaluation, scope.with_features(features), "conditional", given="named")
    return ConditionalImportance(answer, conditioning, joint)


def _on_training_rows(review: Review, call: Call, train: Data, held_out: Table) -> TrainingParts:
    evaluation, sample = review.on_training_rows(train)
    scope = Scope.of(review.singles, sample.table, call.random_state)
    seen, attempt = Answer.of(evaluation, scope, "importance"), review.optional.attempt
    return TrainingParts(
        importance=Importance(seen),
        impurities=attempt("the model's impurity importance", review.impurities),
        shared_rows=attempt(
            "the count of shared rows", lambda: find_shared_rows(held_out, train.table)
        ),
        variation=attempt(
            "the comparison of the columns' variation",
            lambda: review.variation(sample.table, seen.order.tolist()),
        ),
    )


def _with_refits(
    parts: TrainingParts, call: Call, train: Data, groups: Any, params: Params
) -> TrainingParts:
    """Add the answers of `refit_importance` on the training rows, and of `learner_importance`."""
    seed = call.draws.seed
    execution = replace(call.evaluator.execution, engine="auto")
    evaluator = replace(call.evaluator, data=train, execution=execution)
    on_train = Call(evaluator, call.features, Draws(draw_seed(seed), 1), train.n_rows, seed)
    refitter = on_train.refitter()
    dropped = relearn(refitter, refitter.plan_folds(_FOLDS, groups, params), "drop")[None]
    varied = vary_training(call.refitter(train), params, _REFITS, resample=True, groups=groups)[
        None
    ]
    return replace(
        parts,
        dropped=refit_result(dropped, on_train.scope(), "refit", removal="drop"),
        varied=refit_result(varied, call.scope(), "learner"),
    )
