"""`permutation_importance`: scikit-learn's function, with scikit-learn's draws."""

from typing import Any, Unpack, overload

from sklearn.utils import Bunch

from .._arguments.call import Arguments, one_or_several
from .._arguments.options import DropInOptions
from .._evaluate.donors import SklearnShuffles
from .._evaluate.evaluation import Evaluation, for_each_metric
from .._evaluate.progress import Progress
from .._inputs.arguments import Seed
from .._inputs.features import FeatureSpec
from .._metrics.scorers import OneScoring, ScoringSpec, SeveralScorings
from .._results.notes import warn_if_all_zero


@overload
def permutation_importance(
    estimator: Any, X: Any, y: Any, *, scoring: OneScoring = None, **options: Unpack[DropInOptions]
) -> Bunch: ...
@overload
def permutation_importance(
    estimator: Any, X: Any, y: Any, *, scoring: SeveralScorings, **options: Unpack[DropInOptions]
) -> dict[str, Bunch]: ...
def permutation_importance(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    scoring: ScoringSpec = None,
    n_repeats: int = 5,
    n_jobs: int | None = None,
    random_state: Seed = None,
    sample_weight: Any = None,
    max_samples: float = 1.0,
    features: FeatureSpec = None,
    engine: str = "auto",
    progress: Progress = "auto",
) -> Bunch | dict[str, Bunch]:
    """Compute scikit-learn's permutation importance, with the same numbers for the same seed.

    `importances_std` shows only the noise of the shuffles. For intervals, use `importance`.

    Parameters
    ----------
    estimator : object
        A fitted estimator, a bare booster, or a function from X to predictions.
    X : array, frame or sparse matrix of shape (n_rows, n_columns)
        The rows to score on, best held out from training. It is never written to.
    y : array-like of shape (n_rows,) or (n_rows, n_outputs), or None
        The true values, by position.
    scoring : str, callable, list, tuple or dict, optional
        Anything that scikit-learn takes. By default, the estimator's `score`.
    n_repeats : int, default=5
        How often each feature is shuffled.
    n_jobs : int, optional
        The most threads to use, with -1 for all cores. A number also lets joblib share out slow
        models. By default native engines use all cores, and the model is called in this thread.
    random_state : int, RandomState or Generator, optional
        Fixes the shuffles.
    sample_weight : array-like of shape (n_rows,), optional
        The weight of each row in the score.
    max_samples : int or float, default=1.0
        How many rows to draw, or their share. The baseline is scored on the same rows.
    features : list, dict or "clusters", optional
        The columns to measure, by name or position, or a dict of name to columns that move
        together. "clusters" takes those of `cluster_features`. By default, each column.
    engine : str, default="auto"
        What evaluates the model: "trees", "linear", "kernel", "neighbors", "network" or
        "callback". Naming an engine that cannot is an error.
    progress : {"auto", True, False}, default="auto"
        "auto" shows a bar in a terminal or notebook, once the run has taken two seconds.

    Returns
    -------
    sklearn.utils.Bunch, or a dict of them for several metrics
        `importances` of shape (n_features, n_repeats), `importances_mean`, `importances_std`,
        `feature_names`, `baseline_score`, `engine` and `engine_reason`.

    References
    ----------
    Breiman (2001). Random forests. Machine Learning 45(1).

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> from permutant import permutation_importance
    >>> X, y = load_iris(return_X_y=True)
    >>> tree = DecisionTreeClassifier(max_depth=2, random_state=0).fit(X, y)
    >>> result = permutation_importance(tree, X, y, random_state=0)
    >>> int(result.importances_mean.argmax()), result.engine
    (3, 'trees')
    """
    arguments = Arguments(
        X=X,
        y=y,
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
    call = arguments.for_drop_in(estimator)
    evaluator, n_rows = call.evaluator, call.table.n_rows
    shuffles = SklearnShuffles(call.draws.seed, n_rows, call.n_samples, call.draws.n_repeats)
    if call.n_samples < n_rows:
        evaluator = evaluator.on_rows(shuffles.start()[1])
    evaluations = evaluator.run(call.features.columns, shuffles)
    warn_if_all_zero(evaluations.values())

    def bunch(evaluation: Evaluation) -> Bunch:
        importances = evaluation.estimate.importances
        return Bunch(
            importances_mean=importances.mean(axis=1),
            importances_std=importances.std(axis=1),
            importances=importances,
            feature_names=list(call.features.names),
            baseline_score=evaluation.estimate.baseline_score,
            engine=evaluation.engine.name,
            engine_reason=evaluation.engine.reason,
        )

    return one_or_several(for_each_metric(bunch, evaluations))
