"""One face for estimators, bare boosters and plain functions."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from .._compat import cached_property
from .boosters import as_estimator, raw_scores
from .classes import library_of
from .modules import adapted
from .modules.batches import InBatches

_METHODS = ("predict", "predict_proba", "decision_function", "score")


class Model:
    def __init__(self, given: Any, is_refit: bool = False) -> None:
        self.is_refit = is_refit
        """Whether it was fitted here, on rows that may lack a rare class."""
        self.given = given
        self.estimator = adapted(as_estimator(given))
        self.is_network = isinstance(self.estimator, InBatches)
        """Whether it is a bare neural network, which has one output for all metrics."""
        has_methods = any(hasattr(given, each) for each in _METHODS)
        self.is_function = self.is_network or (callable(given) and not has_methods)

    def __reduce__(self) -> tuple[type["Model"], tuple[Any, bool]]:
        return Model, (self.given, self.is_refit)

    @cached_property
    def task(self) -> str | None:
        """Scikit-learn's type of estimator, such as "classifier", if the model tells."""
        estimator = self.estimator
        try:
            task = estimator.__sklearn_tags__().estimator_type
        except AttributeError:
            task = getattr(estimator, "_estimator_type", None)
        if task is None and (hasattr(estimator, "classes_") or hasattr(estimator, "predict_proba")):
            return "classifier"
        return task

    @cached_property
    def classes(self) -> Any:
        """The labels in the order of the probabilities: an array, one an output, or None."""
        classes = getattr(self.estimator, "classes_", None)
        if classes is None:
            return None
        has_outputs = isinstance(classes, list) and np.ndim(classes[0]) > 0
        return [np.asarray(each) for each in classes] if has_outputs else np.asarray(classes)

    def has(self, method: str) -> bool:
        return self.is_function or hasattr(self.estimator, method)

    def method(self, name: str) -> Callable[[Any], Any]:
        if name == "margin":
            return partial(raw_scores, self.given)
        return self.estimator if self.is_function else getattr(self.estimator, name)


def check_model(model: Any, argument: str) -> None:
    if isinstance(model, type):
        raise TypeError(f"{argument} is the class {model.__name__}. Pass a fitted instance.")
    library = library_of(model)
    try:
        # Other libraries' estimators need not show that they are fitted.
        if library in ("sklearn", "lightgbm", "xgboost") and isinstance(model, BaseEstimator):
            check_is_fitted(model)
        elif library == "catboost" and not model.is_fitted():
            raise NotFittedError
    except NotFittedError:
        raise NotFittedError(
            f"{argument} ({type(model).__name__}) is not fitted. Call its fit method first."
        ) from None
    if not callable(model) and not any(hasattr(model, each) for each in (*_METHODS, "fit")):
        raise TypeError(
            f"{argument} must be a fitted model or a function of X, got {type(model).__name__}."
        )
