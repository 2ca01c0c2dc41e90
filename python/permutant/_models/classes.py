"""Recognises classes by name, so that no library has to be imported for it."""

from collections.abc import Collection
from typing import Any

_PREDICTING = ("predict", "predict_proba", "decision_function", "transform", "score")


def library_of(model: Any) -> str:
    return type(model).__module__.partition(".")[0]


def is_exactly(model: Any, library: str, names: Collection[str]) -> bool:
    """Tell if the model is one of these classes: no subclass, and no method replaced."""
    return (
        type(model).__name__ in names
        and library_of(model) == library
        and getattr(model, "__dict__", {}).keys().isdisjoint(_PREDICTING)
    )


def unwrap(model: Any) -> Any:
    """Look through wrappers that only pass predictions on."""
    searches = (
        "GridSearchCV",
        "RandomizedSearchCV",
        "HalvingGridSearchCV",
        "HalvingRandomSearchCV",
    )
    if is_exactly(model, "sklearn", searches) and hasattr(model, "best_estimator_"):
        return unwrap(model.best_estimator_)
    if is_exactly(model, "sklearn", ("FrozenEstimator",)):
        return unwrap(model.estimator)
    return model
