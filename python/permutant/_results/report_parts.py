"""What a report is made of. Its sentences and its tables are both read from this."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._procedures.best_constant import Constant
from .._procedures.overview import FamiliarScore, Overview
from .._procedures.review import SharedRows, Variation
from .._stats.intervals import Floats
from .._stats.p_values import adjusted
from .base import columns_of
from .conditional import ConditionalImportance
from .importance import Importance, answer_of
from .interactions import Interactions
from .refit import RefitImportance
from .segments import Segments
from .shapley import ShapleyImportance

LEVEL = 0.025
"""Of a report's tests: one end of a 95% interval. It leaves room for those that are approximate."""


def are_clear(p_values: Floats) -> NDArray[np.bool_]:
    """Mark what a finding may name. It is false if any one name is, so Holm's method decides."""
    return adjusted(np.nan_to_num(p_values, nan=1.0), "holm") <= LEVEL


@dataclass(frozen=True, eq=False)
class TrainingParts:
    """What the training rows add."""

    importance: Importance
    impurities: Floats | None
    shared_rows: SharedRows | None
    variation: Variation | None
    dropped: RefitImportance | None = None
    varied: RefitImportance | None = None


@dataclass(frozen=True, eq=False)
class ReportParts:
    clusters: Importance
    columns: Importance
    rank_intervals: Floats
    """The best and the worst rank of each cluster."""
    conditional: ConditionalImportance | None
    off_support: Floats
    """For each column, or NaN where it was not examined."""
    constant: Constant | None
    training: TrainingParts | None
    target_columns: tuple[int, ...]
    """The columns of X that are y itself."""
    is_training_set: bool
    """Whether the model shows that it was fitted on the very rows that were scored."""
    failed_parts: tuple[str, ...]
    shares: ShapleyImportance | None
    interactions: Interactions | None
    segments: Segments | None
    segmented_by: str | None
    """The name of the column that made the segments."""
    title: str | None
    overview: Overview | None
    """A version 1 file has none."""

    @property
    def has_clusters(self) -> bool:
        """Whether any cluster has several columns."""
        return max(map(len, _column_sets(self.clusters))) > 1

    @property
    def noun(self) -> str:
        """What the report calls one of `clusters`."""
        return "cluster" if self.has_clusters else "column"

    @property
    def columns_section(self) -> str:
        """The key of the section that shows single columns."""
        return "columns" if self.has_clusters else "reliance"

    @property
    def main_score(self) -> FamiliarScore:
        """The score by which importance is measured."""
        answer, constant = (
            answer_of(self.clusters),
            self.constant.score if self.constant else np.nan,
        )
        return FamiliarScore(
            self.clusters.scoring, self.clusters.baseline_score, answer.baseline_error, constant
        )

    def rows_of(self, result: Importance) -> list[int]:
        """Return where a result's features stand among the columns."""
        row = {each: at for at, each in enumerate(_column_sets(self.columns))}
        return [row[each] for each in _column_sets(result)]

    def table(self) -> dict[str, Any]:
        """Return one row for each column, beside the numbers of its cluster."""
        own, of_clusters = columns_of(self.columns), columns_of(self.clusters)
        cluster = self.cluster_of_columns()
        table = {name: own[name] for name in ("feature", "importance", "lower", "upper", "p_value")}
        table["cluster"] = [of_clusters["feature"][at] for at in cluster]
        for name in ("importance", "lower", "upper"):
            table[f"cluster_{name}"] = of_clusters[name][cluster]
        table["cluster_best_rank"], table["cluster_worst_rank"] = self.rank_intervals[cluster].T
        table["conditional_importance"] = conditional = np.full(len(cluster), np.nan)
        if self.conditional:
            conditional[self.rows_of(self.conditional)] = self.conditional.importances_mean
        table["off_support"] = self.off_support.copy()
        if training := self.training:
            table["training_importance"] = training.importance.importances_mean.copy()
            if training.impurities is not None:
                table["impurity"] = training.impurities.copy()
            if training.dropped and training.varied:
                table["cluster_drop_importance"] = training.dropped.importances_mean[cluster]
                table["cluster_training_error"] = training.varied.training_error[cluster]
        return table

    def cluster_of_columns(self) -> list[int]:
        members = reversed(list(enumerate(_column_sets(self.clusters))))
        owner = {column: at for at, columns in members for column in columns}
        return [owner[each[0]] for each in _column_sets(self.columns)]


def _column_sets(result: Importance) -> tuple[tuple[int, ...], ...]:
    return answer_of(result).scope.feature_columns
