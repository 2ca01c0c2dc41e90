"""Takes a feature away from a refit: from the data, the estimator and its fit arguments."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._inputs.features import Features
from .._inputs.tables import Table
from .._inputs.tables.base import Rows, is_missing
from .._models.column_changes import NeedsAllColumns, NoColumnLeft, map_validation_tables
from .._models.column_settings import VALIDATION_DATA
from .._models.dropping import fails_on_constant_columns, new_positions, without_columns
from .._models.fit_arguments import Params, argument_name
from .._models.parts import parts_of


@dataclass(frozen=True)
class Training:
    """What a refit fits and scores."""

    estimator: Any
    params: Params
    table: Table
    """All rows that it may be fitted on."""
    scored: Table
    """All rows that it may be scored on. It may be the same table."""
    features: Features
    seed: int
    has_no_column: bool = False
    """Whether the estimator has nothing left to learn from."""


def dropped(whole: Training, y: Any, columns: Sequence[int]) -> Training:
    """Leave the columns out. If the estimator needs them in their places, blank them instead."""
    try:
        estimator, params = without_columns(whole.estimator, whole.params, whole.table, y, columns)
    except NoColumnLeft:
        return replace(_blanked(whole, columns), has_no_column=True)
    except NeedsAllColumns:
        return _blanked(whole, columns)
    positions = [new_positions(each, columns) for each in whole.features.columns]
    moved = Features(whole.features.names, positions)
    scored = whole.scored.without(columns)
    table = scored if whole.table is whole.scored else whole.table.without(columns)
    return Training(estimator, params, table, scored, moved, whole.seed)


def shuffled(whole: Training, columns: Sequence[int], donors: Rows, *, freely: bool) -> Training:
    """Give the columns the donors' values. The rows to fit and to score are one table.

    Validation rows have no donors, so they are shuffled only if any row may lend to any other.
    """
    table = whole.table.swapped(donors, columns)
    params = _blank_validation_data(whole, columns, constant=False) if freely else whole.params
    return replace(whole, params=params, table=table, scored=table)


def _blanked(whole: Training, columns: Sequence[int]) -> Training:
    """Take the information out of the columns, but leave them in their places."""
    constant = not fails_on_constant_columns(whole.estimator, whole.params)
    scored = _blank(whole.scored, columns, whole.seed, constant=constant)
    table = scored
    if whole.table is not whole.scored:
        table = _blank(whole.table, columns, whole.seed, constant=constant)
    params = _blank_validation_data(whole, columns, constant=constant)
    return replace(whole, params=params, table=table, scored=scored)


def _blank(table: Table, columns: Sequence[int], seed: int, *, constant: bool) -> Table:
    """Give all rows the values of the row that misses the fewest, or else shuffle them."""
    if not constant:
        return table.swapped(np.random.default_rng(seed).permutation(table.all_rows), columns)
    fullest = 0
    if table.n_axes == 2:
        fullest = int(np.argmin(sum(is_missing(table.cells(at)) for at in columns)))
    return table.swapped(np.full(table.n_rows, fullest, np.uint32), columns)


def _blank_validation_data(whole: Training, columns: Sequence[int], *, constant: bool) -> Params:
    """Blank the columns in the validation data too, wherever they can be found in it.

    Where they cannot, little is lost: the model has learned nothing from them.
    """
    pipelines = [part for part in parts_of(whole.estimator) if len(getattr(part, "steps", ())) > 1]
    raw_keys = {key for each in pipelines for key in getattr(each, "transform_input", None) or ()}
    params = dict(whole.params)
    for key, data in whole.params.items():

        def blank(table: Table, is_raw: bool = not pipelines or key in raw_keys) -> Any:
            if table.labels is not None and whole.table.labels is not None:
                is_raw = table.names == whole.table.names
            if not is_raw or table.n_columns != whole.table.n_columns:
                return table.data
            return _blank(table, columns, whole.seed, constant=constant).data

        if argument_name(key) in VALIDATION_DATA:
            with suppress(NeedsAllColumns):
                params[key] = map_validation_tables(argument_name(key), data, blank)
    return params
