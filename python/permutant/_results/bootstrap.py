"""The result of resampling an importance."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from .base import Result
from .chart import Chart
from .display import MOST_ROWS, Sheet, format_interval, format_ranks, more_note
from .findings import Floats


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

    feature_names: Annotated[list[str], "features"]
    interval: Annotated[Floats, "features 2"]
    rank_interval: Annotated[Floats, "features 2"]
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
