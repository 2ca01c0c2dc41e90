"""What a report tells its reader in words."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from . import statistics
from .findings import Floats
from .notes import all_zero_note, list_some

if TYPE_CHECKING:
    from .report import Report, Training

_LEVEL = 0.05
_FAR_OFF_SUPPORT = 0.2
# In standard errors. Any model does a little better on its training rows.
_CLEAR_GAP = 3.5


def verdicts(report: "Report") -> Iterator[str]:
    clusters, columns, constant = report.clusters, report.columns, report._constant
    score = f"its {clusters.scoring} is {clusters.baseline_score:.4g}"
    is_useless = constant and (
        clusters.baseline_score <= constant.score or constant.p_value > _LEVEL
    )
    if constant and is_useless:
        within = ", which is within sampling error" * (clusters.baseline_score > constant.score)
        yield (
            f"The model is no better than a constant on these rows: {score} against "
            f"{constant.score:.4g}{within}. Its importances say nothing about the target."
        )
    if report._training and (shared := report._training.n_shared_rows):
        yield (
            f"{shared:,} of the held-out rows also occur in the training rows. Unless such repeats "
            "are natural in this data, the model is partly scored on what it has seen."
        )
    yield from filter(None, [all_zero_note(clusters._measurement), clusters._no_interval])
    if constant and not is_useless:
        yield f"The model beats a constant prediction: {score} against {constant.score:.4g}."
    if not clusters._no_interval:
        matters = statistics.adjusted(clusters._p_values, "bh") <= _LEVEL
        names = _ranked(clusters.feature_names, clusters._drops, matters)
        yield (
            f"It clearly relies on {len(names):,} of {len(matters):,} clusters of columns"
            + (f": {list_some(names)}." if names else ".")
        )
        if report._training:
            yield from _memorised(report, report._training)
    if (conditional := report.conditional) and not conditional._no_interval:
        leaned_on = columns._p_values[report._rows_of(conditional)] <= _LEVEL
        redundant = leaned_on & ~conditional.adds_information
        if names := _ranked(conditional.feature_names, conditional.marginal_importances, redundant):
            yield f"These add nothing clear to the rest of their clusters: {list_some(names)}."
    if names := _ranked(
        columns.feature_names, columns._drops, report._off_support > _FAR_OFF_SUPPORT
    ):
        yield (
            f"Shuffling one of these alone makes many rows that do not occur: {list_some(names)}. "
            "Trust their clusters and their conditional importance more than their own numbers."
        )
    yield from filter(None, [None if clusters._no_interval else clusters._skew_note])
    yield "These numbers describe this model. They are not causal effects."


def _memorised(report: "Report", training: "Training") -> Iterator[str]:
    held_out, seen = report.columns, training.importance
    if seen._no_interval:
        return
    is_credited = statistics.adjusted(seen._p_values, "bh") <= _LEVEL
    gap = seen._drops - held_out._drops > _CLEAR_GAP * np.hypot(seen._errors, held_out._errors)
    only_there = is_credited & gap & (statistics.adjusted(held_out._p_values, "bh") > _LEVEL)
    if names := _ranked(seen.feature_names, seen._drops, only_there):
        yield (
            f"These matter on the training rows, but not on held-out rows: {list_some(names)}. The "
            "model has memorised them, as happens with identifiers and noise."
        )


def _ranked(names: list[str], values: Floats, chosen: NDArray[np.bool_]) -> list[str]:
    return [names[at] for at in np.argsort(-values, kind="stable") if chosen[at]]
