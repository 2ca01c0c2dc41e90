"""Finds the estimators that are nested in another, such as a pipeline's steps."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

import numpy as np

from .classes import is_exactly


def is_estimator(value: Any) -> bool:
    return hasattr(value, "get_params") and hasattr(value, "fit") and not isinstance(value, type)


def is_frozen(estimator: Any) -> bool:
    return is_exactly(estimator, "sklearn", ("FrozenEstimator",))


def inherits_from(estimator: Any, class_names: Collection[str]) -> bool:
    return any(base.__name__ in class_names for base in type(estimator).__mro__)


def parts_of(estimator: Any) -> list[Any]:
    """Return the estimator and all that its fit may train, including a search's candidates."""
    nested = list(filter(is_estimator, [estimator, *estimator.get_params(deep=True).values()]))
    found = {id(part): part for part in nested}
    for part in nested:
        if is_frozen(part):
            # Copies share a frozen model with the user, so it must not be changed.
            found.pop(id(part.estimator), None)
        for _, candidate in candidate_estimators(part):
            found |= {id(each): each for each in parts_of(candidate)}
    return list(found.values())


def grid_setting(estimator: Any) -> str | None:
    """Return the name of the setting that holds a search's candidates, if it is a search."""
    names = ("param_grid", "param_distributions", "search_spaces")
    is_search = is_estimator(getattr(estimator, "estimator", None))
    return next((name for name in names if is_search and hasattr(estimator, name)), None)


def grids_of(estimator: Any) -> list[Mapping[str, Any]]:
    """Return a search's grids, each of which maps settings to their candidate values."""
    name = grid_setting(estimator)
    grids = getattr(estimator, name) if name else []
    return [grids] if isinstance(grids, Mapping) else list(grids)


def candidate_estimators(search: Any) -> Iterator[tuple[str, Any]]:
    """Yield the estimators that a search tries as values of a setting, with its name."""
    for grid in grids_of(search):
        for key, values in grid.items():
            if is_sequence(values):
                yield from ((key, value) for value in values if is_estimator(value))


def is_sequence(value: Any) -> bool:
    is_array = hasattr(value, "__array__") and np.ndim(value) > 0
    return is_array or isinstance(value, list | tuple | range)
