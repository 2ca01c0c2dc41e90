"""The result of `cv_importance`, `refit_importance` and `learner_importance`."""

from dataclasses import dataclass, field
from typing import Annotated, Any

import numpy as np

from .findings import Floats, frozen
from .importance import Importance


@dataclass(frozen=True, eq=False)
class Refits:
    importances: Annotated[Floats, "features fits"]
    sampling_errors: Annotated[Floats, "features"]
    training_errors: Annotated[Floats, "features"]
    shuffle_errors: Annotated[Floats, "features"]
    n_passes: int
    description: str


@dataclass(frozen=True, eq=False, repr=False)
class RefitImportance(Importance):
    """An importance from several fits. It has all the members of `Importance`.

    Its `standard_error`, intervals and p-values allow for both the scored rows and the training.
    After cross-validation, `importances` has one column for each fold.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> from permutant import cv_importance
    >>> result = cv_importance(Ridge(alpha=0.1), *load_diabetes(return_X_y=True), random_state=0)
    >>> result.fit_importances.shape
    (10, 5)
    >>> bool((result.standard_error >= result.sampling_error).all())
    True
    """

    _refits: Refits = field(kw_only=True)

    @property
    def fit_importances(self) -> Floats:
        """The importance in each fold or refit, of shape (n_features, n_fits)."""
        drops = self._refits.importances
        return frozen(self._ratios(drops) if self._is_ratio else drops)

    @property
    def sampling_error(self) -> Floats:
        """The error from scoring these rows and not others, with the fitted models held fixed."""
        return self._part(self._refits.sampling_errors)

    @property
    def training_error(self) -> Floats:
        """The error from having fitted these models and not others."""
        return self._part(self._refits.training_errors)

    @property
    def shuffle_error(self) -> Floats:
        """The noise of the shuffles alone, or NaN where it was not measured."""
        return self._part(self._refits.shuffle_errors)

    @property
    def n_repeats(self) -> int:
        """How many passes ran on each fit."""
        return self._refits.n_passes

    def _part(self, errors: Floats) -> Floats:
        if not self._is_ratio:
            return frozen(errors)
        return frozen(errors * self.importances_mean / np.abs(self.baseline_score - self._drops))

    def _columns(self) -> dict[str, Any]:
        return super()._columns() | {
            "sampling_error": self.sampling_error.copy(),
            "training_error": self.training_error.copy(),
        }

    def _details(self, at: int) -> dict[str, str]:
        return {
            "sampling error": f"{self.sampling_error[at]:.2g}",
            "training error": f"{self.training_error[at]:.2g}",
        }

    def _notes(self) -> list[str | None]:
        return [*super()._notes(), self._refits.description]
