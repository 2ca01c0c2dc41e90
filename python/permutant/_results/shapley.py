"""The result of `shapley_importance`."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from .._display.numbers import Scale, counted, format_share
from .._inputs.arguments import check_fraction
from .._procedures.shapley import Game, Shares
from .._stats.intervals import Floats, Spread
from .answer import Answer
from .base import frozen
from .importance import Importance
from .schema import attribution as schema
from .schema.common import Document, Record
from .scope import Scope


@dataclass(frozen=True, eq=False, repr=False)
class ShapleyImportance(Importance):
    """Importances that add up to a `total`. `to_frame` also has each one's `share` of that.

    Attributes
    ----------
    n_orders : int
        How many orders of the features each row took part in.

    Examples
    --------
    >>> import numpy as np
    >>> from permutant import shapley_importance
    >>> X = np.random.default_rng(0).normal(size=(4000, 2))
    >>> result = shapley_importance(lambda X: X @ [2, 1], X, X @ [2, 1], random_state=0)
    >>> round(result.total), result.shares.round(1)
    (5, array([0.8, 0.2]))
    """

    _schema: ClassVar[type[Document]] = schema.ShapleyImportance
    _total: Spread
    n_orders: int

    @property
    def game(self) -> Game:
        """The game that was played: "sage" or "permutation"."""
        return "sage" if self._answer.provenance.method == "sage" else "permutation"

    @property
    def total(self) -> float:
        """The sum of the importances.

        For SAGE it estimates the model's gain over its mean prediction, and for the permutation
        game the importance of all features together.
        """
        return float(self._total.centres[0])

    @property
    def shares(self) -> Floats:
        """Each importance over the `total`, or NaN unless that is above zero."""
        return frozen(self.importances_mean / (self.total if self.total > 0 else np.nan))

    def total_interval(self, level: float = 0.95) -> Floats:
        """Return the lower and upper end of a confidence interval for the `total`, or NaN."""
        ends = self._total.interval(check_fraction("level", level))[0]
        return np.full(2, np.nan) if self._answer.why_no_interval else ends

    @property
    def _effort(self) -> str:
        return counted(self.n_orders, "order")

    def _totals(self) -> dict[str, float]:
        return super()._totals() | {"total": self.total}

    def _columns(self) -> dict[str, Any]:
        columns = super()._columns() | {"share": self.shares.copy()}
        del columns["shuffle_error"]
        return columns

    def _details(self, at: int, scale: Scale) -> dict[str, str]:
        return {"share": format_share(self.shares[at])}

    def _notes(self) -> list[str | None]:
        ends = self.total_interval()
        scale = Scale.of_intervals(ends[np.newaxis], [self.total])
        interval = "" if np.isnan(ends[0]) else f" (95% interval {scale.interval(ends)})"
        return [
            f"The importances add up to {scale.number(self.total)}{interval}.",
            *super()._notes(),
        ]

    def _to_document(self, record: Record) -> Document:
        total, parts = schema.Spread(**vars(self._total)), self._answer.to_parts()
        return schema.ShapleyImportance(record=record, total=total, n_orders=self.n_orders, **parts)

    @classmethod
    def _from_document(cls, document: schema.ShapleyImportance) -> Self:
        saved = document.total
        total = Spread(saved.centres, saved.moments, saved.degrees)
        return cls(Answer.from_document(document), total, int(document.n_orders))


def shapley_result(shares: Shares, scope: Scope) -> ShapleyImportance:
    count = len(scope.feature_names)
    own, total = shares.evaluation.take(list(range(count))), shares.evaluation.take([count])
    answer = Answer.of(own, scope, "sage" if shares.game == "sage" else "permutation_game")
    return ShapleyImportance(answer, total.estimate.spread, shares.n_orders)
