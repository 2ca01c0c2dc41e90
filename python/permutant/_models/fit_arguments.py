"""The keyword arguments of a refit: which there are, where they go, and their share of a fold."""

import copy
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.utils import _safe_indexing
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from .._inputs.tables.base import Rows
from .column_settings import COLUMN_ARGUMENTS
from .parts import is_sequence

Params = Mapping[str, Any]


def check_params(params: Any) -> dict[str, Any]:
    if params is None:
        return {}
    if not isinstance(params, Mapping) or not all(isinstance(key, str) for key in params):
        raise TypeError(
            f"params must be a dict of the keyword arguments of fit, got {type(params).__name__}."
        )
    return dict(params)


def is_routing() -> bool:
    return bool(get_config()["enable_metadata_routing"])


def routed_groups(groups: Any, params: Params) -> Any:
    """Return the groups, which under metadata routing may come among the other arguments."""
    return params.get("groups") if groups is None and is_routing() else groups


def argument_name(key: str) -> str:
    """Return a keyword without the names of the pipeline steps that it passes through."""
    return key.rpartition("__")[2]


def keyword_for(part: Any, name: str, step_prefix: str) -> str:
    """Return the keyword of the outermost `fit` that reaches a nested part's argument `name`."""
    if not is_routing():
        return step_prefix + name
    requests = getattr(getattr(get_routing_for_object(part), "fit", None), "requests", {})
    alias = requests.get(name)
    return alias if isinstance(alias, str) and alias.isidentifier() else name


def weight_keyword(estimator: Any) -> str:
    """Return the argument of `fit` that takes weights to the final model."""
    if is_routing():
        return "sample_weight"
    part, step_prefix = path_to(estimator, lambda each: has_fit_parameter(each, "sample_weight"))
    if not any(has_fit_parameter(part, name) for name in ("sample_weight", "kwargs", "fit_params")):
        raise TypeError(f"sample_weight was given, but {type(part).__name__}.fit does not take it.")
    return step_prefix + "sample_weight"


def path_to(estimator: Any, is_wanted: Callable[[Any], bool]) -> tuple[Any, str]:
    """Follow the arguments of `fit` to a wanted part or the last. Return it and its prefix."""
    if is_wanted(estimator):
        return estimator, ""
    if hasattr(estimator, "steps"):
        name, final = estimator.steps[-1]
        part, step_prefix = path_to(final, is_wanted)
        return part, f"{name}__{step_prefix}"
    # Searches and target transforms pass their arguments on.
    for inner in ("estimator", "regressor"):
        if hasattr(getattr(estimator, inner, None), "fit"):
            return path_to(getattr(estimator, inner), is_wanted)
    return estimator, ""


def with_groups(estimator: Any, params: Params, groups: Any) -> Params:
    """Add the groups for an estimator that asks for them, as a search with `GroupKFold` does."""
    if groups is None:
        return params
    if is_routing():
        groups = params.get("groups", groups)
        params = {key: value for key, value in params.items() if key != "groups"}
    return {**dict.fromkeys(_group_keywords(estimator), groups), **params}


def _group_keywords(estimator: Any) -> list[str]:
    if is_routing():
        return ["groups"] if _asks_for_groups(estimator, "fit") else []
    if hasattr(estimator, "steps"):
        return [f"{name}__{key}" for name, step in estimator.steps for key in _group_keywords(step)]
    return ["groups"] if _asks_for_groups(getattr(estimator, "cv", None), "split") else []


def _asks_for_groups(consumer: Any, method: str) -> bool:
    try:
        return bool(get_routing_for_object(consumer).consumes(method, ["groups"]))
    except NotImplementedError:
        # Some of scikit-learn's own estimators do not route.
        return False


def for_rows(params: Params, rows: Rows, n_rows: int) -> dict[str, Any]:
    """Return the arguments of one fit. Those with an entry for each row are cut to its rows."""
    return {
        key: _take(value, rows) if _is_by_row(key, value, n_rows) else _own_copy(value)
        for key, value in params.items()
    }


def _is_by_row(key: str, value: Any, n_rows: int) -> bool:
    name = argument_name(key)
    is_for_validation = name.startswith("eval_") or name.endswith(("_val", "_eval_set"))
    if is_for_validation or name in COLUMN_ARGUMENTS:
        # Their length can equal the number of rows only by chance.
        return False
    if sparse.issparse(value):
        return bool(value.shape[0] == n_rows)
    return is_sequence(value) and len(value) == n_rows


def _take(values: Any, rows: Rows) -> Any:
    if sparse.issparse(values):
        return values.tocsr()[rows]
    is_indexable = isinstance(values, list | tuple) or hasattr(values, "iloc")
    return _safe_indexing(values if is_indexable else np.asarray(values), rows.astype(np.intp))


def _own_copy(value: Any) -> Any:
    """Copy an argument, as a fit may write to it and a callback may keep state."""
    try:
        return copy.deepcopy(value)
    except Exception:
        # Open files and the libraries' own data sets refuse, each with an error of its own.
        return value
