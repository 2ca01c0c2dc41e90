"""The result of `conditional_importance`."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from .._display.numbers import Scale
from .._display.sheets import list_some
from .._procedures.conditional import Conditioning
from .._stats.intervals import Floats
from .answer import Answer
from .base import frozen
from .importance import Importance
from .schema import importance as schema
from .schema.common import Document, Record, whole

MARGIN = 0.02
"""No matching is perfect, so a feature adds information only beyond this share of its worth."""


@dataclass(frozen=True, eq=False, repr=False)
class ConditionalImportance(Importance):
    """What each feature adds beyond its partners. It has all the members of `Importance`."""

    _schema: ClassVar[type[Document]] = schema.ConditionalImportance
    _conditioning: Conditioning
    _joint_importances: Floats | None = None
    """Of each feature swapped together with its partners, where that was measured."""

    @property
    def partners(self) -> dict[str, list[str]]:
        """The columns that each feature was given."""
        return dict(zip(self.feature_names, map(list, self._conditioning.partners), strict=True))

    @property
    def marginal_importances(self) -> Floats:
        """Each feature's fall in score when it is swapped without regard to its partners."""
        return frozen(self._conditioning.marginal_importances)

    @property
    def swapped_share(self) -> Floats:
        """The share of rows that got another value. At zero, the partners left nothing to swap."""
        return frozen(self._conditioning.swapped_shares)

    @property
    def adds_information(self) -> NDArray[np.bool_]:
        """Whether each feature was shown to add to its partners. False only means "not shown".

        The one-sided 95% lower bound must exceed 2% of the feature's worth. That is its marginal
        importance, or the importance of the feature and its partners together if that is smaller.
        """
        return self._lower_bounds > MARGIN * worth_of(self)

    @property
    def _lower_bounds(self) -> Floats:
        return self._answer.as_ratio(False).interval(0.9)[:, 0]

    def _columns(self) -> dict[str, Any]:
        return super()._columns() | {
            "adds_information": self.adds_information,
            "marginal_importance": self.marginal_importances.copy(),
            "swapped_share": self.swapped_share.copy(),
            "partners": [", ".join(each) for each in self._conditioning.partners],
        }

    def _details(self, at: int, scale: Scale) -> dict[str, str]:
        verdict = "yes" if self.adds_information[at] else "not shown"
        verdict = "not tested" if self._answer.why_no_interval else verdict
        return {
            "adds information": verdict if self.swapped_share[at] else "nothing to swap",
            "partners": ", ".join(self._conditioning.partners[at]) or "none",
        }

    def _notes(self) -> list[str | None]:
        conditioning, notes = self._conditioning, super()._notes()
        if stuck := np.compress(conditioning.swapped_shares == 0, self.feature_names).tolist():
            notes.append(f"The partners leave nothing to swap for {list_some(stuck)}.")
        if not self._answer.why_no_interval and not self.adds_information.all():
            notes.append("Where nothing was shown, the interval says how much a feature may add.")
        if conditioning.n_bins:
            notes.append(
                f"{conditioning.n_bins} fixed bins keep a bias that more rows do not shrink: "
                "a useless twin can look significant."
            )
        elif conditioning.is_fitted:
            notes.append("Rows are matched on a fit to the partners, so p-values are approximate.")
        return notes

    def _to_document(self, record: Record) -> Document:
        own = self._conditioning
        conditioning = schema.Conditioning(
            partners=[list(each) for each in own.partners],
            marginal_importances=own.marginal_importances,
            swapped_shares=own.swapped_shares,
            n_bins=own.n_bins,
            is_fitted=own.is_fitted,
            joint_importances=self._joint_importances,
        )
        parts = self._answer.to_parts()
        return schema.ConditionalImportance(record=record, conditioning=conditioning, **parts)

    @classmethod
    def _from_document(cls, document: schema.ConditionalImportance) -> Self:
        saved = document.conditioning
        conditioning = Conditioning(
            tuple(map(tuple, saved.partners)),
            saved.marginal_importances,
            saved.swapped_shares,
            whole(saved.n_bins),
            saved.is_fitted,
        )
        return cls(Answer.from_document(document), conditioning, saved.joint_importances)


def conditioning_of(result: ConditionalImportance) -> Conditioning:
    return result._conditioning


def is_within_margin(result: ConditionalImportance) -> NDArray[np.bool_]:
    """Mark the features whose verdict a smaller margin could change."""
    return (result._lower_bounds > 0) & ~result.adds_information


def with_joint(result: ConditionalImportance, joint: Floats | None) -> ConditionalImportance:
    return replace(result, _joint_importances=joint)


def worth_of(result: ConditionalImportance) -> Floats:
    """Return each marginal importance, less what extrapolation has surely added to it."""
    marginal, joint = result.marginal_importances, result._joint_importances
    return (marginal if joint is None else np.fmin(marginal, joint)).clip(0)
