"""The differences between the supported versions of Python, scikit-learn and matplotlib.

No other module asks which version is installed.
"""

import functools
import inspect
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import sklearn
from sklearn.dummy import DummyClassifier
from sklearn.metrics import median_absolute_error
from sklearn.model_selection import GroupKFold
from sklearn.multiclass import OneVsRestClassifier
from sklearn.utils import check_array, validation

SKLEARN_VERSION = tuple(int(part) for part in sklearn.__version__.split(".")[:2])
"""The major and minor version, such as (1, 6)."""

# Version 1.6 turned tags from dicts into objects, and renamed parts of input validation.
_HAS_TAG_OBJECTS = SKLEARN_VERSION >= (1, 6)

TREES_RETRACE_MISSING_VALUES = SKLEARN_VERSION >= (1, 9)
"""Whether a training row with missing values is sure to reach the leaf that it was fitted in."""

PLS_SCALES_ITS_INPUT = SKLEARN_VERSION < (1, 5)
"""Whether the coefficients of partial least squares are for columns of unit variance."""


@functools.cache
def one_vs_rest_prefers_first_class() -> bool:
    """Tell how `OneVsRestClassifier` decides between equal scores, as releases differ in that."""
    classes = np.arange(3)
    model = OneVsRestClassifier(DummyClassifier()).fit(classes[:, np.newaxis], classes)
    return bool(model.predict(classes[:, np.newaxis])[0] == 0)


def polars_batches(frame: Any, size: int) -> Iterator[Any]:
    """Yield a LazyFrame's rows in order. Before version 1.34, each batch is a query of its own."""
    if hasattr(frame, "collect_batches"):
        yield from frame.collect_batches(chunk_size=size, lazy=True)
        return
    start = 0
    while len(batch := frame.slice(start, size).collect()):
        yield batch
        start += size


def shuffled_group_folds(n_folds: int) -> Any:
    """Return `GroupKFold(shuffle=True)`, which came with version 1.6, or its like."""
    if SKLEARN_VERSION >= (1, 6):
        return GroupKFold(n_folds, shuffle=True)
    return _ShuffledGroupFolds(n_folds)


@dataclass
class _ShuffledGroupFolds:
    n_folds: int
    random_state: int | None = None

    def split(self, X: Any, y: Any, groups: Any) -> Iterator[tuple[Any, Any]]:
        labels = np.unique(groups)
        if len(labels) < self.n_folds:
            raise ValueError(
                f"cv asks for {self.n_folds} folds, but there are {len(labels)} groups."
            )
        labels = np.random.RandomState(self.random_state).permutation(labels)
        for held_out in np.array_split(labels, self.n_folds):
            is_test = np.isin(groups, held_out)
            yield np.flatnonzero(~is_test), np.flatnonzero(is_test)


@functools.cache
def splits_weighted_medians() -> bool:
    """Tell if a weighted median lies midway where the weights split evenly, as a plain one does."""
    return bool(median_absolute_error([0, 0], [0, 1], sample_weight=[1, 1]) == 0.5)


def draw_weights(ensemble: Any) -> Any:
    """Return the weights by which a fitted forest or bagging model drew rows, or None."""
    return getattr(ensemble, "_sample_weight", None)


def may_hide_fit_weights(ensemble: Any) -> bool:
    """Tell if it is of a version that hands weights on to its members, and keeps no record."""
    return not hasattr(ensemble, "_sample_weight")


def check_array_with_missing(X: Any, **options: Any) -> Any:
    """Convert X as `check_array` does, but let missing and infinite values through."""
    keyword = "ensure_all_finite" if _HAS_TAG_OBJECTS else "force_all_finite"
    return check_array(X, **options, **{keyword: False})


def check_columns(estimator: Any, X: Any, *, reset: bool) -> None:
    """Record the number and names of X's columns, or without `reset` compare with the record."""
    if _HAS_TAG_OBJECTS:
        validation.validate_data(estimator, X, reset=reset, skip_check_array=True)
    else:
        estimator._validate_data(X, reset=reset, cast_to_ndarray=False)


def boxes_on_their_side(ax: Any) -> dict[str, Any]:
    """Return the argument for horizontal box plots, which matplotlib 3.10 renamed."""
    is_renamed = "orientation" in inspect.signature(ax.boxplot).parameters
    return {"orientation": "horizontal"} if is_renamed else {"vert": False}


class TagsOfWrapper:
    """Tags for a supervised transformer that takes whatever input its `estimator` takes."""

    estimator: Any

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        inner = sklearn.utils.get_tags(self.estimator)
        tags.input_tags = replace(inner.input_tags, pairwise=False)
        tags.input_tags.allow_nan |= self._may_fill_missing_values()
        tags.target_tags = replace(inner.target_tags, required=True)
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _more_tags(self) -> dict[str, Any]:
        """Return the same tags in the form that versions before 1.6 ask for."""
        inner = self.estimator._get_tags() if hasattr(self.estimator, "_get_tags") else {}
        return {
            "allow_nan": inner.get("allow_nan", False) or self._may_fill_missing_values(),
            "requires_y": True,
            "preserves_dtype": ["float64", "float32"],
        }

    def _may_fill_missing_values(self) -> bool:
        # A pipeline does not tell whether it does.
        return hasattr(self.estimator, "steps")


class _UnlockedCachedProperty(functools.cached_property[Any]):
    """Python 3.11 has one lock for all instances, so threads would wait for each other's models."""

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        if instance is None:
            return self
        value = vars(instance)[self.attrname] = self.func(instance)
        return value


if TYPE_CHECKING:
    from functools import cached_property as cached_property
else:
    cached_property = _UnlockedCachedProperty
