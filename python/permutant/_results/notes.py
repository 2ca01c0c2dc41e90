"""What a reader should be told about a metric, beside the numbers."""

import warnings
from collections.abc import Iterable, Sequence

from .._display.numbers import format_number
from .._display.sheets import list_some
from .._evaluate.evaluation import Evaluation, MetricUsed
from .._stats.estimate import Estimate

_ON_LABELS = ("accuracy", "f1", "fbeta", "precision", "recall", "jaccard", "matthews", "balanced")
_MOST_OMEGAS = 6


def all_zero_note(estimate: Estimate, metric: MetricUsed) -> str | None:
    if estimate.importances.any():
        return None
    cause = (
        "No swap changed the score on these rows. The model may ignore these features, they may be "
        "constant here, or others may stand in for each."
    )
    if metric.name.startswith(_ON_LABELS):
        cause = (
            "No swap changed a predicted label enough to move this metric. If the model gives "
            "probabilities, try scoring='neg_brier_score', or group correlated features."
        )
    return f"Every importance is exactly zero for {metric.wording.name}. {cause}"


def target_note(names: Sequence[str]) -> str | None:
    """Say that a selection left out the columns that are y itself."""
    if not names:
        return None
    return (
        f"X holds y itself, as {list_some(names)}, which is never selected. A model that reads it "
        "has no need of other columns, so drop it from X."
    )


def warn_if_all_zero(evaluations: Iterable[Evaluation]) -> None:
    """Call this from a public function, to whose caller the warning then points."""
    for evaluation in evaluations:
        if note := all_zero_note(evaluation.estimate, evaluation.metric):
            warnings.warn(note, UserWarning, stacklevel=3)


def metric_note(metric: MetricUsed) -> str | None:
    """Say what the metric's name leaves out: its quantiles, or that the odds were adjusted."""
    name = metric.wording.name
    if levels := ", ".join(f"{level:g}" for level in metric.levels):
        return f"The metric is {name} at the quantile{'s' * (len(metric.levels) > 1)} {levels}."
    if metric.odds is None or not metric.odds.is_shifted:
        return None
    unadjusted = format_score(metric, metric.odds.unadjusted_score, metric.odds.unadjusted_error)
    return (
        f"The metric is {name}, with shifted class odds undone. The model's probabilities do not "
        "match the shares of the classes, as after class weights or resampling, so its odds were "
        f"divided by {format_omegas(metric)}. Without that, the baseline is {unadjusted}: pass "
        "scoring='neg_brier_score' to leave them alone."
    )


def format_score(metric: MetricUsed, score: float, error: float) -> str:
    """Write a score as readers know it, with a loss above zero."""
    return format_number(metric.wording.value(score), error)


def format_omegas(metric: MetricUsed) -> str:
    """Return what the odds were divided by, for each class if there are few."""
    if metric.odds is None or not metric.odds.is_shifted:
        return "1"
    omegas = metric.odds.omegas
    if len(omegas) > _MOST_OMEGAS:
        return f"{omegas.min():.3g} to {omegas.max():.3g}"
    return ", ".join(f"{omega:.3g}" for omega in omegas)
