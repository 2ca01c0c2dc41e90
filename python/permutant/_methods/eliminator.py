"""`PermutationEliminator`: recursive elimination, as a scikit-learn selector."""

import warnings
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from .._arguments.column_selector import ColumnSelector
from .._evaluate.progress import Progress
from .._inputs.arguments import Seed, check_tolerance
from .._inputs.features import FeatureSpec
from .._metrics.scorers import OneScoring
from .._procedures.elimination import eliminate
from .._procedures.screening import without_targets
from .._results.elimination import elimination_result
from .._results.notes import target_note


class PermutationEliminator(ColumnSelector):
    """Shrink a model to the columns that it needs.

    It fits copies of the estimator, measures importance on held-out folds, drops the least useful
    columns, and repeats. Of near copies it keeps one. It then selects the smallest set that scores
    about as well as the best. To find all columns that are related to y, see `PermutationSelector`.

    Parameters
    ----------
    estimator : estimator
        It is copied, and never fitted itself.
    tolerance : float, optional
        How far the selected set may score below the best one, in the units of `scoring`. By
        default, one standard error of the best score.
    max_features : int, optional
        The most columns to keep, even if that costs more than `tolerance`.
    cv : int, splitter or iterable of (train, test), default=5
        As in `cv_importance`. Each step takes five fits for each fold.
    features : list, dict or "clusters", optional
        What may be dropped: by default any column. A group is kept or dropped whole. Columns that
        are not named are always kept.
    n_repeats : int, default=3
        How often each feature is shuffled in each fit.
    scoring, random_state, n_jobs, engine, progress
        As in `cv_importance`, with one metric.

    Attributes
    ----------
    elimination_ : Elimination
        The score against the number of columns, to print, plot or save.
    support_ : ndarray of shape (n_features_in_,)
        Whether each column is selected.
    ranking_ : ndarray of shape (n_features_in_,)
        1 for each selected column, 2 for those that were dropped last before that, and so on.
    n_features_ : int
        How many columns are selected.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Only for a frame whose column names are all strings.

    Examples
    --------
    >>> from sklearn.datasets import make_regression
    >>> from sklearn.linear_model import Ridge
    >>> from permutant import PermutationEliminator
    >>> X, y = make_regression(300, 40, n_informative=3, noise=5, shuffle=False, random_state=0)
    >>> PermutationEliminator(Ridge(), random_state=0).fit(X, y).get_support(indices=True)
    array([0, 1, 2])
    """

    def __init__(
        self,
        estimator: Any,
        *,
        tolerance: float | None = None,
        max_features: int | None = None,
        cv: Any = 5,
        features: FeatureSpec = None,
        scoring: OneScoring = None,
        n_repeats: int = 3,
        random_state: Seed = None,
        n_jobs: int | None = None,
        engine: str = "auto",
        progress: Progress = "auto",
    ) -> None:
        self.estimator = estimator
        self.tolerance = tolerance
        self.max_features = max_features
        self.cv = cv
        self.features = features
        self.scoring = scoring
        self.n_repeats = n_repeats
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.engine = engine
        self.progress = progress

    def fit(self, X: Any, y: Any, **params: Any) -> Self:
        """Choose the columns.

        Parameters
        ----------
        X, y
            As in `cv_importance`.
        **params
            `groups` or `time` for the folds and the errors, and `sample_weight` for fitting and
            scoring. With neither `groups` nor `time` the order of the rows is checked, and if it
            shows dependence, an integer `cv` holds out stretches of it. All other keywords go to
            the estimator's `fit`, as `params` does in `cv_importance`.

        Returns
        -------
        self
        """
        tolerance = None if self.tolerance is None else check_tolerance(self.tolerance)
        most = self._check_max_features()
        call, plan = self._begin_fit(X, y, params, self.n_repeats)
        self._warn_if_folds_leak(call, plan, "the scores may be too good")
        data = call.evaluator.data
        call = replace(call, features=without_targets(call.features, data))
        if note := target_note([call.table.names[at] for at in data.target_columns]):
            warnings.warn(note, UserWarning, stacklevel=2)
        steps = eliminate(call.refitter(), plan, data.target_columns, most)
        self.elimination_ = elimination_result(steps, call.scope(), tolerance, most)
        self.support_, self.ranking_ = self.elimination_.support, self.elimination_.ranking
        self.n_features_ = int(self.support_.sum())
        return self

    def plot(self, ax: Any = None) -> Any:
        """Draw the score against the number of columns, as `elimination_.plot` does.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            By default, that of a new figure.

        Returns
        -------
        matplotlib.axes.Axes
        """
        check_is_fitted(self, "elimination_")
        return self.elimination_.plot(ax)

    def _get_support_mask(self) -> NDArray[np.bool_]:
        check_is_fitted(self, "elimination_")
        return self.support_
