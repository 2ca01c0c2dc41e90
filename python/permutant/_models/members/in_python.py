"""Models that Python runs in part: a member that no engine reads, or the final stage of a head."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from ... import _core
from ..._inputs.tables import Batch, SparseTable, Table
from ..._inputs.tables.arrays import ArrayTable
from ..._inputs.tables.base import T
from ..callback import Stacking, count_batch_rows, rounding_of
from ..model import Model
from ..native import Unsupported
from ..outputs import Channels, Outputs, Response
from ..predictor import Predictor
from ..stacking import seconds_of_call
from .heads import Head
from .nodes import Makeup, Node

_BATCH_BYTES = _core.Budget.BATCH // 6


def count_rows_that_fit(row_bytes: int) -> int:
    return max(2, _BATCH_BYTES // row_bytes)


def prepare_mixed(
    node: Node, model: Model, table: Table, outputs: Outputs, *, sees_ties: bool
) -> Predictor | None:
    """Return a callback to a model that is partly native, unless its rows may not be stacked."""
    if seconds_of_call(node.predict, model, table, outputs, node.baseline) is None:
        return None
    source = _core.Callback(
        lambda *parts: node.predict(Batch._make(parts)),
        table.codes,
        node.baseline,
        stacking=Stacking(node.makeup.batch_rows, node.makeup.batch_rows),
        rounding=rounding_of(node.baseline, outputs),
        sees_ties=sees_ties,
        last_stage=node.last_stage,
    )
    return Predictor(source, node.baseline, node.makeup.pass_seconds, has_native_parts=True)


def called(member: Any, table: Table, responses: list[Response], why: Unsupported) -> Node:
    """Return a node that calls a member itself."""
    outputs, started = Outputs(responses), time.perf_counter()
    predict = partial(outputs.predict, Model(member), table)
    baseline = predict(Batch.untouched(table.all_rows))
    makeup = Makeup(
        frozenset({"callback"}),
        float32=outputs.is_float32,
        in_python=(f"one member is called itself ({why})",),
        pass_seconds=time.perf_counter() - started,
        batch_rows=count_batch_rows(member, table, len(baseline)),
    )
    return Node(predict, baseline, [outputs.layouts[each].width for each in responses], makeup)


def with_final_stage(
    node: Node,
    heads: list[Head],
    table: Table,
    responses: Sequence[Response],
    predict_new: Callable[[Any, Sequence[Response], Table], Channels],
) -> Node:
    """Hand the node's channels to each head's final model or function, as its columns."""

    def finish(channels: Channels, batch: Batch | None = None) -> list[Channels]:
        finished = []
        for head, response, (start, end) in zip(heads, responses, node.spans, strict=True):
            values = channels[start:end].T
            if batch and head.passes_X:
                values = _side_by_side(values, table.build(batch))
            finished.append(predict_new(head.final, [response], _table_of(values)))
        return finished

    def predict(batch: Batch) -> Channels:
        return np.concatenate(finish(node.predict(batch), batch))

    def finish_in_place(passes: Channels) -> None:
        by_channel = passes.reshape(-1, *node.baseline.shape).swapaxes(0, 1)
        (finished,) = finish(by_channel.reshape(len(by_channel), -1))
        by_channel[:] = finished.reshape(by_channel.shape)

    baseline = finish(node.baseline.copy(), Batch.untouched(table.all_rows))
    widths = list(map(len, baseline))
    in_python = Makeup(
        in_python=("its last stage gets the predictions of every pass",),
        batch_rows=count_rows_that_fit(
            8 * len(node.baseline) + heads[0].passes_X * table.row_bytes
        ),
    )
    is_function = Model(heads[0].final).is_function and widths == node.widths
    last_stage = (node.native, finish_in_place) if node.native and is_function else None
    makeup = Makeup.of_all([node.makeup, in_python])
    return Node(predict, np.concatenate(baseline), widths, makeup, last_stage=last_stage)


def _table_of(values: Any) -> Table:
    return SparseTable(values) if sparse.issparse(values) else _Predictions(values)


class _Predictions(ArrayTable):
    """The columns that a final stage gets. They are not the user's, so it needs no copy of them."""

    def call(self, function: Callable[[Any], T], batch: Batch) -> T:
        is_whole = self.is_whole(batch.rows) and not any(batch.column_sets)
        return function(self.data if is_whole else self.build(batch))


def _side_by_side(values: Channels, X: Any) -> Any:
    return sparse.hstack([values, X], X.format) if sparse.issparse(X) else np.hstack([values, X])
