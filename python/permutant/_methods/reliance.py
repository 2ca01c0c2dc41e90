"""`reliance_range`: how far equally good models disagree about a feature."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack, overload

import numpy as np

from .._arguments.call import Arguments, one_or_several
from .._arguments.options import RelianceOptions
from .._evaluate.evaluation import Evaluation, for_each_metric
from .._evaluate.progress import Progress
from .._inputs.arguments import Seed, check_count, check_tolerance
from .._inputs.data import check_train
from .._inputs.features import FeatureSpec
from .._metrics.scorers import OneScoring, ScoringSpec, SeveralScorings
from .._models.column_order import check_column_order
from .._models.fit_arguments import check_params
from .._models.model import Model, check_model
from .._procedures.marginal import marginal
from .._procedures.refits import MOST_REFITS, marginal_of_fit
from .._procedures.reliance import candidate_fits, check_one_default_metric, losses_of
from .._results.reliance import RelianceRange


@overload
def reliance_range(
    models: Any, X: Any, y: Any, *, scoring: OneScoring = None, **options: Unpack[RelianceOptions]
) -> RelianceRange: ...
@overload
def reliance_range(
    models: Any, X: Any, y: Any, *, scoring: SeveralScorings, **options: Unpack[RelianceOptions]
) -> dict[str, RelianceRange]: ...
def reliance_range(
    models: Sequence[Any] | Mapping[str, Any] | Any,
    X: Any,
    y: Any,
    *,
    tolerance: float = 0.05,
    train: Any = None,
    n_refits: int = 10,
    scoring: ScoringSpec = None,
    features: FeatureSpec = None,
    n_repeats: int = 7,
    sample_weight: Any = None,
    params: Mapping[str, Any] | None = None,
    max_samples: float | None = None,
    random_state: Seed = None,
    n_jobs: int | None = None,
    engine: str = "auto",
    progress: Progress = "auto",
) -> RelianceRange | dict[str, RelianceRange]:
    """Find each feature's lowest and highest importance among models that fit about equally well.

    A feature whose lowest importance is large is needed by every good model tried. The range
    covers only those models, so the range over all good models can only be wider.

    Parameters
    ----------
    models : list, dict of name to model, or one model
        Fitted models, as `importance` takes them.
    X, y
        Held-out rows.
    tolerance : float, default=0.05
        A model counts if its loss exceeds the best by at most this share. For a score such as
        accuracy or R², the loss is one minus the score.
    train : tuple (X, y) or (X, y, sample_weight), optional
        Adds candidates: each estimator is refitted on resamples, and without each feature.
    n_refits : int, default=10
        How many resamples each estimator is refitted on.
    params : dict, optional
        Keyword arguments for each estimator's `fit`, as in `learner_importance`. If the models
        need different ones, pass a dict of each model's name to its own.
    scoring, features, n_repeats, max_samples, sample_weight, random_state, n_jobs, engine, progress
        As in `importance`. The default metric is that of the first model.

    Returns
    -------
    RelianceRange, or a dict of them for several metrics

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.linear_model import Ridge
    >>> from permutant import reliance_range
    >>> a, b, noise = np.random.default_rng(0).normal(size=(3, 4000))
    >>> X, y = np.column_stack([a, a, b]), a + b + noise
    >>> train = X[:2000], y[:2000]
    >>> result = reliance_range([Ridge().fit(*train)], X[2000:], y[2000:], train=train)
    >>> result.lowest.round(), result.highest.round()
    (array([0., 0., 2.]), array([2., 2., 2.]))
    """
    tolerance = check_tolerance(tolerance)
    n_refits, named = check_count("n_refits", n_refits, 0, MOST_REFITS), _name_models(models)
    params = check_params(params)
    if params and train is None:
        raise ValueError("params is for refits, which need the training rows, as train=(X, y).")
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
    call = arguments.for_model(next(iter(named.values()))).subsampled()
    if scoring is None:
        check_one_default_metric(named, call.evaluator.data)
    refitter = None if train is None else call.refitter(check_train(train, call.table))
    fits = candidate_fits(refitter, named, params, n_refits) if refitter else []
    runs = []
    for model in map(Model, named.values()):
        check_column_order(model, call.table)
        runs.append(
            marginal(replace(call.evaluator, model=model), call.features.columns, call.draws)
        )
    runs += refitter.run(fits, marginal_of_fit) if refitter else []
    scope, names = call.scope(), (*named, *(fit.name for fit in fits))

    def result(*parts: Evaluation) -> RelianceRange:
        means, metric = np.column_stack([part.estimate.means for part in parts]), parts[0].metric
        return RelianceRange(scope, names, losses_of(parts), means, metric.name, tolerance)

    return one_or_several(for_each_metric(result, *runs))


def _name_models(models: Any) -> dict[str, Any]:
    if isinstance(models, Mapping):
        named = {str(name): model for name, model in models.items()}
    else:
        listed = models if isinstance(models, list | tuple) else [models]
        named = {f"models[{at}]": model for at, model in enumerate(listed)}
    if not named:
        raise ValueError("models is empty.")
    for name, model in named.items():
        check_model(model, name)
    return named
