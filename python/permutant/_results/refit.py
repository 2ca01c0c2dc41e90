"""The result of `cv_importance`, `refit_importance` and `learner_importance`."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

from .._display.numbers import Scale
from .._procedures.training_variation import RefitEvaluation
from .._stats.intervals import Floats
from .._stats.pooling import ErrorParts
from .answer import Answer
from .base import frozen
from .importance import Importance
from .schema import importance as schema
from .schema.common import Document, Record
from .schema.importance import Method
from .scope import Scope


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

    _schema: ClassVar[type[Document]] = schema.RefitImportance
    _errors: ErrorParts
    _description: str

    @property
    def fit_importances(self) -> Floats:
        """The importance in each fold or refit, of shape (n_features, n_fits)."""
        return frozen(self._answer.shown(self._errors.fit_importances))

    @property
    def sampling_error(self) -> Floats:
        """The error from scoring these rows and not others, with the fitted models held fixed."""
        return self._shown(self._errors.sampling)

    @property
    def training_error(self) -> Floats:
        """The error from having fitted these models and not others."""
        return self._shown(self._errors.training)

    @property
    def shuffle_error(self) -> Floats:
        """The noise of the shuffles alone, or NaN where it was not measured."""
        return self._shown(self._errors.shuffle)

    @property
    def n_repeats(self) -> int:
        """How many passes ran on each fit."""
        return self._errors.n_passes

    def _shown(self, errors: Floats) -> Floats:
        answer = self._answer
        return frozen(answer.estimate.as_ratio_errors(errors) if answer.is_ratio else errors)

    def _columns(self) -> dict[str, Any]:
        return super()._columns() | {
            "sampling_error": self.sampling_error.copy(),
            "training_error": self.training_error.copy(),
        }

    def _details(self, at: int, scale: Scale) -> dict[str, str]:
        return {
            "sampling error": scale.number(self.sampling_error[at]),
            "training error": scale.number(self.training_error[at]),
        }

    def _notes(self) -> list[str | None]:
        return [*super()._notes(), self._description]

    def _to_document(self, record: Record) -> Document:
        refits = schema.Refits(
            importances=self._errors.fit_importances,
            sampling_errors=self._errors.sampling,
            training_errors=self._errors.training,
            shuffle_errors=self._errors.shuffle,
            n_passes=self._errors.n_passes,
            description=self._description,
        )
        return schema.RefitImportance(record=record, refits=refits, **self._answer.to_parts())

    @classmethod
    def _from_document(cls, document: schema.RefitImportance) -> Self:
        saved = document.refits
        errors = ErrorParts(
            saved.importances,
            saved.sampling_errors,
            saved.training_errors,
            saved.shuffle_errors,
            int(saved.n_passes),
        )
        return cls(Answer.from_document(document), errors, saved.description)


def refit_result(
    pooled: RefitEvaluation, scope: Scope, method: Method, **options: Any
) -> RefitImportance:
    answer = Answer.of(pooled.evaluation, scope, method, **options)
    return RefitImportance(answer, pooled.errors, pooled.description)
