"""Puts the rows of any chunk into the same cells: random bundles, and groups or stretches."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._inputs.lazy.sampling import KeyedRows
from ..._inputs.row_dependence import Codes, RowDependence, Rule
from ..._stats.estimate import MOST_BUNDLES


@dataclass(frozen=True, eq=False)
class Cells:
    """The sample decides the labels. A value that it lacks takes the label of the next higher."""

    rule: Rule | None
    column: str | None
    """That of the groups or times. Without one, labels go by the rows' positions."""
    values: NDArray[Any]
    """The distinct values in the sample, ascending."""
    labels: Codes

    @classmethod
    def of(cls, sample: KeyedRows, dependence: RowDependence, column: str | None) -> "Cells":
        labels = dependence.labels(MOST_BUNDLES)
        if labels is None:
            return cls(None, None, np.empty(0), np.empty(0, np.uint32))
        values, firsts = np.unique(_values(sample, column), return_index=True)
        return cls(dependence.rule, column, values, labels[firsts])

    @property
    def count(self) -> int:
        return MOST_BUNDLES + (int(self.labels.max()) + 1 if self.rule else 0)

    def of_rows(self, rows: KeyedRows, groups: Codes | None) -> list[Codes]:
        """Return each row's bundle, and its label if rows depend on one another."""
        bundles = (rows.keys % np.uint64(MOST_BUNDLES)).astype(np.uint32)
        if self.rule is None:
            return [bundles]
        values = _values(rows, self.column)
        if groups is None:
            return [bundles, self._cells_of(values)]
        # Text is slow to search, so each group is looked up once.
        one_of_each = np.empty(int(groups.max()) + 1, np.intp)
        one_of_each[groups] = np.arange(len(groups))
        return [bundles, self._cells_of(values[one_of_each])[groups]]

    def _cells_of(self, values: NDArray[Any]) -> Codes:
        places = np.searchsorted(self.values, values).clip(max=len(self.values) - 1)
        return self.labels[places] + np.uint32(MOST_BUNDLES)

    def sums(self, cells: list[Codes], values: Any) -> NDArray[np.float64]:
        """Add up each row of `values`, which has an entry for each row of the data, by cell."""
        by_cell = [[np.bincount(each, row, self.count) for each in cells] for row in values]
        return np.reshape(by_cell, (len(values), len(cells), self.count)).sum(axis=1)


def _values(rows: KeyedRows, column: str | None) -> NDArray[Any]:
    return rows.positions if column is None else rows.frame.get_column(column).to_numpy()
