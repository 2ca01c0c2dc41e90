"""Makes fresh copies of the user's estimator, and sets their seeds and threads."""

import copy
import sys
from typing import Any

from sklearn.base import clone

from .aliases import boosting_library, read_setting, write_setting
from .classes import is_exactly
from .parts import is_frozen, parts_of

# Where one of these is set, LightGBM no longer derives it from the main seed.
_LIGHTGBM_PARTIAL_SEEDS = (
    *("bagging_seed", "feature_fraction_seed", "extra_seed"),
    *("drop_seed", "data_random_seed", "objective_seed"),
)
_SEED_LIMIT = 2**31


def check_learner(estimator: Any, argument: str) -> None:
    if isinstance(estimator, type):
        raise TypeError(f"{argument} is the class {estimator.__name__}. Pass an instance.")
    if not can_refit(estimator):
        raise TypeError(
            f"{argument} must be an estimator that can be fitted again, with fit and get_params "
            f"methods, got {type(estimator).__name__}. For a fitted model, use `importance`."
        )


def can_refit(model: Any) -> bool:
    return hasattr(model, "fit") and hasattr(model, "get_params") and not is_frozen(model)


def with_known_task(estimator: Any) -> Any:
    """Return an estimator that tells if it classifies, which an unfitted `CatBoost` does not."""
    is_unknown = _is_general_catboost(estimator) and not estimator.is_fitted()
    return unfitted(estimator) if is_unknown else estimator


def unfitted(estimator: Any) -> Any:
    """Return a copy with the same settings, which `copy.deepcopy` then repeats cheaply."""
    boosters = [part for part in parts_of(estimator) if boosting_library(part) == "catboost"]
    if not boosters:
        return clone(estimator)
    stand_ins = {id(each): _Clonable(each) for each in boosters}
    return clone(copy.deepcopy(estimator, stand_ins))


class _Clonable:
    """Stands in for CatBoost, which `clone` refuses if it has lists such as cat_features."""

    def __init__(self, booster: Any) -> None:
        self._booster = booster

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {}

    def __sklearn_clone__(self) -> Any:
        booster, settings = self._booster, self._booster.get_params()
        if _is_general_catboost(booster):
            return _catboost_class_for(settings)().set_params(**settings)
        return type(booster)(**settings)


def _is_general_catboost(estimator: Any) -> bool:
    return is_exactly(estimator, "catboost", ("CatBoost",))


def _catboost_class_for(settings: dict[str, Any]) -> Any:
    """Return the class that trains what the general class trains with these settings."""
    catboost = sys.modules["catboost"]
    loss = str(settings.get("objective", settings.get("loss_function", "RMSE")))
    if catboost.core.is_classification_objective(loss):
        return catboost.CatBoostClassifier
    is_ranking = catboost.core.is_groupwise_metric(loss)
    return catboost.CatBoostRanker if is_ranking else catboost.CatBoostRegressor


def seed_parts(estimator: Any, seed: int, *, is_new: bool) -> None:
    """Seed the parts that would draw from a global generator, or with `is_new` all parts."""
    for offset, part in enumerate(parts_of(estimator)):
        own_seed = (seed + offset) % _SEED_LIMIT
        if boosting_library(part) is None:
            for name, value in read_setting(part, "random_state").items():
                if is_new or value is None:
                    part.set_params(**{name: own_seed})
        elif is_new:
            # Only then, as a boosting library takes no seed to mean a fixed one.
            _reseed_booster(part, own_seed)
        splitter = getattr(part, "cv", None)
        is_random = hasattr(splitter, "random_state") and getattr(splitter, "shuffle", True)
        if is_random and not is_frozen(part) and (is_new or part.cv.random_state is None):
            part.cv.random_state = own_seed


def _reseed_booster(booster: Any, seed: int) -> None:
    write_setting(booster, "random_state", seed)
    for offset, name in enumerate(_LIGHTGBM_PARTIAL_SEEDS, start=1):
        if read_setting(booster, name):
            write_setting(booster, name, (seed + offset) % _SEED_LIMIT)


def bound_threads(estimator: Any, threads: int) -> None:
    for part in parts_of(estimator):
        # A boosting library uses all cores unless told.
        if library := boosting_library(part):
            write_setting(part, "thread_count" if library == "catboost" else "n_jobs", threads)
        elif part.get_params(deep=False).get("n_jobs") not in (None, 1):
            part.set_params(n_jobs=threads)
