"""The numbers that a run leaves for one metric."""

from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

MOST_GROUPS = 256


@dataclass(frozen=True, eq=False)
class Findings:
    """The *influence* of some rows is what they add to an estimate's error, to first order."""

    baseline_score: float
    baseline_groups: Annotated[Floats, "1|features groups"]
    """The influence of each group of blocks on the baseline score, in one row or one a feature."""
    importances: Annotated[Floats, "features passes"]
    """One row for each feature, like the arrays below, and one column for each pass."""
    moments: Annotated[Floats, "features 2"]
    """The sums of the squares and of the cubes of the blocks' influence."""
    ratio_moments: Annotated[Floats, "features 2"]
    """The same for the logarithm of the ratio."""
    groups: Annotated[Floats, "features groups"]
    """The influence of each group of blocks."""
    tables: Annotated[Floats, "features 3"] | None
    """The excess loss in the blocks' tables, with its permutation variance and third cumulant."""
    n_blocks: Annotated[NDArray[Any], "features"]
    """One more than the degrees of freedom of each standard error."""
    shares_blocks: bool
    """Whether all features were swapped in the same blocks."""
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
        arrays = [part._by_feature() for part in parts]
        joined: dict[str, Any] = {
            name: np.concatenate([each[name] for each in arrays])[order] for name in arrays[0]
        }
        if all(part.tables is None for part in parts):
            del joined["tables"]
        # A part with one feature cannot tell whether its blocks are the others' too.
        first = joined["baseline_groups"][0]
        same = np.abs(joined["baseline_groups"] - first).sum() <= 1e-3 * np.abs(first).sum()
        return replace(
            parts[0],
            **joined,
            shares_blocks=bool(same) and all(each.shares_blocks for each in parts),
        )

    def take(self, features: NDArray[np.intp]) -> "Findings":
        arrays = {name: values[features] for name, values in self._by_feature().items()}
        if self.tables is None:
            del arrays["tables"]
        return replace(self, **arrays)

    def _by_feature(self) -> dict[str, Any]:
        names = ("importances", "moments", "ratio_moments", "groups", "n_blocks")
        return {name: getattr(self, name) for name in names} | {
            "baseline_groups": np.broadcast_to(self.baseline_groups, self.groups.shape),
            # Features that the model does not read have empty tables.
            "tables": np.zeros((len(self.groups), 3)) if self.tables is None else self.tables,
        }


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


def frozen(values: Floats) -> Floats:
    view = values.view()
    view.flags.writeable = False
    return view
