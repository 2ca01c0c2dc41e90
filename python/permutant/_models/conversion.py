"""Converts a polars frame once, for a model that would turn it into an array on every call."""

import copy
from typing import Any

from sklearn import get_config

from .._inputs.tables import PolarsTable, Table
from .._inputs.tables.arrays import ArrayTable
from .classes import library_of, unwrap
from .pipelines import is_pipeline
from .stacking import runs_only_known_code

# These hand a frame on, or pick its columns by their names or types.
_MODULES_THAT_KEEP_FRAMES = ("compose", "pipeline", "feature_extraction")


def on_an_array(model: Any, table: Table) -> tuple[Any, Table] | None:
    """Return a copy of the model that takes the values without their names, and those values.

    The caller must still compare its output with that of the model on the frame.
    """
    if not isinstance(table, PolarsTable) or table.non_numeric_columns:
        return None
    if get_config()["transform_output"] != "default" or not runs_only_known_code(model):
        return None
    nameless = _without_names(unwrap(model))
    return None if nameless is None else (nameless, ArrayTable(table.data.to_numpy(order="c")))


def _without_names(model: Any) -> Any:
    if library_of(model) != "sklearn":
        return None
    copied = copy.copy(model)
    if is_pipeline(model):
        (name, first), *others = model.steps
        copied.steps = [(name, _without_names(first)), *others]
        return None if copied.steps[0][1] is None else copied
    keeps_frames = (
        type(model).__module__.split(".")[1] in _MODULES_THAT_KEEP_FRAMES
        or hasattr(model, "func")
        or hasattr(model, "_sklearn_output_config")
        or any(hasattr(each, "fit") for each in model.get_params().values())
    )
    vars(copied).pop("feature_names_in_", None)
    return None if keeps_frames else copied
