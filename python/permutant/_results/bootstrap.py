"""The result of resampling an importance."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from .._display.chart import Chart
from .._display.numbers import Scale, format_ranks
from .._display.sheets import MOST_ROWS, Sheet, more_note
from .._stats.intervals import Floats
from .base import Result, frozen
from .schema import importance as schema
from .schema.common import Document, Record


@dataclass(frozen=True, eq=False, repr=False)
class Bootstrap(Result):
    """Intervals from resampled blocks. `Importance.bootstrap` makes it.

    Attributes
    ----------
    feature_names : list of str
    interval : ndarray of shape (n_features, 2)
        The lower and the upper end for each importance.
    rank_interval : ndarray of shape (n_features, 2)
        The best and the worst rank of each feature, where 1 is the most important.
    level : float
    n_resamples : int
    """

    _schema: ClassVar[type[Document]] = schema.Bootstrap
    feature_names: list[str]
    interval: Floats
    rank_interval: Floats
    level: float
    n_resamples: int
    _quantity: str

    @property
    def question(self) -> str:
        """The question that these numbers answer."""
        return f"Where could each importance and its rank lie, by {self.n_resamples:,} resamples?"

    def _columns(self) -> dict[str, Any]:
        ends = np.hstack([self.interval, self.rank_interval]).T
        names = ("lower", "upper", "best_rank", "worst_rank")
        return {"feature": list(self.feature_names), **dict(zip(names, ends, strict=True))}

    def _chart(self) -> Chart:
        order, none = np.argsort(-self.interval.sum(axis=1)), np.full(len(self.interval), np.nan)
        name = f"{100 * self.level:g}% interval"
        return Chart(
            self.question,
            self._quantity,
            self.feature_names,
            order,
            none,
            self.interval,
            name,
            title="Bootstrap intervals",
        )

    def _sheet(self) -> Sheet:
        chart = self._chart()
        scale = Scale.of_intervals(self.interval[chart.order[:MOST_ROWS]])
        rows = [
            [
                chart.names[at],
                scale.interval(self.interval[at]),
                format_ranks(self.rank_interval[at]),
            ]
            for at in chart.order[:MOST_ROWS]
        ]
        header = ["feature", chart.interval_name, "rank"]
        notes = [more_note(len(chart.names)), f"The intervals are for the {self._quantity}."]
        return Sheet(self.question, header, rows, notes)

    def _to_document(self, record: Record) -> Document:
        return schema.Bootstrap(
            record=record,
            feature_names=self.feature_names,
            interval=self.interval,
            rank_interval=self.rank_interval,
            level=self.level,
            n_resamples=self.n_resamples,
            quantity=self._quantity,
        )

    @classmethod
    def _from_document(cls, document: schema.Bootstrap) -> Self:
        return cls(
            document.feature_names,
            frozen(document.interval),
            frozen(document.rank_interval),
            document.level,
            int(document.n_resamples),
            document.quantity,
        )
