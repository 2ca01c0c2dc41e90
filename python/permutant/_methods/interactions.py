"""`interactions`: which pairs of features act together."""

from collections.abc import Iterable
from typing import Any, Literal

from .._arguments.call import Arguments
from .._evaluate.progress import Progress
from .._inputs.arguments import Seed
from .._inputs.features import FeatureSpec, check_apart, resolve_pairs
from .._models.margins import prediction_of
from .._procedures.interactions import pair_strengths
from .._results.interactions import Interactions, interactions_result


def interactions(
    model: Any,
    X: Any,
    *,
    features: FeatureSpec = None,
    pairs: Iterable[tuple[Any, Any]] | Literal["all"] | None = None,
    max_samples: float | None = None,
    sample_weight: Any = None,
    groups: Any = None,
    time: Any = None,
    random_state: Seed = None,
    n_jobs: int | None = None,
    engine: str = "auto",
    progress: Progress = "auto",
) -> Interactions:
    """Measure which pairs of features act together in a fitted model. It needs no true values.

    Two features interact if the effect of one depends on the other. Both are taken from another
    row, each alone and then together, and the strength tells how far the two single changes fall
    short of the joint one. It is zero if the model adds their effects, however they are correlated.

    Parameters
    ----------
    model : object
        A fitted estimator, a bare booster, or a function from X to predictions. Its output is read
        before any link, as raw scores or log odds, since a link alone makes all features interact.
        A function is read as it is, and a classifier that averages votes or has several outputs by
        its probabilities. The result's `margin` tells which.
    X : array, frame or sparse matrix of shape (n_rows, n_columns)
    features : list, dict or "clusters", optional
        The columns or groups of columns to pair, as in `importance`. No two may share a column.
    pairs : list of pairs, or "all", optional
        The pairs to measure, by the names or places of their features. By default, all pairs among
        the 20 features that move the output most.
    max_samples, sample_weight, groups, time, random_state, n_jobs, engine, progress
        As in `importance`.

    Returns
    -------
    Interactions

    Notes
    -----
    The strength is the total interaction index, by the formula of Liu and Owen (2006), as in
    `sobolTIIlo` of the R package sensitivity.

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> from sklearn.ensemble import GradientBoostingRegressor
    >>> from permutant import interactions
    >>> X, y = make_friedman1(1000, n_features=5, random_state=0)
    >>> model = GradientBoostingRegressor(random_state=0).fit(X, y)
    >>> interactions(model, X, random_state=0).top(1)
    [('x0', 'x1')]
    """
    arguments = Arguments(
        X=X,
        y=None,
        scoring=None,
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
    call = arguments.for_output(model, prediction_of).subsampled()
    check_apart(call.features, call.table)
    named = resolve_pairs(pairs, call.features)
    strengths = pair_strengths(call.evaluator, call.features.columns, named, call.draws.seed)
    return interactions_result(strengths, call.scope())
