"""What a report tells its reader in words.

Each sentence is a claim that `benches/false_claims.py` tries to make false. A sentence says that
something is there, or is small, only if a test has shown it. Otherwise it says what is not known.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from .._display.sheets import list_some
from .._evaluate.evaluation import MetricUsed
from .._stats.changes import Changes
from .._stats.intervals import Floats, Spread
from .._stats.p_values import adjusted
from .answer import Answer
from .conditional import worth_of
from .importance import answer_of
from .notes import all_zero_note, metric_note
from .report_parts import ReportParts, TrainingParts

# One end of a 95% interval. It leaves room for tests that are only approximate.
_LEVEL = 0.025
_FAR_OFF_SUPPORT = 0.2
# A column counts as redundant, or as overfitted, if at most this share of its importance is left.
_LEFT_BY_PARTNERS, _LEFT_ON_NEW_ROWS = 0.1, 0.2
_MUCH_LESS_VARIATION = 0.5
# A gain over a constant is little if it is less than this share of the way to a perfect score.
_LITTLE_GAIN = 0.03
_INDEPENDENT_UNITS = {
    None: "they",
    "groups": "different groups",
    "time": "rows far apart in time",
    "order": "rows far apart in the table",
    "sorted order": "rows far apart in the table",
}


def verdicts(report: ReportParts) -> Iterator[str]:
    """Yield the sentences, gravest first."""
    clusters = answer_of(report.clusters)
    metric = clusters.provenance.metric
    yield from _leaks(report)
    # On its own training rows, a model beats a constant and relies on noise.
    if not report.is_training_set:
        yield from _against_constant(report)
    if report.target_columns:
        yield _target_in_X(answer_of(report.columns), report.target_columns)
    if metric.odds and metric.odds.is_shifted:
        yield from filter(None, [metric_note(metric)])
    yield from filter(None, [all_zero_note(clusters.estimate, metric), clusters.no_interval_note])
    if not clusters.why_no_interval and not report.is_training_set:
        yield _reliance(clusters)
        if report.training:
            yield from _only_in_training(report, report.training)
        yield from _within_clusters(report)
    yield from _off_support(report)
    if not clusters.why_no_interval:
        yield from filter(None, [clusters.dependence_note, clusters.interval_warning])
    if report.constant is None:
        yield (
            f"The model was not compared with a constant prediction: for {metric.name}, the best "
            "constant is not known, or is as good as a perfect model."
        )
    if report.failed_parts:
        yield f"These parts could not run, and are left out: {'; '.join(report.failed_parts)}."
    yield _assumptions(clusters)
    yield "These numbers describe this model. They are not causal effects."


def _leaks(report: ReportParts) -> Iterator[str]:
    if report.is_training_set:
        yield (
            "These are the rows that the model was trained on. Its score is too good on them, and "
            "noise that it has learned looks important. Pass rows that it has not seen, or for a "
            "forest use oob_importance."
        )
    shared = report.training.shared_rows if report.training else None
    if shared is None or not shared.count:
        return
    found = f"{shared.count:,} of the held-out rows also occur in the training rows"
    if np.isnan(shared.p_value):
        yield f"{found}. This report was saved without a test of whether chance explains that."
    elif shared.p_value <= _LEVEL and shared.count > shared.expected:
        yield (
            f"{found}, where the repeats among the training rows would explain about "
            f"{shared.expected:,.0f}. The model is partly scored on what it has seen."
        )


def _target_in_X(columns: Answer, targets: tuple[int, ...]) -> str:
    names = list_some([columns.scope.columns.names[at] for at in targets])
    is_target = np.array([each[0] in targets for each in columns.scope.feature_columns])
    if (is_target & columns.estimate.has_moved).any():
        return (
            f"X holds the target itself, in {names}, and the model reads it. Its score says little "
            "about rows whose target is not known."
        )
    unread = " No swap of it changed the score." if is_target.any() else ""
    return f"X holds the target itself, in {names}.{unread}"


def _against_constant(report: ReportParts) -> Iterator[str]:
    if (constant := report.constant) is None:
        return
    baseline, metric = report.clusters.baseline_score, answer_of(report.clusters).provenance.metric
    scores = f"its {metric.name} is {baseline:.4g} against {constant.score:.4g}"
    if report.clusters.odds_shift is not None:
        scores = f"with its shifted odds undone, {scores}"
    has_bound = not np.isnan(constant.largest_gain)
    # A version 1 file has only the p-value.
    has_no_gain = constant.largest_gain <= 0 if has_bound else constant.p_value >= 1 - _LEVEL
    bound = f" Its gain is likely below {constant.largest_gain:.2g}." * (constant.largest_gain > 0)
    if np.isnan(constant.p_value):
        yield f"Whether the model improves on a constant could not be tested: {scores}."
    elif constant.p_value <= _LEVEL:
        yield f"The model beats a constant prediction: {scores}."
    elif has_no_gain and baseline <= constant.score:
        yield f"The model is no better than a constant on these rows: {scores}."
    elif 0 < constant.largest_gain < _LITTLE_GAIN * _way_to_perfect(constant.score, metric):
        yield f"The model is little or no better than a constant on these rows: {scores}.{bound}"
    else:
        yield (
            "There are too few rows to tell whether the model improves on a constant: "
            f"{scores}.{bound}"
        )


def _way_to_perfect(score: float, metric: MetricUsed) -> float:
    """Return the gap to a loss of zero or to a known score of one, and otherwise zero."""
    if metric.sign < 0:
        return -score
    return 1 - score if metric.words else 0.0


def _reliance(clusters: Answer) -> str:
    # The sentence is false if any one name is, so this controls the chance of any error.
    is_clear = adjusted(clusters.p_values, "holm") <= _LEVEL
    names = _ranked(clusters.names, clusters.estimate.means, is_clear)
    if not names:
        return (
            "No cluster of columns has an importance that is clearly above zero. That does not "
            "show that none matters: the intervals say how much each may."
        )
    is_open = ~is_clear & clusters.estimate.has_moved
    return (
        f"The model clearly relies on {len(names):,} of {len(is_clear):,} clusters of columns: "
        f"{list_some(names)}."
        + (" Others may matter too, by less than these rows can show." if is_open.any() else "")
    )


def _only_in_training(report: ReportParts, training: TrainingParts) -> Iterator[str]:
    """Name the columns that matter on the training rows, and are shown to matter less on others."""
    held_out, seen = answer_of(report.columns), answer_of(training.importance)
    if seen.why_no_interval:
        return
    # A column that shows any sign of mattering on new rows is not accused.
    is_suspect = (adjusted(seen.p_values, "holm") <= _LEVEL) & (held_out.p_values > _LEVEL)
    # A version 1 file does not tell how the columns vary.
    varies_less, is_identifier = ~held_out.estimate.has_moved, np.zeros_like(is_suspect)
    if variation := training.variation:
        varies_less = variation.ratios < _MUCH_LESS_VARIATION
        is_identifier[list(variation.identifiers)] = True

    def names(chosen: NDArray[np.bool_]) -> str:
        return list_some(_ranked(seen.names, seen.estimate.means, is_suspect & chosen))

    has_fallen = _is_below(held_out.spread, seen.spread)
    if identifiers := names(is_identifier & has_fallen & ~varies_less):
        yield (
            f"These matter on the training rows, but clearly less on held-out rows: {identifiers}. "
            "Like identifiers, they have another value in nearly every row, so the model has "
            "probably memorised them."
        )
    # A flexible model gives real columns too more importance on its training rows.
    has_collapsed = _is_below(held_out.spread, seen.spread, _LEFT_ON_NEW_ROWS)
    # A real column can hide behind the rest of its cluster.
    may_hide = answer_of(report.clusters).p_values[report.cluster_of_columns()] <= _LEVEL
    if others := names(~is_identifier & has_collapsed & ~varies_less & ~may_hide):
        overfits = _is_below(held_out.estimate.baseline.spread, seen.estimate.baseline.spread)[0]
        cause = (
            "The model may have memorised them, as happens with noise. A small real effect is not "
            "ruled out."
            if overfits
            else "Check whether the two sets of rows differ in them."
        )
        yield (
            f"These matter on the training rows, but keep less than {_LEFT_ON_NEW_ROWS:.0%} of "
            f"that importance on held-out rows: {others}. {cause}"
        )
    if untested := names(varies_less):
        yield (
            "These matter on the training rows, but vary much less among the held-out rows, so "
            f"they could not be tested there: {untested}."
        )


def _is_below(values: Spread, reference: Spread, share: float = 1.0) -> NDArray[np.bool_]:
    """Mark the values that are clearly below this share of those on other rows."""
    return Changes.between(reference, values, factor=share).p_values_of_fall() <= _LEVEL


def _within_clusters(report: ReportParts) -> Iterator[str]:
    conditional = report.conditional
    if conditional is None or answer_of(conditional).why_no_interval:
        return
    names, marginal = conditional.feature_names, conditional.marginal_importances
    is_used = answer_of(report.columns).p_values[report.rows_of(conditional)] <= 2 * _LEVEL
    is_open, is_stuck = is_used & ~conditional.adds_information, conditional.swapped_share == 0
    # The bounds hold for all these columns at once.
    upper = answer_of(conditional).interval(1 - 2 * _LEVEL / max(1, is_used.sum()))[:, 1]
    is_small = upper < _LEFT_BY_PARTNERS * worth_of(conditional)
    if redundant := _ranked(names, marginal, is_open & is_small & ~is_stuck):
        yield (
            f"These add nothing clear to the rest of their clusters: {list_some(redundant)}. Given "
            f"the rest, each keeps less than {_LEFT_BY_PARTNERS:.0%} of its importance."
        )
    if stuck := _ranked(names, marginal, is_open & is_stuck):
        yield (
            "What these add to the rest of their clusters could not be tested: "
            f"{list_some(stuck)}. Rows that are alike in the rest never differ in them."
        )


def _off_support(report: ReportParts) -> Iterator[str]:
    columns = answer_of(report.columns)
    is_unrealistic = (report.off_support > _FAR_OFF_SUPPORT) & columns.estimate.has_moved
    if names := _ranked(columns.names, columns.estimate.means, is_unrealistic):
        yield (
            f"Shuffling one of these alone makes many rows that do not occur: {list_some(names)}. "
            "Their own importance partly measures what the model does with such rows. Conditional "
            "importance avoids them."
        )


def _assumptions(clusters: Answer) -> str:
    return (
        "This report assumes that the rows are new to the model and like those that it will be "
        f"used on, and that {_INDEPENDENT_UNITS[clusters.estimate.rule]} are independent."
    )


def _ranked(names: list[str], values: Floats, chosen: NDArray[np.bool_]) -> list[str]:
    return [names[at] for at in np.argsort(-values, kind="stable") if chosen[at]]
