"""Makes fresh copies of the user's estimator, and fits them."""

import copy
from typing import Any

from sklearn import get_config
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from .._inputs.targets import Targets
from .classes import is_exactly, library_of

# These libraries take no seed to mean a fixed one, and all cores unless told.
_THREAD_PARAMETERS = {"lightgbm": "n_jobs", "xgboost": "n_jobs", "catboost": "thread_count"}


def check_learner(estimator: Any, argument: str) -> None:
    if isinstance(estimator, type):
        raise TypeError(f"{argument} is the class {estimator.__name__}. Pass an instance.")
    if not can_refit(estimator):
        raise TypeError(
            f"{argument} must be an estimator that can be fitted again, with fit and get_params "
            f"methods, got {type(estimator).__name__}. For a fitted model, use `importance`."
        )


def can_refit(model: Any) -> bool:
    is_frozen = is_exactly(model, "sklearn", ("FrozenEstimator",))
    return hasattr(model, "fit") and hasattr(model, "get_params") and not is_frozen


def unfitted(estimator: Any) -> Any:
    """Return a copy with the same settings, which `copy.deepcopy` then repeats cheaply."""
    boosters = [part for part in _parts(estimator) if library_of(part) == "catboost"]
    if not boosters:
        return clone(estimator)
    stand_ins = {id(each): _Clonable(each) for each in boosters}
    return clone(copy.deepcopy(estimator, stand_ins))


class _Clonable:
    """Stands in for CatBoost, which `clone` refuses if it has lists such as cat_features."""

    def __init__(self, booster: Any) -> None:
        self._booster = booster

    def __sklearn_clone__(self) -> Any:
        return type(self._booster)(**self._booster.get_params())


def seed_parts(estimator: Any, seed: int, *, is_new: bool) -> None:
    """Seed the parts that would draw from a global generator, or with `is_new` all parts."""
    for offset, part in enumerate(_parts(estimator)):
        settings, library = part.get_params(deep=False), library_of(part)
        name = "random_state"
        if library == "catboost" and name not in settings:
            name, settings = "random_seed", {"random_seed": 0}
        if name in settings and (
            is_new or (settings[name] is None and library not in _THREAD_PARAMETERS)
        ):
            part.set_params(**{name: (seed + offset) % 2**31})


def bound_threads(estimator: Any, threads: int) -> None:
    for part in _parts(estimator):
        if name := _THREAD_PARAMETERS.get(library_of(part)):
            part.set_params(**{name: threads})
        elif part.get_params(deep=False).get("n_jobs") not in (None, 1):
            part.set_params(n_jobs=threads)


def fit(estimator: Any, X: Any, targets: Targets) -> Any:
    weights = {} if targets.weights is None else {weight_keyword(estimator): targets.weights}
    estimator.fit(X, targets.y, **weights)
    return estimator


def weight_keyword(estimator: Any) -> str:
    """Return the argument of `fit` that takes weights to the final model."""
    if get_config()["enable_metadata_routing"] or has_fit_parameter(estimator, "sample_weight"):
        return "sample_weight"
    if hasattr(estimator, "steps"):
        name, final = estimator.steps[-1]
        return f"{name}__{weight_keyword(final)}"
    # Searches and target transforms pass their arguments on.
    for inner in ("estimator", "regressor"):
        if hasattr(getattr(estimator, inner, None), "fit"):
            return weight_keyword(getattr(estimator, inner))
    if has_fit_parameter(estimator, "kwargs") or has_fit_parameter(estimator, "fit_params"):
        return "sample_weight"
    raise TypeError(
        f"sample_weight was given, but {type(estimator).__name__}.fit does not take it."
    )


def _parts(estimator: Any) -> list[Any]:
    """Return the estimator and those nested in it."""
    nested = [estimator, *estimator.get_params(deep=True).values()]
    found = {
        id(each): each
        for each in nested
        if hasattr(each, "get_params") and hasattr(each, "fit") and not isinstance(each, type)
    }
    return list(found.values())
