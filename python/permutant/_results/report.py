"""The result of `report`."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from . import sections
from .base import Result
from .chart import Chart
from .conditional import ConditionalImportance
from .display import Sheet, paragraph
from .files import FilePath, write_atomically
from .findings import Floats
from .importance import Importance
from .page import render_body, render_page
from .refit import RefitImportance
from .verdicts import verdicts


@dataclass(frozen=True)
class Constant:
    """The best constant prediction's score, and the p-value of the model's gain over it."""

    score: float
    p_value: float


@dataclass(frozen=True, eq=False)
class Training:
    """What the training rows add."""

    importance: Importance
    impurities: Annotated[Floats, "columns"] | None
    n_shared_rows: int | None
    dropped: RefitImportance | None
    varied: RefitImportance | None


@dataclass(frozen=True, eq=False, repr=False)
class Report(Result):
    """What a model relies on, with what a reviewer should know. `str` gives it as text.

    `to_frame` has one row for each column, beside the numbers of its cluster.

    Attributes
    ----------
    clusters, columns : Importance
        Of each cluster, and of each column shuffled alone.
    conditional : ConditionalImportance or None
        What the most important columns add beyond the rest of their clusters, if they have any.

    Examples
    --------
    >>> import numpy as np
    >>> from permutant import report
    >>> X, y = np.random.default_rng(0).normal(size=(2, 500, 3))
    >>> report(lambda X: X[:, 0], X, y[:, 0], random_state=0).summary[0]
    'The model is no better than a constant on these rows: ...'
    """

    clusters: Importance
    columns: Importance
    _rank_intervals: Annotated[Floats, "clusters 2"]
    conditional: ConditionalImportance | None
    _off_support: Annotated[Floats, "columns"]
    _constant: Constant | None
    _training: Training | None

    @property
    def question(self) -> str:
        """The main question, which the clusters answer."""
        return self.clusters.question

    @property
    def groups(self) -> dict[str, list[Any]]:
        """Each cluster's columns. Pass it as `features` to measure the same ones again."""
        return self.clusters.groups

    @property
    def summary(self) -> list[str]:
        """What a reviewer should know, gravest first."""
        return list(verdicts(self))

    def top(self, k: int = 10) -> list[str]:
        """Return the names of the `k` most important clusters, most important first."""
        return self.clusters.top(k)

    def to_text(self) -> str:
        """Return the summary and the tables as plain text."""
        parts = [paragraph(sentence) for sentence in self.summary]
        for section in sections.sections_of(self):
            parts += [f"{section.heading}\n{'-' * len(section.heading)}\n{section.sheet.text()}"]
        return "\n\n".join(parts)

    def to_html(self, path: FilePath | None = None) -> str:
        """Return one page that needs no network, script or other file.

        Parameters
        ----------
        path : str or path-like, optional
            Where to write it too.

        Returns
        -------
        str
        """
        facts = sections.facts_of(self)
        page = render_page(self.summary, [*sections.sections_of(self)], self._sheet(), facts)
        if path is not None:
            write_atomically(path, page)
        return page

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        return render_body(self.summary, [*sections.sections_of(self)])

    def _chart(self) -> Chart:
        return self.clusters._chart()

    def _sheet(self) -> Sheet:
        return sections.all_columns(self)

    def _columns(self) -> dict[str, Any]:
        own, cluster = self.columns._columns(), self._cluster_of_columns
        found = {name: own[name] for name in ("feature", "importance", "lower", "upper", "p_value")}
        found["cluster"] = [self.clusters._subject.feature_names[at] for at in cluster]
        of_clusters = self.clusters._columns()
        for name in ("importance", "lower", "upper"):
            found[f"cluster_{name}"] = of_clusters[name][cluster]
        found["cluster_best_rank"], found["cluster_worst_rank"] = self._rank_intervals[cluster].T
        found["conditional_importance"] = conditional = np.full(len(cluster), np.nan)
        if self.conditional:
            conditional[self._rows_of(self.conditional)] = self.conditional.importances_mean
        found["off_support"] = self._off_support.copy()
        if training := self._training:
            found["training_importance"] = training.importance.importances_mean.copy()
            if training.impurities is not None:
                found["impurity"] = training.impurities.copy()
            if training.dropped and training.varied:
                found["cluster_drop_importance"] = training.dropped.importances_mean[cluster]
                found["cluster_training_error"] = training.varied.training_error[cluster]
        return found

    @property
    def _cluster_of_columns(self) -> list[int]:
        members = reversed(list(enumerate(self.clusters._subject.feature_columns)))
        owner = {column: at for at, columns in members for column in columns}
        return [owner[each[0]] for each in self.columns._subject.feature_columns]

    def _rows_of(self, result: Importance) -> list[int]:
        """Return where a result's features stand among the columns."""
        row = {each: at for at, each in enumerate(self.columns._subject.feature_columns)}
        return [row[each] for each in result._subject.feature_columns]

    @property
    def _fault(self) -> str | None:
        clusters, columns = (
            each._subject.feature_columns for each in (self.clusters, self.columns)
        )
        agrees = [
            {(column,) for each in clusters for column in each} == set(columns),
            (len(self._rank_intervals), len(self._off_support)) == (len(clusters), len(columns)),
            not self.conditional or {*self.conditional._subject.feature_columns} <= {*columns},
        ]
        if training := self._training:
            refits = filter(None, (training.dropped, training.varied))
            agrees += [each._subject.feature_columns == clusters for each in refits]
            agrees += [training.importance._subject.feature_columns == columns]
        return None if all(agrees) else "has parts that are about different columns"
