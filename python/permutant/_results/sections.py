"""The tables of a report."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from .._display.chart import Chart
from .._display.numbers import Scale, format_ranks
from .._display.page import Section
from .._display.sheets import MOST_ROWS, Sheet
from .base import Result, chart_of, sheet_of
from .importance import Importance, answer_of
from .notes import metric_note
from .report_parts import ReportParts, TrainingParts

_MOST_LISTED = 10_000


def sections_of(report: ReportParts) -> Iterator[Section]:
    clusters, ranks = report.clusters, report.rank_intervals
    yield _section("Clusters", clusters, {"rank": lambda at: format_ranks(ranks[at])})
    yield _section(
        "Single columns",
        report.columns,
        {"off support": lambda at: _cell(report.off_support[at], ".0%")},
        "Columns of one cluster can hide or inflate each other here. Off support is the share of "
        "shuffled rows that lie where real rows do not.",
    )
    if report.conditional:
        note = (
            "Partners are the other columns of the cluster. Intervals are approximate. Where "
            "nothing was shown, the interval says how much a column may add."
        )
        yield _section("Within clusters", report.conditional, {}, note)
    if training := report.training:
        yield _training_section(report.columns, training)
        if training.dropped and training.varied:
            yield _section("Without each cluster", training.dropped, {})
            yield _section("Training variation", training.varied, {})


def _section(
    heading: str, result: Importance, cells: Mapping[str, Callable[[int], str]], *notes: str
) -> Section:
    sheet, chart = sheet_of(result), chart_of(result)
    rows = [
        [*row, *(cell(at) for cell in cells.values())]
        for row, at in zip(sheet.rows, chart.order, strict=False)
    ]
    sheet = Sheet(sheet.title, [*sheet.header, *cells], rows, [*notes, _more(chart)])
    return Section(heading, sheet, chart.top(MOST_ROWS))


def _training_section(held_out: Importance, training: TrainingParts) -> Section:
    seen, impurities = training.importance, training.impurities
    chart = chart_of(seen)
    intervals = answer_of(held_out).interval(0.95)
    rows = [
        [
            chart.names[at],
            f"{chart.centres[at]:.4g}",
            f"{held_out.importances_mean[at]:.4g}",
            _span(intervals[at]),
            *([] if impurities is None else [_cell(impurities[at], ".1%")]),
        ]
        for at in chart.order[:MOST_ROWS]
    ]
    header = ["feature", "training", "held out", "held-out 95% interval"]
    notes = [
        f"Baseline {seen.scoring} is {seen.baseline_score:.4g} on training rows and "
        f"{held_out.baseline_score:.4g} on held-out rows. Bars show the training rows.",
        _shared_rows_note(training),
        None if impurities is None else "Impurity is the model's own share, from its training.",
        _more(chart),
    ]
    title = "Which columns matter more on the rows that the model was trained on?"
    sheet = Sheet(title, header + ["impurity"] * (impurities is not None), rows, notes)
    return Section("Training against held-out rows", sheet, chart.top(MOST_ROWS))


def _shared_rows_note(training: TrainingParts) -> str | None:
    shared = training.shared_rows
    if shared is None or not shared.count or np.isnan(shared.expected):
        return None
    return (
        f"Held-out rows that equal a training row: {shared.count:,}. At the rate at which training "
        f"rows repeat one another, about {shared.expected:,.0f} would."
    )


def all_columns(report: ReportParts) -> Sheet:
    table = report.table()
    ends = np.column_stack([table["lower"], table["upper"]])
    rows = [
        [
            table["feature"][at],
            f"{table['importance'][at]:.4g}",
            _span(ends[at]),
            table["cluster"][at],
        ]
        for at in answer_of(report.columns).order[:_MOST_LISTED]
    ]
    title = f"{len(rows):,} of {len(ends):,} columns, most important first."
    return Sheet(title, ["feature", "importance", "95% interval", "cluster"], rows, [])


def facts_of(clusters: Importance, report: Result) -> dict[str, str]:
    note = metric_note(answer_of(clusters).provenance.metric)
    facts: dict[str, Any] = {
        "Metric": f"{clusters.scoring}. {note}" if note else clusters.scoring,
        "Scored rows": f"{clusters.n_rows:,}",
        "Dependence of rows": answer_of(clusters).dependence_note,
        "Passes": clusters.n_repeats,
        "Engine": f"{clusters.engine}: {clusters.engine_reason}",
        "Model hash": clusters.model_hash,
        "Seed": clusters.random_state,
        "Computed": report.created,
        "Versions": ", ".join(f"{name} {version}" for name, version in report.versions.items()),
    }
    given = {f"Metadata: {key}": value for key, value in report.metadata.items()}
    return {key: str(value) for key, value in (facts | given).items() if value is not None}


def _more(chart: Chart) -> str | None:
    count = len(chart.names)
    return f"These are the top {MOST_ROWS} of {count:,}." if count > MOST_ROWS else None


def _cell(value: float, layout: str) -> str:
    return "" if np.isnan(value) else format(value, layout)


def _span(ends: Any) -> str:
    if np.isnan(ends).any():
        return "none"
    return f"{ends[0]:.4g}" if ends[0] == ends[1] else Scale.of(ends).interval(ends)
