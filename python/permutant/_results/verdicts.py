"""What a report tells its reader in words.

Each sentence is a claim that `benches/false_claims.py` tries to make false. A sentence says that
something is there, or is small, only if a test has shown it. Otherwise it says what is not known.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from .._display.numbers import counted, format_number
from .._display.page import Finding
from .._display.sheets import list_some
from .._stats.changes import Changes
from .._stats.intervals import Floats, Spread
from .answer import HOW_TO_SETTLE, Answer
from .conditional import worth_of
from .importance import answer_of
from .notes import all_zero_note, format_score
from .report_attribution import attribution_findings
from .report_facts import written_scores
from .report_parts import LEVEL, ReportParts, TrainingParts, are_clear

_FAR_OFF_SUPPORT = 0.2
# A column counts as redundant, or as overfitted, if at most this share of its importance is left.
_LEFT_BY_PARTNERS, _LEFT_ON_NEW_ROWS = 0.1, 0.2
_MUCH_LESS_VARIATION = 0.5
# A gain over a constant is little if it is less than this share of the way to a perfect score.
_LITTLE_GAIN = 0.03
_KINDS = ("warning", "result", "note")
_INDEPENDENT_UNITS = {
    None: "the rows",
    "groups": "different groups",
    "time": "rows far apart in time",
    "order": "rows far apart in the table",
    "sorted order": "rows far apart in the table",
}


def findings(report: ReportParts) -> list[Finding]:
    """Return what a reader should know: the warnings, then the results, then the notes."""
    return sorted(_findings(report), key=lambda each: _KINDS.index(each.kind))


def _findings(report: ReportParts) -> Iterator[Finding]:
    clusters = answer_of(report.clusters)
    yield from _leaks(report)
    # On its own training rows, a model beats a constant and relies on noise.
    if not report.is_training_set:
        yield from _against_constant(report)
    yield from _nothing_to_show(clusters)
    if not clusters.why_no_interval and not report.is_training_set:
        yield _reliance(clusters, report.noun)
        yield from attribution_findings(report)
        if report.training:
            yield from _only_in_training(report, report.training)
        yield from _within_clusters(report)
    yield from _off_support(report)
    yield from _shifted_odds(clusters)
    if not clusters.why_no_interval:
        yield from _about_intervals(clusters)
    yield from _left_out(report)


def assumptions(report: ReportParts) -> list[str]:
    rule = answer_of(report.clusters).estimate.rule
    allowance = {"groups": "Rows of one group", "time": "Rows near in time"}.get(rule or "")
    return [
        "This report assumes that the rows are new to the model, and like those that it will be "
        "used on.",
        f"Its intervals assume that {_INDEPENDENT_UNITS[rule]} are independent of one another."
        + (f" {allowance} may be alike." if allowance else ""),
        "These numbers describe this model. They are not causal effects: changing a column in the "
        "real world need not change the outcome.",
    ]


def _leaks(report: ReportParts) -> Iterator[Finding]:
    if report.is_training_set:
        yield Finding(
            "warning",
            "These are the rows that the model was trained on.",
            "Its score is too good on them, and noise that it has learned looks important.",
            "Pass rows that it has not seen, or for a forest use oob_importance.",
            "model",
        )
    if (shared := report.training.shared_rows if report.training else None) and shared.count:
        found = f"{shared.count:,} of the held-out rows also occur in the training rows."
        if np.isnan(shared.p_value):
            untested = "This report was saved without a test of whether chance explains that."
            yield Finding("note", found, untested)
        elif shared.p_value <= LEVEL and shared.count > shared.expected:
            detail = (
                f"Chance would explain about {shared.expected:,.0f}, given how often training rows "
                "repeat. The model is partly scored on what it has seen."
            )
            yield Finding("warning", found, detail, evidence="training")
    if report.target_columns:
        yield _target_among_columns(report)


def _target_among_columns(report: ReportParts) -> Finding:
    columns, targets = answer_of(report.columns), report.target_columns
    names = list_some([columns.scope.columns.names[at] for at in targets])
    is_target = np.array([each[0] in targets for each in columns.scope.feature_columns])
    headline = f"The columns include the target itself, in {names}."
    if (is_target & columns.estimate.has_moved).any():
        detail = "The model reads it, so its score says little about rows whose target is unknown."
        return Finding("warning", headline, detail, evidence=report.columns_section)
    unread = "Shuffling it never changed the score." if is_target.any() else ""
    return Finding("note", headline, unread, evidence=report.columns_section)


def _against_constant(report: ReportParts) -> Iterator[Finding]:
    if (constant := report.constant) is None:
        return
    baseline = report.clusters.baseline_score
    wording = answer_of(report.clusters).provenance.metric.wording
    own, of_constant = written_scores(report.main_score)
    whose = "Its" if report.clusters.odds_shift is None else "With its probabilities corrected, its"
    detail = (
        f"{whose} {wording.name} is {own}, against {of_constant} for the best answer that is the "
        f"same for every row ({wording.direction})."
    )
    gain, perfect = constant.largest_gain, wording.perfect_score
    way_to_perfect = 0.0 if perfect is None else perfect - constant.score
    # A version 1 file has only the p-value.
    has_no_gain = constant.p_value >= 1 - LEVEL if np.isnan(gain) else gain <= 0
    # No model gains more than the way to a perfect score, so a larger bound tells nothing.
    bound = f" Its true gain is likely below {format_number(gain)}." * (0 < gain < way_to_perfect)
    if np.isnan(constant.p_value):
        headline = "Whether the model improves on a constant could not be tested."
    elif constant.p_value <= LEVEL:
        yield Finding("result", "The model beats a constant prediction.", detail, evidence="model")
        return
    elif has_no_gain and baseline <= constant.score:
        headline = "The model is no better than a constant on these rows."
    elif 0 < gain < _LITTLE_GAIN * way_to_perfect:
        headline = "The model is little or no better than a constant on these rows."
    else:
        headline = "There is too little data to tell whether the model improves on a constant."
    yield Finding("warning", headline, detail + bound, evidence="model")


def _nothing_to_show(clusters: Answer) -> Iterator[Finding]:
    if note := all_zero_note(clusters.estimate, clusters.provenance.metric):
        headline, detail = note.split(". ", 1)
        yield Finding("warning", f"{headline}.", detail, evidence="reliance")
    if why := clusters.why_no_interval:
        headline = "How sure these importances are is not known."
        yield Finding("warning", headline, f"There is no interval or p-value: {why}.")


def _reliance(clusters: Answer, noun: str) -> Finding:
    is_clear = are_clear(clusters.p_values)
    names = _ranked(clusters.names, clusters.estimate.means, is_clear)
    meaning = of_what = ""
    if noun == "cluster":
        meaning, of_what = " A cluster is one column, or several related ones.", " of columns"
    if not names:
        detail = "That does not show that none matters: the intervals say how much each may."
        headline = f"No {noun}{of_what} has an importance that is clearly above zero."
        return Finding("result", headline, detail + meaning, evidence="reliance")
    is_open = ~is_clear & clusters.estimate.has_moved
    others = " Others may matter too, by less than these rows can show." if is_open.any() else ""
    return Finding(
        "result",
        f"The model clearly relies on {len(names):,} of {counted(len(is_clear), noun)}{of_what}.",
        f"It does worse without the real values of {list_some(names)}.{meaning}{others}",
        evidence="reliance",
    )


def _only_in_training(report: ReportParts, training: TrainingParts) -> Iterator[Finding]:
    """Name the columns that matter on the training rows, and are shown to matter less on others."""
    held_out, seen = answer_of(report.columns), answer_of(training.importance)
    if seen.why_no_interval:
        return
    # A column that shows any sign of mattering on new rows is not accused.
    is_suspect = are_clear(seen.p_values) & (held_out.p_values > LEVEL)
    # A version 1 file does not tell how the columns vary.
    varies_less, is_identifier = ~held_out.estimate.has_moved, np.zeros_like(is_suspect)
    if variation := training.variation:
        varies_less = variation.ratios < _MUCH_LESS_VARIATION
        is_identifier[list(variation.identifiers)] = True

    def names(chosen: NDArray[np.bool_]) -> str:
        return list_some(_ranked(seen.names, seen.estimate.means, is_suspect & chosen))

    has_fallen = _is_below(held_out.spread, seen.spread)
    if identifiers := names(is_identifier & has_fallen & ~varies_less):
        detail = (
            "Such columns have another value in nearly every row, like identifiers. They matter on "
            "the training rows, but clearly less on held-out rows."
        )
        headline = f"The model has probably memorised {identifiers}."
        yield Finding("warning", headline, detail, evidence="training")
    # A flexible model gives real columns too more importance on its training rows.
    has_collapsed = _is_below(held_out.spread, seen.spread, _LEFT_ON_NEW_ROWS)
    # A real column can hide behind the rest of its cluster.
    may_hide = answer_of(report.clusters).p_values[report.cluster_of_columns()] <= LEVEL
    if others := names(~is_identifier & has_collapsed & ~varies_less & ~may_hide):
        overfits = _is_below(held_out.estimate.baseline.spread, seen.estimate.baseline.spread)[0]
        cause = (
            "The model may have memorised them, as happens with noise. A small real effect is not "
            "ruled out."
            if overfits
            else "Check whether the two sets of rows differ in them."
        )
        detail = (
            f"On held-out rows, these keep less than {_LEFT_ON_NEW_ROWS:.0%} of their importance "
            f"on the training rows: {others}. {cause}"
        )
        headline = "Some columns matter far more on the training rows."
        yield Finding("note", headline, detail, evidence="training")
    if untested := names(varies_less):
        detail = (
            "These matter on the training rows, but vary much less among the held-out rows, so "
            f"they could not be tested there: {untested}."
        )
        headline = "The held-out rows say little about some columns."
        yield Finding("note", headline, detail, evidence="training")


def _is_below(values: Spread, reference: Spread, share: float = 1.0) -> NDArray[np.bool_]:
    """Mark the values that are clearly below this share of those on other rows."""
    return Changes.between(reference, values, factor=share).p_values_of_fall() <= LEVEL


def _within_clusters(report: ReportParts) -> Iterator[Finding]:
    conditional = report.conditional
    if conditional is None or answer_of(conditional).why_no_interval:
        return
    names, marginal = conditional.feature_names, conditional.marginal_importances
    is_used = answer_of(report.columns).p_values[report.rows_of(conditional)] <= 2 * LEVEL
    is_open, is_stuck = is_used & ~conditional.adds_information, conditional.swapped_share == 0
    # The bounds hold for all these columns at once.
    upper = answer_of(conditional).interval(1 - 2 * LEVEL / max(1, is_used.sum()))[:, 1]
    is_small = upper < _LEFT_BY_PARTNERS * worth_of(conditional)
    if redundant := _ranked(names, marginal, is_open & is_small & ~is_stuck):
        detail = (
            f"Once the rest of its cluster is known, each of these keeps less than "
            f"{_LEFT_BY_PARTNERS:.0%} of its importance: {list_some(redundant)}."
        )
        headline = "Some columns add nothing clear to their related columns."
        yield Finding("result", headline, detail, evidence="within")
    if stuck := _ranked(names, marginal, is_open & is_stuck):
        detail = (
            f"Rows that are alike in the rest of the cluster never differ in {list_some(stuck)}."
        )
        headline = "What some columns add to their related columns could not be tested."
        yield Finding("note", headline, detail, evidence="within")


def _off_support(report: ReportParts) -> Iterator[Finding]:
    columns = answer_of(report.columns)
    is_unrealistic = (report.off_support > _FAR_OFF_SUPPORT) & columns.estimate.has_moved
    if names := _ranked(columns.names, columns.estimate.means, is_unrealistic):
        yield Finding(
            "note",
            "Some columns cannot be judged well on their own.",
            "Shuffling one of these alone makes many combinations of values that do not occur in "
            f"real rows: {list_some(names)}. Their own importance partly measures what the model "
            "does with such rows.",
            "conditional_importance avoids those rows.",
            report.columns_section,
        )


def _shifted_odds(clusters: Answer) -> Iterator[Finding]:
    metric = clusters.provenance.metric
    if (odds := metric.odds) and odds.is_shifted:
        unadjusted = format_score(metric, odds.unadjusted_score, odds.unadjusted_error)
        yield Finding(
            "note",
            "The model's probabilities do not match how common the classes are.",
            "That is usual after training with class weights or resampling. This report corrects "
            f"them first. Uncorrected, the {metric.wording.name} is {unadjusted}.",
            "Pass scoring='neg_brier_score' to leave them alone.",
            "model",
        )


def _about_intervals(clusters: Answer) -> Iterator[Finding]:
    if clusters.estimate.rule in ("order", "sorted order"):
        yield Finding(
            "note",
            "Neighbouring rows are more alike than chance allows.",
            "Such rows hold less information than independent ones, so the intervals were widened.",
            HOW_TO_SETTLE,
            "reliance",
        )
    headline = "Some intervals may be too short."
    if n_groups := clusters.few_equal_groups:
        detail = f"The rows come from few groups, which count as about {n_groups} of equal size."
        yield Finding("note", headline, detail, evidence="reliance")
    elif names := clusters.skewed_names:
        detail = f"A few rows decide the importance of {list_some(names)}."
        yield Finding("note", headline, detail, evidence="reliance")


def _left_out(report: ReportParts) -> Iterator[Finding]:
    if report.constant is None:
        name = answer_of(report.clusters).provenance.metric.wording.name
        detail = f"For {name}, the best constant is not known, or is as good as a perfect model."
        yield Finding("note", "The model was not compared with a constant prediction.", detail)
    if failed := "; ".join(report.failed_parts):
        yield Finding("note", "Some parts could not run.", f"These are left out: {failed}.")


def _ranked(names: list[str], values: Floats, chosen: NDArray[np.bool_]) -> list[str]:
    return [names[at] for at in np.argsort(-values, kind="stable") if chosen[at]]
