"""The result of resampling an importance."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from .._display.chart import Chart
from .._display.sheets import MOST_ROWS, Sheet, format_interval, format_ranks, more_note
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
            self.question, "importance", self.feature_names, order, none, self.interval, name
        )

    def _sheet(self) -> Sheet:
        chart = self._chart()
        rows = [
            [
                chart.names[at],
                format_interval(self.interval[at]),
                format_ranks(self.rank_interval[at]),
            ]
            for at in chart.order[:MOST_ROWS]
        ]
        header = ["feature", chart.interval_name, "rank"]
        return Sheet(self.question, header, rows, [more_note(len(chart.names))])

    def _to_document(self, record: Record) -> Document:
        return schema.Bootstrap(
            record=record,
            feature_names=self.feature_names,
            interval=self.interval,
            rank_interval=self.rank_interval,
            level=self.level,
            n_resamples=self.n_resamples,
        )

    @classmethod
    def _from_document(cls, document: schema.Bootstrap) -> Self:
        intervals = frozen(document.interval), frozen(document.rank_interval)
        return cls(document.feature_names, *intervals, document.level, int(document.n_resamples))
