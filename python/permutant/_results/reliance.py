"""The result of `reliance_range`."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from .._display.chart import Chart
from .._display.numbers import Scale
from .._display.sheets import MOST_ROWS, Sheet, more_note
from .._metrics.wording import Wording
from .._stats.intervals import Floats
from .base import frozen
from .schema import reliance as schema
from .schema.common import Document, Record
from .scope import AboutFeatures, Scope

# A best loss of zero would otherwise leave out its equals for their last bits.
_ROUNDING = 1e-12


@dataclass(frozen=True, eq=False, repr=False)
class RelianceRange(AboutFeatures):
    """How little and how much the good models that were tried rely on each feature.

    Attributes
    ----------
    scoring : str
        The name of the metric.
    tolerance : float
        How far above the best loss, as a share of it, a model still counts.

    Examples
    --------
    >>> import numpy as np
    >>> from permutant import reliance_range
    >>> X = np.random.default_rng(0).normal(size=(2000, 1)).repeat(2, axis=1)
    >>> models = {"left": lambda X: X[:, 0], "right": lambda X: X[:, 1]}
    >>> result = reliance_range(models, X, X[:, 0], random_state=0)
    >>> result.lowest_model, result.highest_model
    (['right', 'left'], ['left', 'right'])
    """

    _schema: ClassVar[type[Document]] = schema.RelianceRange
    _about: Scope
    _model_names: tuple[str, ...]
    _losses: Floats
    _importances: Floats
    scoring: str
    tolerance: float

    @property
    def question(self) -> str:
        """The question that these numbers answer."""
        return (
            f"How little and how much can a good model rely on {self._scope.each}? Importance is "
            f"the {Wording.of(self.scoring).worsening}, in the models tried whose loss is within "
            f"{100 * self.tolerance:g}% of the best."
        )

    @property
    def model_names(self) -> list[str]:
        """The name of each model that was tried."""
        return list(self._model_names)

    @property
    def losses(self) -> Floats:
        """Each model's loss. For a score such as accuracy, that is one minus it."""
        return frozen(self._losses)

    @property
    def accepted(self) -> NDArray[np.bool_]:
        """Whether each model's loss is within the tolerance."""
        slack = _ROUNDING * np.abs(self._importances[:, self._losses.argmin()]).max()
        return self._losses <= self._losses.min() * (1 + self.tolerance) + slack

    @property
    def importances(self) -> Floats:
        """The importances under every model, of shape (n_features, n_models)."""
        return frozen(self._importances)

    @property
    def lowest(self) -> Floats:
        """Each feature's lowest importance among the accepted models."""
        return self._importances[:, self.accepted].min(axis=1)

    @property
    def highest(self) -> Floats:
        """Each feature's highest importance among the accepted models."""
        return self._importances[:, self.accepted].max(axis=1)

    @property
    def lowest_model(self) -> list[str]:
        """The name of the model that gave each lowest importance."""
        return self._lowest_of(self._importances)

    @property
    def highest_model(self) -> list[str]:
        """The name of the model that gave each highest importance."""
        return self._lowest_of(-self._importances)

    def _lowest_of(self, values: Floats) -> list[str]:
        return [self._model_names[at] for at in np.where(self.accepted, values, np.inf).argmin(1)]

    def _columns(self) -> dict[str, Any]:
        return {
            "feature": self.feature_names,
            "lowest": self.lowest,
            "highest": self.highest,
            "lowest_model": self.lowest_model,
            "highest_model": self.highest_model,
        }

    def _chart(self) -> Chart:
        return Chart(
            self.question,
            Wording.of(self.scoring).worsening,
            self.feature_names,
            np.argsort(-self.highest, kind="stable"),
            np.full(len(self._importances), np.nan),
            np.column_stack([self.lowest, self.highest]),
            "range over the models tried",
            repeats=self._importances[:, self.accepted],
            title="Range of reliance",
        )

    @property
    def _scope(self) -> Scope:
        return self._about

    def _sheet(self) -> Sheet:
        names, lowest, highest, low_model, high_model = self._columns().values()
        number = Scale.of([lowest, highest]).number
        rows = [
            [names[at], number(lowest[at]), number(highest[at]), low_model[at], high_model[at]]
            for at in np.argsort(-highest, kind="stable")[:MOST_ROWS]
        ]
        covers = (
            f"{self.accepted.sum()} of {len(self._losses)} models are within the tolerance. The "
            "range covers only the models tried: other good models may lie outside it."
        )
        header = ["feature", "lowest", "highest", "lowest in", "highest in"]
        return Sheet(self.question, header, rows, [more_note(len(names)), covers])

    def _to_document(self, record: Record) -> Document:
        return schema.RelianceRange(
            record=record,
            subject=self._scope.to_part(),
            model_names=self.model_names,
            losses=self._losses,
            importances=self._importances,
            scoring=self.scoring,
            tolerance=self.tolerance,
        )

    @classmethod
    def _from_document(cls, document: schema.RelianceRange) -> Self:
        return cls(
            Scope.from_part(document.subject),
            tuple(document.model_names),
            document.losses,
            document.importances,
            document.scoring,
            document.tolerance,
        )
