"""`permutation_importance`: scikit-learn's function, with scikit-learn's draws."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import Bunch
from sklearn.utils.random import sample_without_replacement

from .. import _core
from .._inputs.arguments import Seed
from .._inputs.features import FeatureSpec
from .._inputs.scoring import ScoringSpec
from .._results.findings import Measurement
from .._results.notes import warn_if_all_zero
from .._runs.measure import for_each_metric, measure
from .._runs.study import Engine, Progress, check_study

_PERMUTATION_BYTES = 16 << 20
_MOST_PASSES_AT_ONCE = 256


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
    engine: Engine = "auto",
    progress: Progress = "auto",
) -> Any:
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
    engine : {"auto", "callback", "trees", "linear"}, default="auto"
        What evaluates the model. Naming an engine that cannot is an error.
    progress : {"auto", True, False}, default="auto"
        "auto" shows a bar in a terminal or notebook, once the run has taken two seconds.

    Returns
    -------
    sklearn.utils.Bunch, or a dict of them for several metrics
        `importances` of shape (n_features, n_repeats), `importances_mean`, `importances_std`,
        `feature_names`, `baseline_score`, `engine` and `engine_reason`.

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
    study = check_study(
        estimator,
        X,
        y,
        role="drop-in",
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
    draws = _SklearnDraws(study.seed, study.table.n_rows, study.n_samples, study.n_repeats)
    if study.n_samples < study.table.n_rows:
        study = study.take(draws.start()[1])
    measured = measure(study, draws)
    warn_if_all_zero(measured)

    def bunch(measurement: Measurement) -> Bunch:
        importances = measurement.findings.importances
        return Bunch(
            importances_mean=importances.mean(axis=1),
            importances_std=importances.std(axis=1),
            importances=importances,
            feature_names=list(study.features.names),
            baseline_score=measurement.findings.baseline_score,
            engine=measurement.engine,
            engine_reason=measurement.engine_reason,
        )

    return for_each_metric(bunch, measured)


@dataclass(frozen=True)
class _SklearnDraws:
    seed: int
    n_rows: int
    n_samples: int
    n_passes: int
    fewest_blocks = 0

    def first_passes(self, count: int) -> "_SklearnDraws":
        return replace(self, n_passes=count)

    def select(self, features: Sequence[int]) -> "_SklearnDraws":
        return self

    def waves(self, features: list[int]) -> list[list[int]]:
        return [features]

    def start(self) -> tuple[np.random.RandomState, NDArray[np.intp]]:
        """Return the generator, and the rows that it draws before any shuffle."""
        rng = np.random.RandomState(self.seed)
        if self.n_samples == self.n_rows:
            return rng, np.arange(self.n_rows)
        return rng, sample_without_replacement(self.n_rows, self.n_samples, random_state=rng)

    def plans(self) -> Iterator[_core.Plan]:
        rng = self.start()[0]
        shuffle, donors = np.arange(self.n_samples), np.arange(self.n_samples, dtype=np.uint32)
        at_once = min(_MOST_PASSES_AT_ONCE, max(1, _PERMUTATION_BYTES // donors.nbytes))
        for first in range(0, self.n_passes, at_once):
            passes = np.empty((min(at_once, self.n_passes - first), self.n_samples), np.uint32)
            for each in passes:
                # scikit-learn shuffles its index again, and applies it to the shuffled column.
                rng.shuffle(shuffle)
                each[:] = donors = donors.take(shuffle)
            yield _core.Plan.permutations(passes)
