"""`PermutationSelector`: screening by cross-validation, as a scikit-learn selector."""

import warnings
from dataclasses import replace
from functools import partial
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from .._arguments.column_selector import ColumnSelector
from .._evaluate.progress import Progress
from .._inputs.arguments import Seed, check_choice, check_fraction
from .._inputs.features import FeatureSpec
from .._metrics.scorers import OneScoring
from .._procedures.screening import Given, describe_given, screen_folds, without_targets
from .._procedures.screening_untested import is_varying
from .._procedures.worth import rank_columns
from .._results.screening import (
    importances_by_column,
    screening_result,
    warnings_of_selector,
    with_fold_shares,
    within_max_features,
)
from .._results.screening_claims import Rule


class PermutationSelector(ColumnSelector):
    """Keep the clusters of columns through which a model predicts y, with few false discoveries.

    A copy of the estimator is fitted on each training fold and tested, as by `screen`, on that
    fold's held-out rows only. The folds' evidence is added up into one test for each cluster.

    Parameters
    ----------
    estimator : estimator
        It is copied, and never fitted itself.
    fdr : float or None, default=0.1
        The false discovery rate to hold. With None, the clusters whose importance is above zero
        are kept, with no guarantee.
    cv : int, splitter or iterable of (train, test), default=5
        As in `cv_importance`.
    max_features : int, optional
        The most columns to keep. If the clusters that pass hold more, each gives its best column,
        from the most important cluster down, then each its second best, and so on.
    features, given, adjust
        As in `screen`.
    scoring, random_state, n_jobs, engine, progress
        As in `cv_importance`, with one metric.

    Attributes
    ----------
    screening_ : Screening
        The table of clusters, with how often the single folds chose each.
    feature_importances_ : ndarray of shape (n_features_in_,)
        The importance of each column's cluster.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Only for a frame whose column names are all strings.

    References
    ----------
    Benjamini and Hochberg (1995). Controlling the false discovery rate. JRSS B 57(1).

    Shah and Peters (2020). The hardness of conditional independence testing and the generalised
    covariance measure. Annals of Statistics 48(3).

    Examples
    --------
    >>> from sklearn.datasets import make_regression
    >>> from sklearn.linear_model import Lasso
    >>> from permutant import PermutationSelector
    >>> X, y = make_regression(200, 500, n_informative=3, noise=5, shuffle=False, random_state=0)
    >>> PermutationSelector(Lasso(), random_state=0).fit(X, y).get_support(indices=True)
    array([0, 1, 2])
    """

    def __init__(
        self,
        estimator: Any,
        *,
        fdr: float | None = 0.1,
        cv: Any = 5,
        max_features: int | None = None,
        features: FeatureSpec = "clusters",
        given: Given = None,
        adjust: Literal["bh", "by"] = "bh",
        scoring: OneScoring = None,
        random_state: Seed = None,
        n_jobs: int | None = None,
        engine: str = "auto",
        progress: Progress = "auto",
    ) -> None:
        self.estimator = estimator
        self.fdr = fdr
        self.cv = cv
        self.max_features = max_features
        self.features = features
        self.given = given
        self.adjust = adjust
        self.scoring = scoring
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.engine = engine
        self.progress = progress

    def fit(self, X: Any, y: Any, **params: Any) -> Self:
        """Choose the columns. With a warning that says why, that may be none.

        Parameters
        ----------
        X, y
            As in `cv_importance`.
        **params
            `groups` or `time` for the folds and the test, and `sample_weight` for fitting and
            testing. With neither `groups` nor `time` the order of the rows is checked, and if it
            shows dependence, an integer `cv` holds out stretches of it. All other keywords go to
            the estimator's `fit`, as `params` does in `cv_importance`.

        Returns
        -------
        self
        """
        fdr = None if self.fdr is None else check_fraction("fdr", self.fdr)
        most = self._check_max_features()
        check_choice("adjust", self.adjust, ("bh", "by"))
        call, plan = self._begin_fit(X, y, params)
        evaluator, features = call.evaluator, without_targets(call.features, call.evaluator.data)
        call = replace(call, features=features)
        rule = Rule(fdr, self.adjust, describe_given(self.given, features, call.table), most)
        if fdr is not None:
            self._warn_if_folds_leak(call, plan, "the false discovery rate may not hold")
        refitter = call.refitter()
        pooled, by_fold = screen_folds(refitter, plan, self.given)
        found = screening_result(pooled, evaluator, call.scope(), rule)
        found = within_max_features(found, partial(rank_columns, refitter, plan))
        self.screening_ = with_fold_shares(found, by_fold)
        self.feature_importances_ = importances_by_column(self.screening_)
        varies = is_varying(call.table, features.columns, is_known=pooled.is_tested)
        for note in warnings_of_selector(self.screening_, varies):
            warnings.warn(note, UserWarning, stacklevel=2)
        return self

    def _get_support_mask(self) -> NDArray[np.bool_]:
        check_is_fitted(self, "screening_")
        return self.screening_.support
