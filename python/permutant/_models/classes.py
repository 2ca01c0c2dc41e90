"""Recognises classes by name, so that no library has to be imported for it."""

import sys
from collections.abc import Collection
from typing import Any

TEXT_VECTORIZERS = ("CountVectorizer", "TfidfVectorizer", "HashingVectorizer")
PREDICTING = ("predict", "predict_proba", "decision_function", "transform", "score")


def library_of(model: Any) -> str:
    return type(model).__module__.partition(".")[0]


def is_instance(model: Any, module: str, name: str) -> bool:
    return isinstance(model, getattr(sys.modules.get(module), name, ()))


def is_exactly(model: Any, library: str, names: Collection[str]) -> bool:
    """Tell if the model is one of these classes: no subclass, and no method replaced."""
    return (
        type(model).__name__ in names
        and library_of(model) == library
        and getattr(model, "__dict__", {}).keys().isdisjoint(PREDICTING)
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


def final_step(model: Any) -> Any:
    """Return the estimator at the end of any pipelines and searches."""
    model = unwrap(model)
    return final_step(model.steps[-1][1]) if _has_steps(model) else model


def takes_documents(model: Any) -> bool:
    """Tell if X goes straight to a text vectorizer, which takes a column without a second axis."""
    if library_of(model) == "sklearn" and type(model).__name__ in TEXT_VECTORIZERS:
        return True
    if _has_steps(model):
        return takes_documents(model.steps[0][1])
    if is_exactly(model, "sklearn", ("FeatureUnion",)):
        return takes_documents(model.transformer_list[0][1])
    settings = getattr(model, "__dict__", {})
    inner = next((settings[name] for name in ("estimator", "regressor") if name in settings), None)
    return inner is not None and takes_documents(inner)


def _has_steps(model: Any) -> bool:
    steps = getattr(model, "steps", None)
    return isinstance(steps, list | tuple) and bool(steps) and isinstance(steps[-1], list | tuple)
