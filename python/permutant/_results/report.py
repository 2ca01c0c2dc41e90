"""The result of `report`."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

from .._display.chart import Chart
from .._display.page import Page, render_in_notebook, render_page, render_text
from .._display.sheets import Sheet
from .._procedures.best_constant import Constant
from .._procedures.overview import FamiliarScore, Overview, Target
from .._procedures.review import SharedRows, Variation
from . import report_facts, sections
from .base import Result, chart_of, document_of, result_of
from .conditional import ConditionalImportance
from .files import FilePath, check_metadata, write_atomically
from .importance import Importance
from .interactions import Interactions
from .refit import RefitImportance
from .report_parts import ReportParts, TrainingParts
from .schema import report as schema
from .schema.common import Document, Record, restored, stored
from .segments import Segments
from .shapley import ShapleyImportance
from .verdicts import assumptions, findings


@dataclass(frozen=True, eq=False, repr=False)
class Report(Result):
    """What a model relies on, with what a reviewer should know. `str` gives it as text.

    `to_frame` has one row for each column, beside the numbers of its cluster.

    Examples
    --------
    >>> import numpy as np
    >>> from permutant import report
    >>> X, y = np.random.default_rng(0).normal(size=(2, 500, 3))
    >>> report(lambda X: X[:, 0], X, y[:, 0], random_state=0).summary[0]
    'The model is no better than a constant on these rows. ...'
    """

    _schema: ClassVar[type[Document]] = schema.Report
    _parts: ReportParts

    @property
    def clusters(self) -> Importance:
        """The importance of each cluster."""
        return self._parts.clusters

    @property
    def columns(self) -> Importance:
        """The importance of each column, shuffled alone."""
        return self._parts.columns

    @property
    def conditional(self) -> ConditionalImportance | None:
        """What the most important columns add to the rest of their clusters, if they have any."""
        return self._parts.conditional

    @property
    def shares(self) -> ShapleyImportance | None:
        """How the model's skill divides among the most important clusters and the rest."""
        return self._parts.shares

    @property
    def interactions(self) -> Interactions | None:
        """Those among the most important columns, unless the model gives only labels."""
        return self._parts.interactions

    @property
    def segments(self) -> Segments | None:
        """With `by`, the importance of the most important clusters in each segment."""
        return self._parts.segments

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
        return [*(each.text for each in findings(self._parts)), *assumptions(self._parts)]

    def top(self, k: int = 10) -> list[str]:
        """Return the names of the `k` most important clusters, most important first."""
        return self.clusters.top(k)

    def to_text(self) -> str:
        """Return the summary and the tables as plain text."""
        return render_text(self._page({}))

    def to_html(self, path: FilePath | None = None, metadata: dict[str, Any] | None = None) -> str:
        """Return one page that needs no network, script or other file.

        Parameters
        ----------
        path : str or path-like, optional
            Where to write it too.
        metadata : dict, optional
            Facts of your own to show under the title, such as a model version. By default, those
            that a loaded report was saved with.

        Returns
        -------
        str
        """
        page = render_page(
            self._page(self.metadata if metadata is None else check_metadata(metadata))
        )
        if path is not None:
            write_atomically(path, page)
        return page

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        return render_in_notebook(self._page({}))

    def _page(self, metadata: dict[str, Any]) -> Page:
        parts = self._parts
        return Page(
            title=parts.title or "Feature importance report",
            subtitle=report_facts.subtitle_of(parts, self.created),
            metadata={str(key): str(value) for key, value in metadata.items()},
            findings=findings(parts),
            sections=list(sections.sections_of(parts)),
            assumptions=assumptions(parts),
            glossary=report_facts.glossary_of(parts),
            method=report_facts.method_of(parts, self),
            listing=self._sheet(),
        )

    def _chart(self) -> Chart:
        return chart_of(self.clusters)

    def _sheet(self) -> Sheet:
        return sections.all_columns(self._parts)

    def _totals(self) -> dict[str, float]:
        return {"baseline_score": self.columns.baseline_score}

    def _columns(self) -> dict[str, Any]:
        return self._parts.table()

    def _to_document(self, record: Record) -> Document:
        parts, constant, training = self._parts, self._parts.constant, self._parts.training
        return schema.Report(
            record=record,
            clusters=document_of(parts.clusters),
            columns=document_of(parts.columns),
            rank_intervals=parts.rank_intervals,
            conditional=document_of(parts.conditional) if parts.conditional else None,
            off_support=parts.off_support,
            constant=_part_of_constant(constant) if constant else None,
            training=_part_of_training(training) if training else None,
            target_columns=parts.target_columns,
            is_training_set=parts.is_training_set,
            failed_parts=parts.failed_parts,
            shares=document_of(parts.shares) if parts.shares else None,
            interactions=document_of(parts.interactions) if parts.interactions else None,
            segments=document_of(parts.segments) if parts.segments else None,
            segmented_by=parts.segmented_by,
            title=parts.title,
            overview=_part_of_overview(parts.overview) if parts.overview else None,
        )

    @classmethod
    def _from_document(cls, document: schema.Report) -> Self:
        conditional, constant = document.conditional, document.constant
        parts = ReportParts(
            result_of(Importance, document.clusters),
            result_of(Importance, document.columns),
            document.rank_intervals,
            result_of(ConditionalImportance, conditional) if conditional else None,
            document.off_support,
            _constant_of(constant) if constant else None,
            _training_of(document.training) if document.training else None,
            tuple(map(int, document.target_columns)),
            document.is_training_set,
            document.failed_parts,
            result_of(ShapleyImportance, document.shares) if document.shares else None,
            result_of(Interactions, document.interactions) if document.interactions else None,
            result_of(Segments, document.segments) if document.segments else None,
            document.segmented_by,
            document.title,
            _overview_of(document.overview) if document.overview else None,
        )
        return cls(parts)


def _part_of_overview(overview: Overview) -> schema.Overview:
    target = overview.target
    return schema.Overview(
        model=overview.model,
        target=schema.Target(
            name=target.name,
            class_names=target.class_names,
            class_shares=target.class_shares,
            mean=stored(target.mean),
            deviation=stored(target.deviation),
        ),
        scores=tuple(
            schema.FamiliarScore(
                scoring=each.scoring,
                score=stored(each.score),
                error=stored(each.error),
                constant=stored(each.constant),
            )
            for each in overview.scores
        ),
        is_weighted=overview.is_weighted,
    )


def _overview_of(part: schema.Overview) -> Overview:
    saved = part.target
    moments = restored(saved.mean), restored(saved.deviation)
    target = Target(saved.name, saved.class_names, saved.class_shares, *moments)
    scores = tuple(
        FamiliarScore(each.scoring, *map(restored, (each.score, each.error, each.constant)))
        for each in part.scores
    )
    return Overview(part.model, target, scores, part.is_weighted)


def _part_of_constant(constant: Constant) -> schema.Constant:
    return schema.Constant(
        score=stored(constant.score),
        p_value=stored(constant.p_value),
        largest_gain=stored(constant.largest_gain),
    )


def _constant_of(part: schema.Constant) -> Constant:
    return Constant(restored(part.score), restored(part.p_value), restored(part.largest_gain))


def _part_of_training(training: TrainingParts) -> schema.Training:
    shared, variation = training.shared_rows, training.variation
    return schema.Training(
        importance=document_of(training.importance),
        impurities=training.impurities,
        n_shared_rows=shared.count if shared else None,
        expected_shared_rows=stored(shared.expected) if shared else None,
        shared_rows_p_value=stored(shared.p_value) if shared else None,
        variation=schema.Variation(**vars(variation)) if variation else None,
        dropped=document_of(training.dropped) if training.dropped else None,
        varied=document_of(training.varied) if training.varied else None,
    )


def _training_of(part: schema.Training) -> TrainingParts:
    shared = variation = None
    if saved := part.variation:
        variation = Variation(saved.ratios, tuple(map(int, saved.identifiers)))
    if part.n_shared_rows is not None:
        by_chance = restored(part.expected_shared_rows), restored(part.shared_rows_p_value)
        shared = SharedRows(int(part.n_shared_rows), *by_chance)
    return TrainingParts(
        result_of(Importance, part.importance),
        part.impurities,
        shared,
        variation,
        result_of(RefitImportance, part.dropped) if part.dropped else None,
        result_of(RefitImportance, part.varied) if part.varied else None,
    )
