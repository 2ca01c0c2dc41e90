"""`PermutationSelector`: screening by cross-validation, as a scikit-learn selector."""

import warnings
from dataclasses import replace
from typing import Any, ClassVar, Literal, Self

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, MetaEstimatorMixin
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping
from sklearn.utils.validation import check_is_fitted

from .._arguments.call import Arguments
from .._compat import TagsOfWrapper, check_columns
from .._evaluate.progress import Progress
from .._inputs.arguments import Seed, check_choice, check_count, check_fraction
from .._inputs.features import FeatureSpec
from .._metrics.scorers import OneScoring
from .._procedures.screening import Given, describe_given, screen_folds, without_targets
from .._procedures.screening_groups import leaks_into_training
from .._procedures.screening_untested import is_varying
from .._results.screening import (
    importances_by_column,
    screening_result,
    warnings_of_selector,
    with_fold_shares,
)
from .._results.screening_claims import Rule

_LEAKING_FOLDS = (
    "cv tests rows whose group or whose neighbours in order it also trains on, so the false "
    "discovery rate may not hold. Pass a number of folds, or a splitter that keeps such rows "
    "together. If the rows are independent, pass groups=False to fit."
)


class PermutationSelector(TagsOfWrapper, SelectorMixin, MetaEstimatorMixin, BaseEstimator):  # type: ignore[misc]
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
        The most columns to keep. Clusters are taken whole, most important first, and one that no
        longer fits is passed over.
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

    Examples
    --------
    >>> from sklearn.datasets import make_regression
    >>> from sklearn.linear_model import Lasso
    >>> from permutant import PermutationSelector
    >>> X, y = make_regression(200, 500, n_informative=3, noise=5, shuffle=False, random_state=0)
    >>> PermutationSelector(Lasso(), random_state=0).fit(X, y).get_support(indices=True)
    array([0, 1, 2])
    """

    __metadata_request__fit: ClassVar = {"groups": None, "time": None, "sample_weight": None}

    # A selector that 0.1.0 fitted lacks this, and the steps behind it were fitted on arrays.
    _keeps_frames = False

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
        most = self.max_features
        most = None if most is None else check_count("max_features", most, 1, 2**62)
        check_choice("adjust", self.adjust, ("bh", "by"))
        groups, time = params.pop("groups", None), params.pop("time", None)
        sample_weight = params.pop("sample_weight", None)
        if y is None:
            raise ValueError(
                "PermutationSelector requires y to be passed, but the target y is None."
            )
        arguments = Arguments(
            X=X,
            y=y,
            scoring=self.scoring,
            features=self.features,
            sample_weight=sample_weight,
            groups=groups,
            time=time,
            random_state=self.random_state,
            n_jobs=self.n_jobs,
            engine=self.engine,
            progress=self.progress,
        )
        call = arguments.for_learner(self.estimator)
        check_columns(self, call.table.data, reset=True)
        # The folds must agree on how the rows depend, and keep dependent rows together.
        evaluator = call.evaluator.with_checked_order()
        features = without_targets(call.features, call.evaluator.data)
        call = replace(call, evaluator=evaluator, features=features)
        rule = Rule(fdr, self.adjust, describe_given(self.given, call.features, call.table), most)
        refitter = call.refitter()
        plan = refitter.plan_folds(self.cv, groups, params)
        if fdr is not None and leaks_into_training(evaluator.dependence, plan.folds):
            warnings.warn(_LEAKING_FOLDS, UserWarning, stacklevel=2)
        pooled, by_fold = screen_folds(refitter, plan, self.given)
        self.screening_ = with_fold_shares(
            screening_result(pooled, evaluator, call.scope(), rule), by_fold
        )
        self.feature_importances_ = importances_by_column(self.screening_)
        self._keeps_frames = True
        varies = is_varying(call.table, features.columns, is_known=pooled.is_tested)
        for note in warnings_of_selector(self.screening_, varies):
            warnings.warn(note, UserWarning, stacklevel=2)
        return self

    def transform(self, X: Any) -> Any:
        """Reduce X to the chosen columns.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_rows, n_features_in_)

        Returns
        -------
        array, frame or sparse matrix of shape (n_rows, n_chosen)
            A frame that has categories, text or dates stays a frame, as an array would lose their
            types. A frame of numbers becomes an array, unless `set_output` says otherwise.
        """
        if not (self._keeps_frames and _is_frame_of_more_than_numbers(X)):
            return super().transform(X)
        chosen = self.get_support(indices=True)
        check_columns(self, X, reset=False)
        if hasattr(X, "iloc"):
            return X.take(chosen, axis=1)
        frame = nw.from_native(X, eager_only=True)
        return frame.select([frame.columns[at] for at in chosen]).to_native()

    def get_metadata_routing(self) -> Any:
        """Tell scikit-learn that `fit` also takes whatever the estimator's `fit` asks for.

        Returns
        -------
        MetadataRouter
        """
        fit_calls_fit = MethodMapping().add(caller="fit", callee="fit")
        fit_calls_fit.add(caller="fit_transform", callee="fit")
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        return router.add(estimator=self.estimator, method_mapping=fit_calls_fit)

    def _get_support_mask(self) -> NDArray[np.bool_]:
        check_is_fitted(self, "screening_")
        return self.screening_.support


def _is_frame_of_more_than_numbers(X: Any) -> bool:
    if hasattr(X, "iloc"):
        return X.ndim == 2 and any(dtype.kind not in "biuf" for dtype in X.dtypes)
    frame = nw.from_native(X, pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        return False
    return not all(dtype.is_numeric() or dtype == nw.Boolean for dtype in frame.schema.values())
