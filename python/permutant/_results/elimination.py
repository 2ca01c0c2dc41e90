"""The record of a `PermutationEliminator`."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from .._display.chart import Chart
from .._display.curves import draw_curve
from .._display.numbers import Scale, counted
from .._display.sheets import Sheet, list_some
from .._inputs.arguments import check_count
from .._metrics.wording import Wording
from .._procedures.elimination import Step
from .._stats.intervals import Floats
from .base import Result, frozen
from .schema import elimination as schema
from .schema.common import Document, Record, whole
from .scope import Scope


@dataclass(frozen=True, eq=False, repr=False)
class Elimination(Result):
    """The held-out score after each step of an elimination, and the columns that were left.

    `to_frame` has one row for each step, with its `n_columns`, `score`, `standard_error`, whether
    it was `chosen`, and the columns that were `dropped` to reach it.

    Attributes
    ----------
    tolerance : float
        How far below the best score a set was allowed to be.
    scoring, engine, engine_reason : str
        As in `Importance`.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.linear_model import Ridge
    >>> from permutant import PermutationEliminator
    >>> X = np.random.default_rng(0).normal(size=(300, 5))
    >>> y = X[:, :4] @ [0, 3, 0, 2] + X[:, 4]
    >>> record = PermutationEliminator(Ridge(), random_state=0).fit(X[:, :4], y).elimination_
    >>> record.selected, record.columns_at(1)
    (['x1', 'x3'], ['x1'])
    """

    _schema: ClassVar[type[Document]] = schema.Elimination
    _naming_columns: ClassVar[tuple[str, ...]] = ("n_columns",)
    _scope: Scope
    _steps_survived: NDArray[np.intp]
    """For each column, in how many of the steps' sets it is."""
    _scores: Floats
    _errors: Floats
    _chosen: int
    _max_features: int | None
    tolerance: float
    scoring: str
    engine: str
    engine_reason: str

    @property
    def question(self) -> str:
        """The question that the scores answer."""
        return (
            "How few columns do models trained this way need? The score is their held-out "
            f"{self._wording.name} after the least useful columns are dropped."
        )

    @property
    def n_columns(self) -> NDArray[np.intp]:
        """How many columns each step has left, from the most on."""
        return np.array([(self._steps_survived > step).sum() for step in range(len(self._scores))])

    @property
    def scores(self) -> Floats:
        """The score of each step, on rows that had no part in choosing the columns scored."""
        return frozen(self._scores)

    @property
    def standard_error(self) -> Floats:
        """The standard error of each score."""
        return frozen(self._errors)

    @property
    def support(self) -> NDArray[np.bool_]:
        """Whether each column of X is selected."""
        return self._steps_survived > self._chosen

    @property
    def ranking(self) -> NDArray[np.intp]:
        """1 for each selected column, 2 for those that were dropped last before that, and so on."""
        return (self._chosen + 2 - self._steps_survived).clip(1)

    @property
    def selected(self) -> list[str]:
        """The names of the selected columns, in the order of X."""
        return self._names(self.support)

    @property
    def random_state(self) -> int | None:
        """The seed of the run, if it was given as an integer."""
        return self._scope.random_state

    def columns_at(self, n_columns: int) -> list[str]:
        """Return the names in the largest set that was tried with at most this many columns."""
        sizes = self.n_columns
        check_count("n_columns", n_columns, int(sizes[-1]), 2**62)
        return self._names(self._steps_survived > np.argmax(sizes <= n_columns))

    def plot(self, ax: Any = None) -> Any:  # type: ignore[override]
        """Draw the score against the number of columns, and mark the chosen set.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            By default, that of a new figure.

        Returns
        -------
        matplotlib.axes.Axes
        """
        return draw_curve(self._chart(), self.n_columns, ax)

    def _names(self, is_listed: NDArray[np.bool_]) -> list[str]:
        return [self._scope.columns.names[at] for at in np.flatnonzero(is_listed)]

    def _dropped(self, step: int) -> list[str]:
        return self._names(self._steps_survived == step)

    @property
    def _is_chosen(self) -> NDArray[np.bool_]:
        return np.arange(len(self._scores)) == self._chosen

    @property
    def _wording(self) -> Wording:
        return Wording.of(self.scoring)

    def _totals(self) -> dict[str, float]:
        return {
            "n_selected": len(self.selected),
            "score": self._scores[self._chosen],
            "tolerance": self.tolerance,
        }

    def _columns(self) -> dict[str, Any]:
        return {
            "n_columns": self.n_columns,
            "score": self._scores.copy(),
            "standard_error": self._errors.copy(),
            "chosen": self._is_chosen,
            "dropped": [", ".join(self._dropped(step)) for step in range(len(self._scores))],
        }

    def _chart(self) -> Chart:
        wording = self._wording
        values = np.array([*map(wording.value, self._scores)])
        return Chart(
            self.question,
            f"held-out {wording.name}",
            [f"{size:,}" for size in self.n_columns],
            np.arange(len(values)),
            values,
            values[:, np.newaxis] + np.outer(self._errors, [-1, 1]),
            "one standard error",
            reference=wording.value(self._scores.max() - self.tolerance),
            marked=self._is_chosen,
            marked_name="chosen",
            title="Score by number of columns",
        )

    def _sheet(self) -> Sheet:
        chart, number = self._chart(), Scale.of(self._scores, self._errors).number
        steps = zip(chart.names, chart.centres, self._errors, self._is_chosen, strict=True)
        rows = [
            [size, number(value), number(error), "yes" if is_chosen else ""]
            for size, value, error, is_chosen in steps
        ]
        why = f"That is the smallest set within {number(self.tolerance)} of the best score."
        if (shortfall := self._scores.max() - self._scores[self._chosen]) > self.tolerance:
            why = (
                f"That is {number(shortfall)} worse than the best score, as no set within "
                f"{number(self.tolerance)} of it meets max_features={self._max_features}."
            )
        notes = [
            f"Selected {len(self.selected):,} of {counted(len(self.support), 'column')}: "
            f"{list_some(self.selected)}. {why}",
            "Each score is from rows that had no part in choosing the columns scored. A dropped "
            "column may still be related to y, as when a selected one stands in for it.",
        ]
        header = ["columns", self._wording.name, "standard error", "chosen"]
        return Sheet(self.question, header, rows, notes)

    def _to_document(self, record: Record) -> Document:
        return schema.Elimination(
            record=record,
            subject=self._scope.to_part(),
            steps_survived=self._steps_survived.tolist(),
            scores=self._scores,
            standard_errors=self._errors,
            chosen_step=self._chosen,
            tolerance=self.tolerance,
            max_features=self._max_features,
            scoring=self.scoring,
            engine=self.engine,
            engine_reason=self.engine_reason,
        )

    @classmethod
    def _from_document(cls, document: schema.Elimination) -> Self:
        return cls(
            Scope.from_part(document.subject),
            np.array(document.steps_survived, np.intp),
            document.scores,
            document.standard_errors,
            int(document.chosen_step),
            whole(document.max_features),
            document.tolerance,
            document.scoring,
            document.engine,
            document.engine_reason,
        )


def elimination_result(
    steps: list[Step], scope: Scope, tolerance: float | None, max_features: int | None
) -> Elimination:
    """Choose the smallest set within the tolerance, or the largest that `max_features` allows."""
    scores = np.array([step.score.estimate.baseline_score for step in steps])
    errors = np.array([step.error for step in steps])
    tolerance = float(errors[scores.argmax()]) if tolerance is None else tolerance
    chosen = int(np.flatnonzero(scores.max() - scores <= tolerance)[-1])
    while max_features and len(steps[chosen].columns) > max_features:
        chosen += 1
    columns = np.concatenate([step.columns for step in steps])
    survived, first = np.bincount(columns, minlength=len(scope.columns.names)), steps[0].score
    return Elimination(
        scope,
        survived,
        scores,
        errors,
        chosen,
        max_features,
        tolerance,
        first.metric.name,
        first.engine.name,
        first.engine.reason,
    )
