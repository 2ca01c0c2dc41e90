"""The sections of a report on shares, interactions and segments, each with its finding."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from .._display.chart import Chart
from .._display.numbers import Scale, counted, format_share
from .._display.page import Finding, Section
from .._display.sheets import Sheet, top_note
from .._inputs.features import REST
from .._stats.intervals import Floats
from .base import chart_of, sheet_of
from .importance import answer_of
from .interactions import Interactions
from .report_parts import ReportParts, are_clear
from .segments import Segments, kind_of, p_values_of
from .shapley import ShapleyImportance

_MOST_PAIRS = 8
_MOST_FEATURES, _MOST_SEGMENTS, _MOST_TOLD = 6, 8, 3
# A pair is a finding only if it clearly holds more than this share of the output's variance.
_NOTABLE_INTERACTION = 0.01
_OUTPUTS = {
    "raw score": "raw output",
    "probability": "predicted probability",
    "log odds": "predicted log odds",
}


def attribution_sections(report: ReportParts) -> Iterator[Section]:
    if report.segments:
        yield _segments_section(report, report.segments)
    if report.shares and _has_gain(report.shares):
        yield _shares_section(report.shares, report.noun)
    if report.interactions:
        yield _interactions_section(report, report.interactions)


def attribution_findings(report: ReportParts) -> Iterator[Finding]:
    if report.shares and _has_gain(report.shares):
        yield from _largest_share(report.shares)
    if report.segments:
        yield _segment_differences(report, report.segments)
    if report.interactions and not _is_of_probabilities(report, report.interactions):
        yield from _strongest_pair(report.interactions)


def _has_gain(shares: ShapleyImportance) -> bool:
    """Shares of a total that may be zero mean nothing."""
    return bool(shares.total_interval()[0] > 0)


def _whole_of(shares: ShapleyImportance) -> str:
    if shares.game == "sage":
        return "what the model gains over a constant"
    return "what the model loses when all columns are shuffled"


def _shares_section(shares: ShapleyImportance, noun: str) -> Section:
    sheet, chart = sheet_of(shares), chart_of(shares)
    ends = shares.total_interval()
    scale = Scale.of_intervals(ends[np.newaxis], [shares.total])
    question = (
        f"How does the model's skill divide among the {noun}s? Unlike importances, these parts add "
        f"up: their total is {_whole_of(shares)}."
    )
    notes = [
        f"The total is {scale.number(shares.total)} (95% interval {scale.interval(ends)}), from "
        f"{counted(shares.n_rows, 'row')}. The parts are Shapley values, which split evenly what "
        f"several {noun}s achieve only together. A part below zero is a loss."
    ]
    if REST in shares.feature_names:
        notes.append(
            f"The {noun}s were picked for their importance on these rows, so small parts may be "
            "too high."
        )
    sheet = replace(sheet, title=question, notes=notes).with_columns(
        {"feature": noun, "share": "share", "importance": "part", "95% interval": "95% interval"}
    )
    return Section("shares", "Shares of the skill", sheet, chart.top(len(sheet.rows)))


def _largest_share(shares: ShapleyImportance) -> Iterator[Finding]:
    answer = answer_of(shares)
    (first, *others), intervals = answer.order, answer.interval(0.95)
    name, share = answer.names[first], shares.shares[first]
    if name != REST and intervals[first, 0] > intervals[others, 1].max():
        # Where the others do harm, one share is more than the whole.
        size = f"about {format_share(share)}" if share < 0.995 else "about all"
        headline = f"The largest part of the model's skill comes from {name!r}."
        yield Finding(
            "result", headline, f"It is {size} of {_whole_of(shares)}.", evidence="shares"
        )


def _interactions_section(report: ReportParts, interactions: Interactions) -> Section:
    count = len({name for pair in interactions.pairs for name in pair})
    examined = (
        f"All pairs among the {count} most important columns were measured, on "
        f"{counted(interactions.n_rows, 'row')}."
    )
    question = "Which columns act together? Two do if the effect of one depends on the other."
    sheet, chart = sheet_of(interactions), chart_of(interactions)
    if not sheet.rows:
        text = f"{question} {examined} None showed an interaction."
        return Section("interactions", "Interactions", Sheet(text, [], [], []))
    shown = chart.order[: min(len(sheet.rows), _MOST_PAIRS)]
    rows = [[f"{row[0]} and {row[1]}", *row[2:]] for row in sheet.rows[: len(shown)]]
    notes = [
        f"Strength is how much of the variance of the model's {_output_of(interactions)} needs "
        "both columns at once. Share is that strength as a part of the whole variance."
        + " Some of it can come from keeping probabilities between 0 and 1."
        * _is_of_probabilities(report, interactions),
        f"{examined} These are the strongest.",
    ]
    sheet = Sheet(question, ["pair", *sheet.header[2:]], rows, notes)
    return Section("interactions", "Interactions", sheet, chart.top(len(shown)))


def _output_of(interactions: Interactions) -> str:
    return _OUTPUTS.get(interactions.margin, interactions.margin)


def _is_of_probabilities(report: ReportParts, interactions: Interactions) -> bool:
    """Effects on a probability cannot add up, so there a model may only seem to join columns."""
    if interactions.margin == "prediction":
        return bool(report.overview and report.overview.target.class_shares)
    return interactions.margin == "probability"


def _strongest_pair(interactions: Interactions) -> Iterator[Finding]:
    chart = chart_of(interactions)
    at = chart.order[0]
    if chart.intervals[at, 0] > _NOTABLE_INTERACTION * interactions.variance:
        first, second = interactions.pairs[at]
        detail = (
            f"How one of them moves the model's {_output_of(interactions)} depends on the other. "
            f"That accounts for about {format_share(interactions.shares[at])} of its variance."
        )
        headline = f"{first!r} and {second!r} act together."
        yield Finding("result", headline, detail, evidence="interactions")


@dataclass(frozen=True)
class _Differences:
    """How each feature's importance in each segment compares with the other segments'."""

    sizes: Floats
    is_clear: NDArray[np.bool_]
    """Both have a row for each segment."""
    told: list[tuple[int, int]]
    """The segment and the feature of the largest clear ones, with each feature only once."""

    @classmethod
    def of(cls, segments: Segments) -> "_Differences":
        chart, n_features = chart_of(segments), len(segments.feature_names)
        is_clear = are_clear(p_values_of(segments))
        largest: dict[int, int] = {}
        for at in chart.order[is_clear[chart.order]]:
            segment, feature = divmod(int(at), n_features)
            largest.setdefault(feature, segment)
        told = [(segment, feature) for feature, segment in largest.items()][:_MOST_TOLD]
        return cls(chart.centres.reshape(-1, n_features), is_clear.reshape(-1, n_features), told)

    def word(self, segment: int, feature: int) -> str:
        if not self.is_clear[segment, feature]:
            return ""
        return "more" if self.sizes[segment, feature] > 0 else "less"


def _plural_of(report: ReportParts, segments: Segments) -> str:
    """Return "classes", or "segments of 'region'"."""
    kind = kind_of(segments)
    if kind == "segment" and report.segmented_by:
        return f"segments of {report.segmented_by!r}"
    return "classes" if kind == "class" else f"{kind}s"


def _segment_differences(report: ReportParts, segments: Segments) -> Finding:
    differences, plural, kind = (
        _Differences.of(segments),
        _plural_of(report, segments),
        kind_of(segments),
    )
    why = next(filter(None, (answer_of(each).why_no_interval for each in segments.values())), None)
    if why and np.isnan(p_values_of(segments)).all():
        headline = f"Whether the {plural} differ could not be tested."
        return Finding("note", headline, f"Some have no interval: {why}.", evidence="segments")
    if not differences.told:
        headline = f"No clear difference was found between the {plural}."
        detail = (
            "That does not show that they are alike: the intervals say how far they may differ."
        )
        return Finding("note", headline, detail, evidence="segments")
    labels, names = list(segments), segments.feature_names
    told = "; ".join(
        f"{names[feature]!r} matters {differences.word(segment, feature)} for "
        f"{kind} {labels[segment]!r}"
        for segment, feature in differences.told
    )
    cause = " The model may treat them differently, or their columns may only hold other values."
    detail = f"Compared with the rest, {told}." + cause * (kind != "output")
    headline = f"What the model relies on differs between the {plural}."
    return Finding("result", headline, detail, evidence="segments")


def _segments_section(report: ReportParts, segments: Segments) -> Section:
    """Show the leading features in the largest segments, and all that the finding names."""
    differences, kind = _Differences.of(segments), kind_of(segments)
    labels, names = list(map(str, segments)), segments.feature_names
    answers = [answer_of(each) for each in segments.values()]
    means = np.array([each.estimate.means for each in answers])
    intervals = np.array([each.interval(0.95) for each in answers])
    sizes = np.array([each.scope.n_rows for each in answers])
    features = _leading([at for _, at in differences.told], means.max(axis=0), _MOST_FEATURES)
    shown = sorted(_leading([at for at, _ in differences.told], sizes, _MOST_SEGMENTS))
    cells = [(segment, feature) for feature in features for segment in shown]
    places = tuple(np.transpose(cells))
    scale = Scale.of_intervals(intervals[places], means[places])
    rows = [
        [
            names[feature] if segment == shown[0] else "",
            labels[segment],
            scale.number(means[segment, feature]),
            scale.interval(intervals[segment, feature]),
            differences.word(segment, feature),
        ]
        for segment, feature in cells
    ]
    question = (
        f"Does the model rely on the same {report.noun}s for all {_plural_of(report, segments)}? "
        f"Here the importance is added up for each {kind} alone."
    )
    notes = [
        f"The last column says where a {report.noun} clearly matters more or less than in the "
        "rest. Where it is empty, a difference may be too small for these rows to show.",
        top_note(len(features), len(report.clusters.feature_names), f"{report.noun}s"),
        top_note(len(shown), len(labels), _plural_of(report, segments)),
    ]
    header = [report.noun, kind, "importance", "95% interval", "matters"]
    quantity, order = answers[0].provenance.quantity, np.arange(len(cells))
    chart = Chart(
        question,
        quantity,
        [row[1] for row in rows],
        order,
        means[places],
        intervals[places],
        marked=differences.is_clear[places],
    )
    metric = answers[0].provenance.metric.wording.name
    terms = {
        labels[at]: f"{counted(sizes[at], 'row')}, {metric} {answers[at].baseline_text}"
        for at in shown
    }
    sheet = Sheet(question, header, rows, notes)
    return Section("segments", f"By {kind}", sheet, chart, n_names=2, terms=terms)


def _leading(required: list[int], values: NDArray[np.number], count: int) -> list[int]:
    """Return this many places from the largest value down, among which are the required ones."""
    ranked = np.argsort(-values, kind="stable").tolist()
    chosen = list(dict.fromkeys([*required, *ranked]))[:count]
    return [at for at in ranked if at in chosen]
