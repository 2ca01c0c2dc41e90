"""What a column is worth if a correlated column can take its place in the next fit.

In a linear model, a column whose correlation with another is r takes only the share 1 - r² of its
importance with it when it is dropped. The other column inherits the rest.
"""

from collections.abc import Sequence

import numpy as np

from .._inputs.tables import Table
from .._inputs.tables.base import Rows
from .._stats.intervals import Floats
from .._threads import Threads
from .association import associate

_MOST_ROWS = 2000
_MOST_COLUMNS = 2000
# Among many columns and few rows, a weaker association is often chance.
_WEAKEST = 0.5


def worth_beside_stand_ins(
    importances: Floats,
    column_sets: Sequence[list[int]],
    table: Table,
    rows: Rows,
    threads: Threads,
) -> Floats:
    """Move importance from each single column to the most similar one that is more important.

    Near copies split the importance of their signal. Afterwards the best of them has almost all.
    """
    ranked = np.argsort(-importances, kind="stable")
    singles = [at for at in ranked if len(column_sets[at]) == 1 and importances[at]]
    singles, worth = singles[:_MOST_COLUMNS], importances.copy()
    if len(singles) < 2 or table.n_axes != 2:
        return worth
    columns = [column_sets[at][0] for at in singles]
    sample = table.take(rows[:: -(-len(rows) // _MOST_ROWS)]).with_columns(columns)
    with threads.for_python():
        # So few columns come as one strip.
        (associations,) = associate(sample, threads.for_rust()).strips()
    with_better = np.triu(np.abs(associations), 1)
    stand_ins, strengths = with_better.argmax(axis=0), with_better.max(axis=0).clip(max=1)
    for at in np.flatnonzero(strengths >= _WEAKEST)[::-1]:
        inherited = strengths[at] ** 2 * worth[singles[at]]
        worth[singles[stand_ins[at]]] += inherited
        worth[singles[at]] -= inherited
    return worth
