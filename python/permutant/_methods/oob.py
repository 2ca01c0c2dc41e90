"""`oob_importance`: each member of a forest on the rows that it was not fitted on."""

from dataclasses import replace
from typing import Any

import numpy as np

from .. import _core
from .._inputs.arguments import Seed
from .._inputs.features import FeatureSpec
from .._inputs.scoring import ScoringSpec, check_takes_weights
from .._inputs.targets import Targets
from .._models.bags import Bags
from .._models.model import Model
from .._models.pipelines import peel
from .._models.training_data import check_training_data
from .._models.unequal_draws import weights_for_new_rows
from .._results.findings import Findings, Measurement
from .._results.importance import Importance
from .._results.notes import warn_if_all_zero
from .._runs.donors import RandomBlocks
from .._runs.measure import for_each_metric
from .._runs.members import measure_members
from .._runs.study import Engine, Progress, Study, check_study


def oob_importance(
    forest: Any,
    X: Any,
    y: Any,
    *,
    scoring: ScoringSpec = None,
    features: FeatureSpec = None,
    n_repeats: int = 7,
    sample_weight: Any = None,
    random_state: Seed = None,
    n_jobs: int | None = None,
    engine: Engine = "auto",
    progress: Progress = "auto",
) -> Any:
    """Measure how much a forest's trees rely on each feature, without held-out rows.

    This is Breiman's importance: the fall in each tree's own score on the rows that it was not
    fitted on, averaged over the trees. A single tree is noisier than the forest, so the numbers
    are not on the scale of `importance`. Intervals are for these trees' mean on new rows.

    Parameters
    ----------
    forest : object
        A fitted random forest, extra trees with `bootstrap=True`, or bagging of any estimator,
        from scikit-learn. It may end a pipeline, or be the best model of a search.
    X : array, frame or sparse matrix of shape (n_rows, n_columns)
        The rows that it was fitted on, in the same order. It is never written to.
    y : array-like of shape (n_rows,) or (n_rows, n_outputs)
        The values that it was fitted on.
    scoring : str, callable, list, tuple or dict, optional
        Anything that scikit-learn takes. By default, the Brier score for classifiers and squared
        error for regressors. These two, absolute error, R², log loss and accuracy are fastest.
    features : list, dict or "clusters", optional
        The columns to measure, by name or position, or a dict of name to columns that move
        together. "clusters" takes those of `cluster_features`. By default, each column.
    n_repeats : int, default=7
        How many donors each row gets. More than 7 gain little, and need at least 320 rows: the
        result's `n_repeats` tells how many passes ran.
    sample_weight : array-like of shape (n_rows,), optional
        The weight of each row in the scores. It need not be the weight used in fitting.
    random_state : int, RandomState or Generator, optional
        Fixes the donors, which all trees share.
    n_jobs : int, optional
        The most threads to use, with -1 for all cores. A number also lets joblib share out slow
        members. By default native engines use all cores, and members are called in this thread.
    engine : {"auto", "callback", "trees"}, default="auto"
        What evaluates the members. Naming an engine that cannot is an error.
    progress : {"auto", True, False}, default="auto"
        "auto" shows a bar in a terminal or notebook, once the run has taken two seconds.

    Returns
    -------
    Importance, or a dict of them for several metrics
        Its `baseline_score` is the mean score of single trees, not the forest's `oob_score_`.

    Raises
    ------
    ValueError
        If the model has no out-of-bag rows, or X and y are detectably not its training set. Also
        if class or sample weights drew some rows into nearly every bag.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.ensemble import RandomForestRegressor
    >>> from permutant import oob_importance
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> forest = RandomForestRegressor(n_estimators=50, random_state=0).fit(X, y)
    >>> result = oob_importance(forest, X, y, random_state=0)
    >>> sorted(result.top(2))
    ['bmi', 's5']
    """
    if y is None:
        raise ValueError("y is None, but out-of-bag importance needs the training targets.")
    study = check_study(
        forest,
        X,
        y,
        scoring=scoring,
        features=features,
        sample_weight=sample_weight,
        n_repeats=n_repeats,
        random_state=random_state,
        n_jobs=n_jobs,
        engine=engine,
        progress=progress,
    )
    donors = RandomBlocks.of(study.table.n_rows, study.n_repeats, study.seed)
    bags = Bags(forest, study.table.n_rows)
    with study.bounded_threads():
        peeled = peel(forest, study.table)
        check_training_data(bags, study.table, peeled, study.model.targets.values)
        measured = measure_members(_weighted_for_new_rows(study, bags), bags, donors)
    warn_if_all_zero(measured)
    subject = study.subject()

    def result(measurement: Measurement) -> Importance:
        question = (
            f"How much does an average member of this fitted ensemble rely on {subject.each}: how "
            f"far does its out-of-bag {measurement.scoring} fall when the values come from "
            "another row?"
        )
        findings = _allow_for_shared_rows(measurement.findings)
        return Importance(replace(measurement, findings=findings), subject, question)

    return for_each_metric(result, measured)


def _weighted_for_new_rows(study: Study, bags: Bags) -> Study:
    targets = study.model.targets
    if (weights := weights_for_new_rows(bags, targets)) is None:
        return study
    for scorer in study.scorers.values():
        try:
            check_takes_weights(scorer)
        except TypeError:
            raise TypeError(
                f"This {bags.name} drew its rows in proportion to class_weight or sample_weight. "
                f"Undoing that needs a scorer that takes sample_weight, which {scorer.name!r} "
                "does not."
            ) from None
    return replace(study, model=Model(study.model.given, Targets(targets.y, weights)))


def _allow_for_shared_rows(findings: Findings) -> Findings:
    """Widen the errors, as each row has also trained the members that score the other rows.

    Two neighbours predict each other, so their errors come in pairs, which the spread of blocks
    counts only once. That at most doubles the variance. A swap parts the neighbours, so it also
    adds no more than the variance of the baseline score.
    """
    before = np.broadcast_to(findings.baseline_groups, findings.groups.shape)
    own, paired = (np.square(each).sum(axis=1) for each in (findings.groups, before))
    share = np.divide(paired, own, out=np.ones_like(own), where=own > paired)
    factor = np.sqrt(1 + share)[:, np.newaxis]
    arrays = _core.findings_of_influence(
        findings.baseline_score,
        findings.importances,
        factor * before,
        factor * (before - findings.groups),
    )
    n_groups = np.full(len(own), findings.groups.shape[1])
    return replace(findings, **arrays, n_blocks=n_groups)
