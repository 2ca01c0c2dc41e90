"""What a reader should be told beside the numbers."""

import warnings
from collections.abc import Sequence

from .findings import Measurement

_ON_LABELS = ("accuracy", "f1", "fbeta", "precision", "recall", "jaccard", "matthews", "balanced")
_MOST_NAMED = 5


def all_zero_note(measurement: Measurement) -> str | None:
    if measurement.findings.importances.any():
        return None
    cause = "The model ignores these features, they are constant, or others can stand in for each."
    if measurement.scoring.startswith(_ON_LABELS):
        cause = (
            "No swap changed a predicted label enough to move this metric. If the model gives "
            "probabilities, try scoring='neg_brier_score', or group correlated features."
        )
    return f"Every importance is exactly zero for {measurement.scoring}. {cause}"


def warn_if_all_zero(measured: Measurement | dict[str, Measurement], stacklevel: int = 3) -> None:
    for measurement in measured.values() if isinstance(measured, dict) else [measured]:
        if note := all_zero_note(measurement):
            warnings.warn(note, UserWarning, stacklevel=stacklevel)


def list_some(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(map(repr, names[:_MOST_NAMED])) + more
