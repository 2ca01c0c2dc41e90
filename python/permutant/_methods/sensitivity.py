"""`sensitivity`: how far swaps move the predictions, which needs no y."""

from functools import partial
from typing import Any

from .._arguments.call import Arguments
from .._evaluate.progress import Progress
from .._inputs.arguments import Seed
from .._inputs.features import FeatureSpec
from .._models.margins import prediction_of
from .._results.answer import Answer
from .._results.importance import Importance


def sensitivity(
    model: Any,
    X: Any,
    *,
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
) -> Importance:
    """Measure how much each feature moves a model's predictions. It needs no true values.

    It is the mean squared change of the prediction when the feature comes from another row. Use
    it where labels are missing or late: `drift` compares two such results. A feature can move the
    predictions without making them better, which only `importance` can tell.

    Parameters
    ----------
    model : object
        A fitted estimator, a bare booster, or a function from X to predictions. Of a classifier,
        the probabilities are read, or else the scores, or else the share of labels that change.
        Several outputs or classes are averaged.
    X : array, frame or sparse matrix of shape (n_rows, n_columns)
    features, n_repeats, max_samples, sample_weight, groups, time
        As in `importance`.
    random_state, n_jobs, engine, progress
        As in `importance`.

    Returns
    -------
    Importance

    Examples
    --------
    >>> import numpy as np
    >>> from permutant import sensitivity
    >>> X = np.random.default_rng(0).normal(size=(4000, 3))
    >>> sensitivity(lambda X: 2 * X[:, 0] + X[:, 1], X, random_state=0).importances_mean.round()
    array([8., 2., 0.])
    """
    arguments = Arguments(
        X=X,
        y=None,
        scoring=None,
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
    check = partial(Arguments.for_output, output_of=prediction_of)
    evaluations, scope = arguments.streaming(check, model).marginal()
    return Importance(Answer.of(evaluations[None], scope, "sensitivity"))
