"""Checks a node against the model that it stands for."""

from dataclasses import dataclass

from ..._inputs.tables import Batch, Table
from ..._inputs.tables.base import Rows
from ..._threads import limit_openmp
from ..agreement import Shortcut, agrees, count_unusual_rows
from ..model import Model
from ..outputs import Channels, Outputs
from ..pipelines import Peeled
from .nodes import Node


@dataclass(frozen=True)
class Exactness:
    """How closely predictions must follow the model's own."""

    sees_ties: bool
    sees_tails: bool
    sees_ranks: bool


def reproduces(
    node: Node,
    model: Model,
    table: Table,
    outputs: Outputs,
    exactness: Exactness,
    peeled: Peeled | None = None,
) -> bool:
    """Tell if the node agrees with the model. With `peeled`, it stands for the last step."""

    def predict(rows: Rows, donors: Rows, columns: list[int]) -> Channels:
        return node.predict(Batch.swapping(rows, donors, columns))

    makeup = node.makeup
    shortcut = Shortcut(
        node.baseline,
        node.native.sample if node.native else predict,
        makeup.unusual_rows(count_unusual_rows(table)),
        makeup.float32,
        makeup.rounds_differently,
    )
    if makeup.moves_columns and peeled is None:
        # Behind a member's steps, too, one column could be taken for another.
        peeled = Peeled(model.given, table, [[column] for column in range(table.n_columns)])
    # One thread is enough for the sample, and OpenMP's others hang after a fork.
    with limit_openmp(1):
        return agrees(
            shortcut,
            model,
            table,
            peeled,
            outputs,
            sees_tails=exactness.sees_tails,
            sees_ranks=exactness.sees_ranks,
        )
