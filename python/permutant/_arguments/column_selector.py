"""What the scikit-learn selectors share: their arguments, their output and their routing."""

import warnings
from dataclasses import replace
from typing import Any, ClassVar

import narwhals.stable.v2 as nw
from sklearn.base import BaseEstimator, MetaEstimatorMixin
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping

from .._compat import TagsOfWrapper, check_columns
from .._evaluate.progress import Progress
from .._inputs.arguments import Seed, check_count
from .._inputs.features import FeatureSpec
from .._metrics.scorers import OneScoring
from .._procedures.refits import FoldPlan
from .._procedures.screening_groups import leaks_into_training
from .call import DEFAULT_REPEATS, Arguments, Call


class ColumnSelector(TagsOfWrapper, SelectorMixin, MetaEstimatorMixin, BaseEstimator):  # type: ignore[misc]
    """Chooses columns by fitting copies of `estimator` on folds."""

    __metadata_request__fit: ClassVar = {"groups": None, "time": None, "sample_weight": None}

    cv: Any
    max_features: int | None
    features: FeatureSpec
    scoring: OneScoring
    random_state: Seed
    n_jobs: int | None
    engine: str
    progress: Progress

    # A selector that 0.1.0 fitted lacks this, and the steps behind it were fitted on arrays.
    _keeps_frames = False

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

    def _check_max_features(self) -> int | None:
        most = self.max_features
        return None if most is None else check_count("max_features", most, 1)

    def _begin_fit(
        self, X: Any, y: Any, params: dict[str, Any], n_repeats: int = DEFAULT_REPEATS
    ) -> tuple[Call, FoldPlan]:
        """Check the arguments of `fit`, record the columns of X, and split its rows."""
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        groups = params.pop("groups", None)
        arguments = Arguments(
            X=X,
            y=y,
            scoring=self.scoring,
            features=self.features,
            sample_weight=params.pop("sample_weight", None),
            groups=groups,
            time=params.pop("time", None),
            n_repeats=n_repeats,
            random_state=self.random_state,
            n_jobs=self.n_jobs,
            engine=self.engine,
            progress=self.progress,
        )
        call = arguments.for_learner(self.estimator)
        check_columns(self, call.table.data, reset=True)
        self._keeps_frames = True
        # The folds must agree on how the rows depend, and keep dependent rows together.
        call = replace(call, evaluator=call.evaluator.with_checked_order())
        return call, call.refitter().plan_folds(self.cv, groups, params)

    def _warn_if_folds_leak(self, call: Call, plan: FoldPlan, consequence: str) -> None:
        if leaks_into_training(call.evaluator.dependence, plan.folds):
            warnings.warn(
                "cv tests rows whose group or whose neighbours in order it also trains on, so "
                f"{consequence}. Pass a number of folds, or a splitter that keeps such rows "
                "together. If the rows are independent, pass groups=False to fit.",
                UserWarning,
                stacklevel=3,
            )


def _is_frame_of_more_than_numbers(X: Any) -> bool:
    if hasattr(X, "iloc"):
        return X.ndim == 2 and any(dtype.kind not in "biuf" for dtype in X.dtypes)
    frame = nw.from_native(X, pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        return False
    return not all(dtype.is_numeric() or dtype == nw.Boolean for dtype in frame.schema.values())
