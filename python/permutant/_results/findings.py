"""The numbers that a run leaves for one metric."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Findings:
    """The *influence* of some rows is what they add to an estimate's error, to first order."""

    baseline_score: float
    baseline_groups: Floats
    """The influence of each group of blocks on the baseline score."""
    importances: Floats
    """One row for each feature, like the arrays below, and one column for each pass."""
    moments: Floats
    """The sums of the squares and of the cubes of the blocks' influence."""
    ratio_moments: Floats
    """The same for the logarithm of the ratio."""
    groups: Floats
    """The influence of each group of blocks."""
    tables: Floats | None
    """The excess loss in the blocks' tables, with its permutation variance and third cumulant."""
    n_blocks: int
    no_interval: str | None = None
    """Why the influences are not known, if they are not."""

    @staticmethod
    def join_passes(parts: list["Findings"]) -> "Findings":
        """Join runs of the same features, of which there are several only without blocks."""
        return replace(parts[0], importances=np.hstack([part.importances for part in parts]))

    @staticmethod
    def join_features(parts: list["Findings"], order: NDArray[np.intp]) -> "Findings":
        if len(parts) == 1:
            return parts[0]
        arrays: dict[str, Any] = {
            name: np.vstack([getattr(part, name) for part in parts])[order]
            for name in ("importances", "moments", "ratio_moments", "groups")
        }
        if any(part.tables is not None for part in parts):
            tables = [
                np.zeros((len(each.moments), 3)) if each.tables is None else each.tables
                for each in parts
            ]
            arrays["tables"] = np.vstack(tables)[order]
        return replace(parts[0], **arrays)


@dataclass(frozen=True, eq=False)
class Measurement:
    """Findings, with what was measured and how."""

    findings: Findings
    scoring: str
    engine: str
    engine_reason: str
    sign: int = 0
    """-1 for a negated loss, 1 for a score, and 0 if the scorer does not tell."""
    model_hash: str | None = None
