"""What a report tells its reader in words."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from .._display.sheets import list_some
from .._stats.changes import error_of_difference
from .._stats.intervals import Floats
from .._stats.p_values import adjusted
from .answer import Answer
from .importance import answer_of
from .notes import all_zero_note
from .report_parts import ReportParts

_LEVEL = 0.05
_FAR_OFF_SUPPORT = 0.2
# In standard errors. Any model does a little better on its training rows.
_CLEAR_GAP = 3.5


def verdicts(report: ReportParts) -> Iterator[str]:
    clusters, columns = answer_of(report.clusters), answer_of(report.columns)
    constant, baseline = report.constant, clusters.estimate.baseline_score
    score = f"its {clusters.provenance.metric.name} is {baseline:.4g}"
    is_useless = constant and (baseline <= constant.score or constant.p_value > _LEVEL)
    if constant and is_useless:
        within = ", which is within sampling error" * (baseline > constant.score)
        yield (
            f"The model is no better than a constant on these rows: {score} against "
            f"{constant.score:.4g}{within}. Its importances say nothing about the target."
        )
    if report.training and (shared := report.training.n_shared_rows):
        yield (
            f"{shared:,} of the held-out rows also occur in the training rows. Unless such repeats "
            "are natural in this data, the model is partly scored on what it has seen."
        )
    all_zero = all_zero_note(clusters.estimate, clusters.provenance.metric)
    yield from filter(None, [all_zero, clusters.no_interval_note])
    if constant and not is_useless:
        yield f"The model beats a constant prediction: {score} against {constant.score:.4g}."
    if not clusters.why_no_interval:
        matters = adjusted(clusters.p_values, "bh") <= _LEVEL
        names = _ranked(clusters.names, clusters.estimate.means, matters)
        yield (
            f"It clearly relies on {len(names):,} of {len(matters):,} clusters of columns"
            + (f": {list_some(names)}." if names else ".")
        )
        if report.training:
            yield from _memorised(columns, answer_of(report.training.importance))
    if (conditional := report.conditional) and not answer_of(conditional).why_no_interval:
        leaned_on = columns.p_values[report.rows_of(conditional)] <= _LEVEL
        redundant = leaned_on & ~conditional.adds_information
        if names := _ranked(conditional.feature_names, conditional.marginal_importances, redundant):
            yield f"These add nothing clear to the rest of their clusters: {list_some(names)}."
    is_unrealistic = report.off_support > _FAR_OFF_SUPPORT
    if names := _ranked(columns.names, columns.estimate.means, is_unrealistic):
        yield (
            f"Shuffling one of these alone makes many rows that do not occur: {list_some(names)}. "
            "Trust their clusters and their conditional importance more than their own numbers."
        )
    yield from filter(None, [None if clusters.why_no_interval else clusters.skew_note])
    yield "These numbers describe this model. They are not causal effects."


def _memorised(held_out: Answer, seen: Answer) -> Iterator[str]:
    if seen.why_no_interval:
        return
    is_credited = adjusted(seen.p_values, "bh") <= _LEVEL
    errors = error_of_difference(seen.spread.errors, held_out.spread.errors)
    has_gap = seen.estimate.means - held_out.estimate.means > _CLEAR_GAP * errors
    only_there = is_credited & has_gap & (adjusted(held_out.p_values, "bh") > _LEVEL)
    if names := _ranked(seen.names, seen.estimate.means, only_there):
        yield (
            f"These matter on the training rows, but not on held-out rows: {list_some(names)}. The "
            "model has memorised them, as happens with identifiers and noise."
        )


def _ranked(names: list[str], values: Floats, chosen: NDArray[np.bool_]) -> list[str]:
    return [names[at] for at in np.argsort(-values, kind="stable") if chosen[at]]
