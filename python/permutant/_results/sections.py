"""The tables and charts of a report, which are the evidence for its findings."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

import numpy as np

from .._display.numbers import Scale, format_ranks, format_share
from .._display.page import Section
from .._display.sheets import MOST_ROWS, Sheet, top_note
from .base import chart_of, sheet_of
from .importance import Importance, answer_of
from .report_attribution import attribution_sections
from .report_facts import model_section
from .report_parts import ReportParts, TrainingParts, are_clear

_MOST_LISTED = 10_000
_UNREALISTIC = (
    "Unrealistic rows: the share of rows that get a combination of values unlike any real row when "
    "this column is shuffled alone."
)
# The findings and the list of members say what these columns of a result's table would.
_LEFT_OUT = ("error", "if independent", "partners")

Cells = Mapping[str, Callable[[int], str]]
"""Further columns by their headings. Each writes its cell for a feature's position."""


def sections_of(report: ReportParts) -> Iterator[Section]:
    yield model_section(report)
    yield _reliance_section(report)
    if report.has_clusters:
        yield from _members_section(report.clusters)
    yield from attribution_sections(report)
    if report.has_clusters:
        yield _columns_section(report)
    if report.conditional:
        yield _conditional_section(report.conditional)
    if training := report.training:
        yield _training_section(report.columns, training)
        if training.dropped and training.varied:
            yield from _refit_sections(report.noun, training.dropped, training.varied)


def _section(
    result: Importance,
    key: str,
    heading: str,
    question: str,
    note: str | None,
    noun: str,
    cells: Cells | None = None,
) -> Section:
    """Show a result's own table and chart under the report's words."""
    sheet, chart, cells = sheet_of(result), chart_of(result), cells or {}
    kept = {each: each for each in sheet.header if each not in _LEFT_OUT}
    sheet = sheet.with_columns(kept | {"feature": noun})
    rows = [
        [*row, *(cell(at) for cell in cells.values())]
        for row, at in zip(sheet.rows, chart.order, strict=False)
    ]
    notes = [note, top_note(MOST_ROWS, len(chart.names), f"{noun}s")]
    sheet = Sheet(question, [*sheet.header, *cells], rows, notes)
    return Section(key, heading, sheet, chart.top(MOST_ROWS))


def _reliance_section(report: ReportParts) -> Section:
    answer, noun, notes = answer_of(report.clusters), report.noun, []
    cells: dict[str, Callable[[int], str]] = {}
    is_clear = are_clear(answer.p_values)
    if not answer.why_no_interval:
        cells["clear"] = lambda at: "yes" if is_clear[at] else ""
        cells["possible rank"] = lambda at: format_ranks(report.rank_intervals[at])
        notes.append(
            f"Clear: above zero by more than chance explains, given how many {noun}s were tested. "
            "That asks more than an interval above zero."
        )
    # Without clusters, this is also the table of single columns.
    if not report.has_clusters and (shares := _off_support_cells(report, report.clusters)):
        cells |= shares
        notes.append(_UNREALISTIC)
    question = (
        f"How much worse does the model get when each {noun} is shuffled? The larger the "
        "importance, the more the model relies on it."
    )
    heading, note = "What the model relies on", " ".join(notes)
    section = _section(report.clusters, "reliance", heading, question, note, noun, cells)
    chart = replace(chart_of(report.clusters), marked=is_clear if "clear" in cells else None)
    return replace(section, chart=chart.top(MOST_ROWS))


def _off_support_cells(report: ReportParts, result: Importance) -> dict[str, Callable[[int], str]]:
    shares = report.off_support[report.rows_of(result)]
    if np.isnan(shares).all():
        return {}
    return {"unrealistic rows": lambda at: format_share(shares[at])}


def _members_section(clusters: Importance) -> Iterator[Section]:
    """List the members of those clusters in the table whose names do not spell them out."""
    answer, members = answer_of(clusters), {}
    scope, names = answer.scope, list(answer.scope.groups)
    for at in answer.order[:MOST_ROWS]:
        columns = [scope.columns.names[each] for each in scope.feature_columns[at]]
        if names[at] != " + ".join(columns):
            members[names[at]] = ", ".join(columns)
    if members:
        question = "Which columns were shuffled together? The other clusters name all of theirs."
        sheet = Sheet(question, [], [], [])
        yield Section("members", "Members of the clusters", sheet, terms=members)


def _columns_section(report: ReportParts) -> Section:
    question = (
        "What happens when each column is shuffled alone? Columns of one cluster can hide or "
        "inflate each other here, so the clusters are the safer guide."
    )
    cells = _off_support_cells(report, report.columns)
    note = _UNREALISTIC if cells else None
    return _section(
        report.columns, "columns", "Single columns", question, note, noun="column", cells=cells
    )


def _conditional_section(conditional: Importance) -> Section:
    question = (
        "What does a column add to the rest of its cluster? Here it is shuffled only among rows "
        "that are alike in the cluster's other columns."
    )
    note = (
        "These intervals are approximate. 'Not shown' means that these rows give no clear evidence "
        "of added information. The interval then says how much the column may still add."
    )
    return _section(conditional, "within", "Within clusters", question, note, noun="column")


def _training_section(held_out: Importance, training: TrainingParts) -> Section:
    seen, new, impurities = answer_of(training.importance), answer_of(held_out), training.impurities
    chart, intervals = chart_of(training.importance), new.interval(0.95)
    shown = chart.order[:MOST_ROWS]
    scale = Scale.of_intervals(intervals[shown], chart.centres[shown])
    rows = [
        [
            chart.names[at],
            scale.number(chart.centres[at]),
            scale.number(held_out.importances_mean[at]),
            scale.interval(intervals[at]),
            *([] if impurities is None else [format_share(impurities[at], 1)]),
        ]
        for at in shown
    ]
    header = ["column", "training", "held out", "held-out 95% interval"]
    own_share = "Own share is the importance that the model itself reports (impurity or splits)."
    notes = [
        f"The model's {new.provenance.metric.wording.name} is {seen.baseline_text} on training "
        f"rows and {new.baseline_text} on held-out rows.",
        _shared_rows_note(training),
        None if impurities is None else own_share,
        top_note(MOST_ROWS, len(chart.names), "columns"),
    ]
    question = (
        "Which columns matter more on the rows that the model was trained on? One that matters "
        "only there may have been memorised."
    )
    sheet = Sheet(question, header + ["own share"] * (impurities is not None), rows, notes)
    chart = replace(chart.top(MOST_ROWS), quantity=f"{chart.quantity} on training rows")
    return Section("training", "Training against held-out rows", sheet, chart)


def _shared_rows_note(training: TrainingParts) -> str | None:
    shared = training.shared_rows
    if shared is None or not shared.count or np.isnan(shared.expected):
        return None
    return (
        f"Held-out rows that equal a training row: {shared.count:,}. At the rate at which training "
        f"rows repeat one another, about {shared.expected:,.0f} would."
    )


def _refit_sections(noun: str, dropped: Importance, varied: Importance) -> Iterator[Section]:
    note = (
        "Sampling error comes from the choice of scored rows, and training error from the choice "
        "of training rows. The intervals allow for both."
    )
    question = (
        f"What is lost if the model is trained again without a {noun}? This can be small for one "
        "that the model relies on, if others can take its place."
    )
    yield _section(dropped, "without", f"Without each {noun}", question, note, noun=noun)
    question = (
        f"Would a model trained on other rows rely on each {noun} as much? The model was trained "
        "again on resampled rows, and each copy was measured."
    )
    yield _section(varied, "variation", "Training variation", question, note, noun=noun)


def all_columns(report: ReportParts) -> Sheet:
    table, order = report.table(), answer_of(report.columns).order[:_MOST_LISTED]
    means, ends = table["importance"], np.column_stack([table["lower"], table["upper"]])
    scale = Scale.of_intervals(ends[order[:MOST_ROWS]], means)
    rows = [
        [
            table["feature"][at],
            scale.number(means[at]),
            scale.interval(ends[at]),
            table["cluster"][at],
        ]
        for at in order
    ]
    title = f"{len(rows):,} of {len(ends):,} columns, each shuffled alone, most important first."
    return Sheet(title, ["column", "importance", "95% interval", "cluster"], rows, [])
