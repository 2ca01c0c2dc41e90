"""Steps that cannot be traced. They run in Python, and their output goes to a native member."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ... import _core
from ..._inputs.tables import Batch, FrameTable, PandasTable, SparseTable, Table, as_table
from ..outputs import Channels
from .nodes import Node

# A larger output is not kept a second time, so all of its swapped rows count as new.
_MOST_COMPARED_BYTES = _core.Budget.BATCH // 2
# With more columns, a batch has too few rows to repay looking at each.
_MOST_COLUMNS = 2000


class UntracedSteps:
    """Runs the steps on each batch, and finds out what they changed.

    Most steps treat most columns alone. Then a swapped row comes out with some columns of its
    donor's output and all others as they were, and the member takes that as any other swap. This
    is looked up in every cell of every batch, and never assumed. All other rows are new to it.
    """

    def __init__(
        self,
        transform: Callable[[Any], Any],
        table: Table,
        output: Table,
        member: Node,
        predict_new: Callable[[Table], Channels],
    ) -> None:
        """Take the `output` of the steps for `table` as it is, and the `member` on that output."""
        self._transform, self._table, self._member = transform, table, member
        self._predict_new, self._types = predict_new, _types_of(output)
        self._levels = {at: _levels_of(output, at) for at in output.categorical_columns}
        is_small = 8 * output.n_rows * output.n_columns <= _MOST_COMPARED_BYTES
        bits = self._bits(output) if is_small and output.n_columns <= _MOST_COLUMNS else None
        self._before = bits and [column.copy() for column in bits]

    def predict(self, batch: Batch) -> Channels:
        if len(batch.rows) == 1:
            # A table has two rows at least.
            return self.predict(batch.take(np.zeros(2, np.intp)))[:, :1].copy()
        output = as_table(self._table.call(self._transform, batch))
        if output.n_rows != len(batch.rows):
            raise ValueError("The steps of the pipeline must return one row for each row of X.")
        lent = self._lent_columns(output, batch)
        is_new = np.array([columns is None for columns in lent])[batch.swaps]
        if is_new.all():
            return self._predict_new(output)
        plain = batch._replace(column_sets=[columns or [] for columns in lent])
        predictions = self._member.predict(plain)
        if is_new.any():
            predictions[:, is_new] = self._predict_new(output.take(np.flatnonzero(is_new)))
        return predictions

    def _lent_columns(self, output: Table, batch: Batch) -> list[list[int] | None]:
        if self._before and (after := self._bits(output)):
            return _core.lent_columns(self._before, after, batch)
        return [None] * len(batch.column_sets)

    def _bits(self, output: Table) -> list[NDArray[np.uint64]] | None:
        """Return columns that are equal only where the member gets the same, if there are such."""
        if isinstance(output, SparseTable) or _types_of(output) != self._types:
            return None
        columns = []
        for at in range(output.n_columns):
            if at in self._levels:
                values, has_unseen = output.recode(at, self._levels[at])
            else:
                values, has_unseen = _values_of(output, at), False
            if has_unseen or values.dtype.kind not in "biuf" or values.itemsize > 8:
                return None
            columns.append(values.view(f"u{values.itemsize}").astype(np.uint64, copy=False))
        return columns


def _values_of(table: Table, column: int) -> NDArray[Any]:
    if isinstance(table, PandasTable):
        return np.asarray(table.column(column))
    if isinstance(table, FrameTable):
        return np.asarray(table.frame[:, column].to_numpy())
    return table.data[:, column]


def _types_of(table: Table) -> tuple[Any, ...]:
    """Return all that a model may see of a table, beside its values."""
    dtypes = table.dtypes if isinstance(table, PandasTable | FrameTable) else table.dtype
    return type(table), table.n_columns, table.labels, dtypes


def _levels_of(table: Table, column: int) -> list[Any]:
    if isinstance(table, PandasTable):
        return table.dtypes[column].categories.tolist()
    return list(dict.fromkeys(table.cells(column).tolist()))
