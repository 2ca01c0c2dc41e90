"""`oob_importance`: each member of a forest on the rows that it was not fitted on."""

from typing import Any, Unpack, overload

from .._arguments.call import Arguments, one_or_several
from .._arguments.options import RepeatOptions
from .._evaluate.progress import Progress
from .._inputs.arguments import Seed
from .._inputs.features import FeatureSpec
from .._metrics.scorers import OneScoring, ScoringSpec, SeveralScorings
from .._procedures.out_of_bag import out_of_bag
from .._results.answer import Answer
from .._results.importance import Importance
from .._results.notes import warn_if_all_zero


@overload
def oob_importance(
    forest: Any, X: Any, y: Any, *, scoring: OneScoring = None, **options: Unpack[RepeatOptions]
) -> Importance: ...
@overload
def oob_importance(
    forest: Any, X: Any, y: Any, *, scoring: SeveralScorings, **options: Unpack[RepeatOptions]
) -> dict[str, Importance]: ...
def oob_importance(
    forest: Any,
    X: Any,
    y: Any,
    *,
    scoring: ScoringSpec = None,
    features: FeatureSpec = None,
    n_repeats: int = 7,
    sample_weight: Any = None,
    groups: Any = None,
    time: Any = None,
    random_state: Seed = None,
    n_jobs: int | None = None,
    engine: str = "auto",
    progress: Progress = "auto",
) -> Importance | dict[str, Importance]:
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
    groups, time
        As in `importance`, but labels for `groups` are refused: a forest draws single rows, so
        no group is out of bag. Neighbours in time are in the bag too, which flatters the scores.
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

    References
    ----------
    Breiman (2001). Random forests. Machine Learning 45(1).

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
    arguments = Arguments(
        X=X,
        y=y,
        scoring=scoring,
        features=features,
        sample_weight=sample_weight,
        groups=groups,
        time=time,
        n_repeats=n_repeats,
        random_state=random_state,
        n_jobs=n_jobs,
        engine=engine,
        progress=progress,
    )
    call = arguments.for_forest(forest)
    evaluations, scope = out_of_bag(call.evaluator, call.features.columns, call.draws), call.scope()
    warn_if_all_zero(evaluations.values())
    return one_or_several(
        {key: Importance(Answer.of(each, scope, "out_of_bag")) for key, each in evaluations.items()}
    )
