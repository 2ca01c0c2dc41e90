"""Finds and changes a setting under any of the names that its library accepts for it."""

import sys
from functools import cache
from typing import Any

from .classes import final_step, library_of

_BOOSTING_LIBRARIES = ("lightgbm", "xgboost", "catboost")

# LightGBM publishes its aliases. The others have few, and no list that can be read.
_ALIASES = {
    "xgboost": [("random_state", "seed"), ("n_jobs", "nthread")],
    "catboost": [
        ("random_seed", "random_state"),
        ("iterations", "n_estimators", "num_boost_round", "num_trees"),
        ("learning_rate", "eta"),
        ("od_wait", "early_stopping_rounds"),
    ],
    None: [("random_state", "seed", "random_seed")],
}


def boosting_library(estimator: Any) -> str | None:
    """Return the boosting library that the estimator's class, or a base of it, comes from."""
    modules = (base.__module__.partition(".")[0] for base in type(estimator).__mro__)
    return next((module for module in modules if module in _BOOSTING_LIBRARIES), None)


def aliases_of(estimator: Any, name: str) -> frozenset[str]:
    """Return all names of a setting, including `name`."""
    return _alias_table(boosting_library(estimator)).get(name, frozenset([name]))


def read_setting(estimator: Any, name: str) -> dict[str, Any]:
    """Return the setting's value under each of its names that the estimator has."""
    aliases = aliases_of(estimator, name)
    return {key: value for key, value in estimator.get_params(deep=False).items() if key in aliases}


def write_setting(estimator: Any, name: str, value: Any) -> None:
    """Set it under every name that is in use, so that no other name overrules the new value."""
    estimator.set_params(**dict.fromkeys(read_setting(estimator, name) or [name], value))


@cache
def _alias_table(library: str | None) -> dict[str, frozenset[str]]:
    if library == "lightgbm":
        groups = sys.modules["lightgbm"].basic._ConfigAliases._get_all_param_aliases().values()
    else:
        groups = _ALIASES[library]
    return {name: frozenset(group) for group in groups for name in group}


def is_boosted_trees(model: Any) -> bool:
    model = final_step(model)
    if boosting_library(model):
        return getattr(model, "booster", None) != "gblinear"
    return library_of(model) == "sklearn" and "GradientBoosting" in type(model).__name__
