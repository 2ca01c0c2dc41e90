"""The keys of a saved range of reliance."""

import numpy as np

from .common import Array, Document, Finite, Subject, check_shapes


class RelianceRange(Document):
    subject: Subject
    model_names: list[str]
    losses: Array
    importances: Array
    scoring: str
    tolerance: Finite

    def __post_init__(self) -> None:
        check_shapes(
            self,
            features=len(self.subject.feature_names),
            model_names="models",
            losses="models",
            importances="features models",
        )
        if self.tolerance < 0 or not (self.losses >= 0).all() or np.isnan(self.importances).any():
            raise ValueError("no model is within the tolerance")
