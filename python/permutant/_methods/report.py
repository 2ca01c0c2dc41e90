"""`report`: the careful analysis in one call."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from .._inputs.arguments import Seed, check_choice
from .._inputs.features import Features, FeatureSpec
from .._inputs.overlap import count_shared_rows
from .._inputs.scoring import ScoringSpec
from .._models.fit_arguments import Params, check_params
from .._models.impurity import impurity_shares
from .._models.learner import check_learner
from .._models.model import Model
from .._results.conditional import ConditionalImportance
from .._results.display import MOST_ROWS
from .._results.importance import Importance
from .._results.report import Report, Training
from .._runs.constant import compare_with_constant
from .._runs.measure import measure_marginally
from .._runs.refits import Sample
from .._runs.study import Engine, Progress, Study, check_study
from .conditional import find_likenesses, measure_conditionally
from .importance import marginal_result
from .learner import measure_learner
from .off_support import FEWEST_ROWS, shares_off_support
from .relearning import refit_importance

# Conditional importance and off-support shares each cost a fit to other columns.
_MOST_EXAMINED = MOST_ROWS
_MOST_PARTNERS = 50
_MOST_NEIGHBOURING = 200
_SUPPORT_ROWS = 1000
_REFITS = 15


def report(
    model: Any,
    X: Any,
    y: Any,
    *,
    train: Any = None,
    refits: bool = False,
    scoring: ScoringSpec = None,
    features: FeatureSpec = "clusters",
    n_repeats: int = 7,
    max_samples: float | None = None,
    sample_weight: Any = None,
    params: Mapping[str, Any] | None = None,
    random_state: Seed = None,
    n_jobs: int | None = None,
    engine: Engine = "auto",
    progress: Progress = "auto",
) -> Report:
    """Analyse what a fitted model relies on, and say what a reviewer should know.

    It measures clusters and single columns with intervals and ranks. For the 30 most important
    columns it adds what each gives beyond its cluster, and how many shuffled rows are unrealistic.
    It also holds the model against a constant prediction.

    Parameters
    ----------
    model, X, y
        As in `importance`.
    train : tuple (X, y) or (X, y, sample_weight), optional
        The training rows. They add importance on those rows, the model's impurity importance, and
        a count of the rows that occur in both sets.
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
    n_repeats, max_samples, sample_weight, random_state, n_jobs, engine, progress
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
    check_choice("refits", refits, (True, False))
    params = check_params(params)
    if params and not refits:
        raise ValueError("params is for the estimator's fit, which only runs with refits=True.")
    if refits:
        if train is None:
            raise ValueError("refits=True needs the training rows, as train=(X, y).")
        check_learner(model, "With refits=True, model")
    study = check_study(
        model,
        X,
        y,
        scoring=scoring,
        features=features,
        sample_weight=sample_weight,
        n_repeats=n_repeats,
        max_samples=max_samples,
        random_state=random_state,
        n_jobs=n_jobs,
        engine=engine,
        progress=progress,
    )
    sample = None if train is None else Sample.check_pair(train, study.table)
    whole, study = study.table, study.subsample()
    singles = replace(study, features=_singles(study))
    clusters, columns = _clusters_and_columns(study, singles.features)
    examined = columns._order[:_MOST_EXAMINED].tolist()
    training = None
    if sample is not None:
        training = Training(
            _on_training_rows(singles, sample),
            _impurities(singles),
            count_shared_rows(whole, sample.table) if whole.n_axes == 2 else None,
            _drop(study, sample, params, clusters, scoring) if refits else None,
            measure_learner(study, sample, params, _REFITS, resample=True, warns=False)
            if refits
            else None,
        )
    ranks = np.full((len(clusters.feature_names), 2), np.nan)
    # The report says itself if there is no interval.
    if not clusters._no_interval:
        ranks = clusters.bootstrap(random_state=study.seed, n_jobs=n_jobs).rank_interval
    return Report(
        clusters,
        columns,
        ranks,
        _within_clusters(study, singles.features, examined),
        _off_support(study, singles.features, examined),
        compare_with_constant(study),
        training,
    )


def _singles(study: Study) -> Features:
    columns = sorted(set().union(*study.features.columns))
    return Features([study.table.names[at] for at in columns], [[at] for at in columns])


def _measure(study: Study) -> Importance:
    measured = measure_marginally(study)
    if isinstance(measured, dict):
        raise ValueError("scoring must be one metric for a report.")
    return marginal_result(study.subject(), measured)


def _clusters_and_columns(study: Study, singles: Features) -> tuple[Importance, Importance]:
    """Measure both in one run, in which a cluster of one column is that column."""
    clusters = study.features
    several = clusters.take([at for at, each in enumerate(clusters.columns) if len(each) > 1])
    both = Features(singles.names + several.names, singles.columns + several.columns)
    joint = _measure(replace(study, features=both))
    position = {tuple(columns): at for at, columns in enumerate(both.columns)}

    def part(features: Features) -> Importance:
        columns = tuple(map(tuple, features.columns))
        findings = joint._measurement.findings.take(np.array([position[each] for each in columns]))
        subject = replace(
            joint._subject, feature_names=tuple(features.names), feature_columns=columns
        )
        return marginal_result(subject, replace(joint._measurement, findings=findings))

    return part(clusters), part(singles)


def _mates(study: Study, singles: Features, examined: list[int]) -> dict[int, list[int]]:
    """Return, for each examined feature, other columns of its cluster."""
    clusters = {column: each for each in reversed(study.features.columns) for column in each}
    owners = {at: singles.columns[at][0] for at in examined}
    return {
        at: [mate for mate in clusters[own] if mate != own][:_MOST_PARTNERS]
        for at, own in owners.items()
    }


def _within_clusters(
    study: Study, singles: Features, examined: list[int]
) -> ConditionalImportance | None:
    mates = {at: each for at, each in sorted(_mates(study, singles, examined).items()) if each}
    if not mates or study.table.n_axes != 2:
        return None
    study = replace(study, features=singles.take(list(mates)))
    return measure_conditionally(
        study, find_likenesses(study, list(mates.values())), None, warns=False
    )


def _off_support(study: Study, singles: Features, examined: list[int]) -> Any:
    table, shares = study.table, np.full(len(singles.names), np.nan)
    if table.n_rows >= FEWEST_ROWS and table.n_axes == 2:
        candidates = list(range(table.n_columns))
        if table.n_columns > _MOST_NEIGHBOURING:
            near = [
                singles.columns[at] + each[:2]
                for at, each in _mates(study, singles, examined).items()
            ]
            candidates = sorted(set().union(*near))
        with study.bounded_threads():
            shares[examined] = shares_off_support(
                table, singles.take(examined), candidates, _SUPPORT_ROWS, study.seed, study.threads
            )
    return shares


def _on_training_rows(study: Study, sample: Sample) -> Importance:
    # As many rows as were held out, or a few thousand, show a gap as well as all would.
    n_samples = min(sample.table.n_rows, max(study.table.n_rows, 5000))
    model = Model(study.model.given, sample.targets)
    return _measure(
        replace(study, model=model, table=sample.table, n_samples=n_samples).subsample()
    )


def _impurities(singles: Study) -> Any:
    shares = impurity_shares(singles.model, singles.table)
    return None if shares is None else shares[np.ravel(singles.features.columns)]


def _drop(
    study: Study, sample: Sample, params: Params, clusters: Importance, scoring: ScoringSpec
) -> Any:
    return refit_importance(
        study.model.given,
        sample.table.data,
        sample.targets.y,
        scoring=scoring,
        features=clusters._subject.groups,
        sample_weight=sample.targets.weights,
        params=params,
        random_state=study.seed,
        n_jobs=study.n_jobs,
        progress=study.progress,
    )
