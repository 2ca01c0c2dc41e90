"""The settings and fit arguments that refer to columns, and their values once some are gone."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np

from .aliases import aliases_of, boosting_library
from .classes import library_of
from .column_changes import ColumnChange, NeedsAllColumns, NoColumnLeft
from .parts import inherits_from, is_sequence

VALIDATION_DATA = frozenset({"eval_set", "eval_X", "X_val", "validation_data"})

# Each set holds one name of a setting. `aliases_of` finds the others.
_IGNORED_COLUMNS = frozenset({"ignored_features"})
_COLUMN_LISTS = _IGNORED_COLUMNS | {
    *("categorical_features", "categorical_feature", "cat_features"),
    *("text_features", "embedding_features"),
}
_AUTOMATIC = ("auto", "from_dtype", "warn", "")
_COLUMN_GROUPS = frozenset({"interaction_cst", "interaction_constraints"})
_ONE_ENTRY_A_COLUMN = frozenset({
    "categories", "drop", "n_bins", "min_categories", "min_value", "max_value", "length_scale",
    "monotonic_cst", "monotone_constraints", "feature_name", "feature_names", "feature_types",
    "feature_weights", "feature_contri", "max_bin_by_feature", "cegb_penalty_feature_lazy",
    "cegb_penalty_feature_coupled", "first_feature_use_penalties", "per_object_feature_penalties",
})  # fmt: skip
# These refer to columns in a form of their own, such as a file or an earlier model.
_NOT_ADAPTABLE = frozenset({
    "knots", "metric_params", "coef_init", "init_model", "xgb_model", "ignore_column",
    "forcedsplits_filename", "forcedbins_filename", "column_description", "input_borders",
    "per_float_feature_quantization", "per_feature_ctr", "text_processing",
})  # fmt: skip
COLUMN_ARGUMENTS = (
    _COLUMN_LISTS | _COLUMN_GROUPS | _ONE_ENTRY_A_COLUMN | _NOT_ADAPTABLE | VALIDATION_DATA
)
"""The names of all settings and fit arguments that may refer to single columns."""

# The classes in which a count cannot exceed the number of columns. In others, such as a kernel
# approximation or a tree, a setting of the same name can.
_COUNTS = {
    "n_components": (
        *("_BasePCA", "TruncatedSVD", "FastICA", "FactorAnalysis", "_PLS", "PLSSVD"),
        *("LinearDiscriminantAnalysis", "NeighborhoodComponentsAnalysis", "LocallyLinearEmbedding"),
    ),
    "k": ("SelectKBest",),
    "max_features": ("SelectFromModel", "BaseBagging"),
    "n_features_to_select": ("RFE", "SequentialFeatureSelector"),
    "min_features_to_select": ("RFECV",),
    "n_clusters": ("FeatureAgglomeration",),
    "n_nonzero_coefs": ("OrthogonalMatchingPursuit",),
    "max_iter": ("OrthogonalMatchingPursuitCV",),
}


def names_columns(estimator: Any, name: str, value: Any) -> bool:
    """Tell if a setting, as it stands, refers to single columns."""
    is_listed = is_sequence(value) or isinstance(value, Mapping | Integral)
    is_written = isinstance(value, str) and not _is_keyword(value)
    return (is_listed or is_written) and bool(aliases_of(estimator, name) & COLUMN_ARGUMENTS)


def may_count_columns(name: str) -> bool:
    return name in _COUNTS


def adapted(estimator: Any, name: str, value: Any, change: ColumnChange) -> Any:
    """Return the value for the narrower input. One that needs no change comes back itself."""
    if isinstance(value, Integral) and inherits_from(estimator, _COUNTS.get(name, ())):
        return _capped(estimator, int(value), change)
    names = aliases_of(estimator, name) & COLUMN_ARGUMENTS
    if not names or value is None or (isinstance(value, Mapping) and not value):
        return value
    if names & _COLUMN_LISTS and not (isinstance(value, str) and value in _AUTOMATIC):
        return _column_list(estimator, names, value, change)
    if np.isscalar(value) and (not isinstance(value, str) or _is_keyword(value)):
        return value
    if names & VALIDATION_DATA:
        return change.narrow_validation_data(name, value)
    if names & _NOT_ADAPTABLE or isinstance(value, str):
        raise NeedsAllColumns
    if names & _COLUMN_GROUPS:
        return _column_groups(value, change)
    entries = _entries(value, change)
    # CatBoost refuses None here, and the others an empty dict.
    return {} if entries is None and boosting_library(estimator) == "catboost" else entries


def _is_keyword(text: str) -> bool:
    """Tell a word such as "auto" from columns that are written as text, such as "(1,0)"."""
    return not text or text.replace("_", "").isalpha()


def _capped(estimator: Any, count: int, change: ColumnChange) -> int:
    # A sequential selector has to leave a column out.
    most = change.new_width - inherits_from(estimator, ("SequentialFeatureSelector",))
    if most < 1:
        raise NeedsAllColumns
    return min(count, most)


def _column_list(estimator: Any, names: frozenset[str], value: Any, change: ColumnChange) -> Any:
    kept = change.remaining(value)
    if names & _IGNORED_COLUMNS and len(kept) == change.new_width:
        raise NoColumnLeft
    if boosting_library(estimator):
        # A search can clone CatBoost with a tuple, but not with a list.
        return tuple(kept) if isinstance(value, tuple) else kept
    if not kept and library_of(estimator) == "imblearn":
        # Its samplers for mixed data insist on a categorical column.
        raise NeedsAllColumns
    return kept or (None if library_of(estimator) == "sklearn" else [])


def _column_groups(groups: Any, change: ColumnChange) -> list[list[Any]]:
    kept = list(filter(None, (change.remaining(list(group)) for group in groups)))
    if len(groups) and not kept:
        # No groups at all would mean no constraint.
        raise NeedsAllColumns
    return kept


def _entries(value: Any, change: ColumnChange) -> Any:
    """Keep the remaining columns' entries of a sequence, or of a dict by name or position."""
    if isinstance(value, Mapping):
        kept = {new: entry for old, entry in value.items() for new in change.remaining([old])}
        return kept or None
    if not is_sequence(value):
        return value
    if len(value) != change.old_width:
        raise NeedsAllColumns
    listed = list(value)
    entries = [listed[position] for position in change.old_positions()]
    if isinstance(value, list | tuple):
        return type(value)(entries)
    return np.asarray(entries, dtype=np.asarray(value).dtype)
