"""`importance`: swaps inside random blocks, which give intervals from no extra predictions."""

from typing import Any, Unpack, overload

from .._arguments.call import Arguments, one_or_several
from .._arguments.options import ImportanceOptions
from .._evaluate.progress import Progress
from .._inputs.arguments import Seed
from .._inputs.features import FeatureSpec
from .._metrics.scorers import OneScoring, ScoringSpec, SeveralScorings
from .._results.answer import Answer
from .._results.importance import Importance
from .._results.notes import warn_if_all_zero


@overload
def importance(
    model: Any, X: Any, y: Any, *, scoring: OneScoring = None, **options: Unpack[ImportanceOptions]
) -> Importance: ...
@overload
def importance(
    model: Any, X: Any, y: Any, *, scoring: SeveralScorings, **options: Unpack[ImportanceOptions]
) -> dict[str, Importance]: ...
def importance(
    model: Any,
    X: Any,
    y: Any,
    *,
    scoring: ScoringSpec = None,
    features: FeatureSpec = None,
    n_repeats: int = 7,
    max_samples: float | None = None,
    sample_weight: Any = None,
    groups: Any = None,
    time: Any = None,
    random_state: Seed = None,
    n_jobs: int | None = None,
    engine: str = "auto",
    progress: Progress = "auto",
) -> Importance | dict[str, Importance]:
    """Measure how much a fitted model relies on each feature, with intervals.

    The rows are cut into random blocks, and each row borrows the feature from other rows of its
    block. Blocks are independent, so their spread gives the sampling error.

    Parameters
    ----------
    model : object
        A fitted estimator, a bare booster, or a function from X to predictions.
    X : array, frame or sparse matrix of shape (n_rows, n_columns)
        Rows that the model was not trained on. It is never written to. A polars LazyFrame, a
        PyArrow dataset or a Dask DataFrame is streamed, unless `max_samples` is given. `y`,
        `sample_weight`, `groups` and `time` then name its columns.
    y : array-like of shape (n_rows,) or (n_rows, n_outputs), or None
        The true values, by position.
    scoring : str, callable, list, tuple or dict, optional
        Anything that scikit-learn takes. By default, a metric that fits what the model predicts:
        squared error for means, the Brier score for probabilities, pinball loss for quantiles.
    features : list, dict or "clusters", optional
        The columns to measure, by name or position, or a dict of name to columns that move
        together. "clusters" takes those of `cluster_features`. By default, each column.
    n_repeats : int, default=7
        How many donors each row gets. More than 7 gain little, and need at least 320 rows: the
        result's `n_repeats` tells how many passes ran.
    max_samples : int or float, optional
        How many rows to draw, or their share. By default, all.
    sample_weight : array-like of shape (n_rows,), optional
        The weight of each row, in the score and as a donor. Rows of weight zero are left out.
    groups : array-like of shape (n_rows,), or False, optional
        A label for rows that belong together, such as those of one customer. The errors then count
        groups and not rows. False declares the rows independent.
    time : array-like of shape (n_rows,), optional
        Each row's time, if rows that are near in time are alike. With neither `groups` nor `time`,
        the order of the rows is checked, and errors are widened if it shows dependence.
    random_state : int, RandomState or Generator, optional
        Fixes the blocks.
    n_jobs : int, optional
        The most threads to use, with -1 for all cores. A number also lets joblib share out slow
        models. By default native engines use all cores, and the model is called in this thread.
    engine : str, default="auto"
        What evaluates the model: "trees", "linear", "kernel", "neighbors", "network" or
        "callback". Naming an engine that cannot is an error.
    progress : {"auto", True, False}, default="auto"
        "auto" shows a bar in a terminal or notebook, once the run has taken two seconds.

    Returns
    -------
    Importance, or a dict of them for several metrics

    References
    ----------
    Breiman (2001). Random forests. Machine Learning 45(1).

    Hall (1992). On the removal of skewness by transformation. JRSS B 54(1).

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> from permutant import importance
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> model = Ridge(alpha=0.1).fit(X[:200], y[:200])
    >>> result = importance(model, X[200:], y[200:], random_state=0)
    >>> sorted(result.top(2))
    ['bmi', 's5']
    """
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
    evaluations, scope = arguments.streaming(Arguments.for_model, model).marginal()
    warn_if_all_zero(evaluations.values())
    return one_or_several(
        {key: Importance(Answer.of(each, scope, "importance")) for key, each in evaluations.items()}
    )
