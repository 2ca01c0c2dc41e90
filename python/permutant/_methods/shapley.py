"""`shapley_importance`: importances that add up to the model's skill."""

from typing import Any, Unpack, overload

from .._arguments.call import Arguments, one_or_several
from .._arguments.options import ShapleyOptions
from .._evaluate.progress import Progress
from .._inputs.arguments import Seed, check_choice, check_count
from .._inputs.features import FeatureSpec, check_apart
from .._metrics.scorers import OneScoring, ScoringSpec, SeveralScorings
from .._procedures.shapley import Game, shapley
from .._results.shapley import ShapleyImportance, shapley_result

_MOST_ORDERS = 200


@overload
def shapley_importance(
    model: Any, X: Any, y: Any, *, scoring: OneScoring = None, **options: Unpack[ShapleyOptions]
) -> ShapleyImportance: ...
@overload
def shapley_importance(
    model: Any, X: Any, y: Any, *, scoring: SeveralScorings, **options: Unpack[ShapleyOptions]
) -> dict[str, ShapleyImportance]: ...
def shapley_importance(
    model: Any,
    X: Any,
    y: Any,
    *,
    game: Game = "sage",
    n_orders: int = 2,
    scoring: ScoringSpec = None,
    features: FeatureSpec = None,
    max_samples: float | None = None,
    sample_weight: Any = None,
    groups: Any = None,
    time: Any = None,
    random_state: Seed = None,
    n_jobs: int | None = None,
    engine: str = "auto",
    progress: Progress = "auto",
) -> ShapleyImportance | dict[str, ShapleyImportance]:
    """Divide a fitted model's skill among its features, with intervals.

    Plain importances do not add up: what two features do together counts for both. Here the
    features are swapped one after another in random orders, and each gets the mean rise of the
    loss at its turn. These Shapley values add up to the result's `total`.

    Parameters
    ----------
    model, X, y
        As in `importance`.
    game : {"sage", "permutation"}, default="sage"
        "sage" divides the model's gain over always predicting its mean. A feature that the model
        reads to no purpose gets less than zero. "permutation" divides the rise of the loss when
        all features are swapped, and gives such a feature zero. SAGE needs squared error, the
        Brier score or log loss, so any other metric gets the permutation game.
    n_orders : int, default=2
        How many orders each block of rows takes: an even number, as each is also reversed. More
        narrow the intervals only a little. A metric that is no mean over rows, such as ROC AUC,
        takes eight times as many, which all rows share, and at most 500 features.
    scoring : str, callable, list, tuple or dict, optional
        As in `importance`.
    features : list, dict or "clusters", optional
        As in `importance`, but no two may share a column. Any columns that are left over become
        one more feature, "other columns", so that the total stays the same.
    max_samples, sample_weight, groups, time, random_state, n_jobs, engine, progress
        As in `importance`.

    Returns
    -------
    ShapleyImportance, or a dict of them for several metrics

    References
    ----------
    Covert, Lundberg and Lee (2020). Understanding global feature contributions with additive
    importance measures. NeurIPS 33.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> from permutant import shapley_importance
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> model = Ridge(alpha=0.1).fit(X[:200], y[:200])
    >>> result = shapley_importance(model, X[200:], y[200:], random_state=0)
    >>> sorted(result.top(2)), round(float(result.shares.sum()), 6)
    (['bmi', 's5'], 1.0)
    """
    check_choice("game", game, ("sage", "permutation"))
    if (n_orders := check_count("n_orders", n_orders, 2, _MOST_ORDERS)) % 2:
        raise ValueError(f"n_orders must be even, as each order is also reversed, got {n_orders}.")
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
    call = arguments.for_model(model).subsampled()
    check_apart(call.features, call.table)
    players = call.features if features is None else call.features.with_rest(call.table.n_columns)
    found = shapley(call.evaluator, players.columns, game, n_orders, call.draws.seed)
    scope = call.scope().with_features(players)
    return one_or_several({key: shapley_result(each, scope) for key, each in found.items()})
