"""The result of `drift`."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from .._display.chart import Chart
from .._display.numbers import Scale, format_p_value, format_ranks
from .._display.sheets import MOST_ROWS, Sheet, list_some, more_note
from .._metrics.wording import Wording
from .._stats.changes import Changes
from .._stats.intervals import Floats
from .._stats.p_values import adjusted
from .base import Result
from .schema import drift as schema
from .schema.common import Document, Record, restored, stored


@dataclass(frozen=True, eq=False, repr=False)
class Drift(Result):
    """Which importances changed between two runs, and what may have caused that.

    `to_frame` has, for each feature of both runs, the importance `before` and `after`, its
    `change`, `p_value` and `adjusted_p_value`, whether it `changed`, both ranks and any `cause`.

    Attributes
    ----------
    scoring : str
    fdr : float
    baseline_before, baseline_after : float
        The model's score on each run's rows, without any correction of shifted odds.
    baseline_p_value : float
        For a change in that score.
    same_model : bool or None
        Whether both runs read the same final model, or None unless a native engine read both.

    Examples
    --------
    >>> import numpy as np
    >>> from permutant import drift, importance
    >>> X = np.random.default_rng(0).normal(size=(2, 1000, 2))
    >>> y = X.sum(axis=2)
    >>> X[1, :, 0] = 0
    >>> runs = [importance(lambda X: X.sum(axis=1), X[at], y[at], random_state=0) for at in (0, 1)]
    >>> for cause in drift(*runs).causes["x0"]:
    ...     print(cause)
    zeros went from 0.0% to 100.0% of the rows, as when a constant fills rows
    the model has stopped reacting to it
    """

    _schema: ClassVar[type[Document]] = schema.Drift
    _names: tuple[str, ...]
    _changes: Changes
    _ranks: Floats
    _quantity: str
    _causes: dict[str, tuple[str, ...]]
    _feature_causes: tuple[str, ...]
    _unmatched: tuple[str, ...]
    scoring: str
    fdr: float
    baseline_before: float
    baseline_after: float
    baseline_p_value: float
    same_model: bool | None

    @property
    def question(self) -> str:
        """The question that the test answers."""
        wording = Wording.of(self.scoring)
        measure = wording.worsening
        if self._quantity == "log ratio":
            measure = f"logarithm of the {wording.worsening_factor}"
        return (
            f"Did each importance change by more than sampling error? Importance is the {measure}."
        )

    @property
    def feature_names(self) -> list[str]:
        """The features that both runs have."""
        return list(self._names)

    @property
    def changed(self) -> list[str]:
        """The features that pass the test, those with a cause first and then the surest."""
        return [self._names[at] for at in self._order[: self._passed.sum()]]

    @property
    def causes(self) -> dict[str, list[str]]:
        """What differs in each column or group that differs, whether or not it `changed`."""
        return {name: list(causes) for name, causes in self._causes.items()}

    @property
    def _adjusted(self) -> Floats:
        return adjusted(self._changes.p_values(), "bh")

    @property
    def _passed(self) -> NDArray[np.bool_]:
        return self._adjusted <= self.fdr

    @property
    def _order(self) -> NDArray[np.intp]:
        lacks_cause = np.array([not cause for cause in self._feature_causes])
        return np.lexsort([self._changes.p_values(), lacks_cause, ~self._passed])

    def _totals(self) -> dict[str, float]:
        return {
            "baseline_before": self.baseline_before,
            "baseline_after": self.baseline_after,
            "baseline_p_value": self.baseline_p_value,
            "n_changed": len(self.changed),
            "n_causes": len(self._causes),
        }

    def _columns(self) -> dict[str, Any]:
        before, after = self._changes.values.T.copy()
        rank_before, rank_after = self._ranks.T.copy()
        return {
            "feature": self.feature_names,
            "before": before,
            "after": after,
            "change": self._changes.differences,
            "p_value": self._changes.p_values(),
            "adjusted_p_value": self._adjusted,
            "changed": self._passed,
            "rank_before": rank_before,
            "rank_after": rank_after,
            "cause": list(self._feature_causes),
        }

    def _chart(self) -> Chart:
        return Chart(
            self.question,
            f"change in {self._quantity}",
            self.feature_names,
            self._order,
            self._changes.differences,
            self._changes.interval(0.95),
            marked=self._passed,
            marked_name="clearly changed",
            title="Change in importance",
        )

    def _sheet(self) -> Sheet:
        p_values, passed, rows = self._adjusted, self._passed, []
        shown, wording = self._order[:MOST_ROWS], Wording.of(self.scoring)
        scale = Scale.of(self._changes.values[shown], self._changes.errors[shown])
        baselines = [*map(wording.value, (self.baseline_before, self.baseline_after))]
        before, after = map(Scale.of_scores(baselines).number, baselines)
        for at in shown:
            values = map(scale.number, self._changes.values[at])
            verdict = [format_p_value(p_values[at]), "yes" if passed[at] else "not shown"]
            rows.append([self._names[at], *values, format_ranks(self._ranks[at]), *verdict])
        causes = [f"{name!r}: {'; '.join(each)}." for name, each in self._causes.items()]
        hidden = len(causes) - MOST_ROWS
        notes = [
            more_note(len(self._names)),
            f"{passed.sum():,} of {len(passed):,} features changed, at a false discovery rate of "
            f"{100 * self.fdr:g}%.",
            None if passed.all() else "Others may have changed by less than these rows can show.",
            f"Baseline {wording.name} went from {before} to {after} "
            f"(p-value {format_p_value(self.baseline_p_value)})."
            if wording.has_baseline
            else None,
            "The two runs measured a different model." if self.same_model is False else None,
            f"Only one run has {list_some(self._unmatched)}." if self._unmatched else None,
            "One broken column can shift the others too. Look first at:" if causes else None,
            *causes[:MOST_ROWS],
            f"{hidden:,} more are in `causes`." if hidden > 0 else None,
        ]
        header = ["feature", "before", "after", "rank", "adjusted p", "changed"]
        return Sheet(self.question, header, rows, notes)

    def _to_document(self, record: Record) -> Document:
        changes = self._changes
        return schema.Drift(
            record=record,
            names=self.feature_names,
            estimates=schema.Estimates(
                values=changes.values, errors=changes.errors, degrees=changes.degrees
            ),
            ranks=self._ranks,
            quantity=self._quantity,
            causes=self.causes,
            feature_causes=list(self._feature_causes),
            unmatched=list(self._unmatched),
            scoring=self.scoring,
            fdr=self.fdr,
            baseline_before=stored(self.baseline_before),
            baseline_after=stored(self.baseline_after),
            baseline_p_value=stored(self.baseline_p_value),
            same_model=self.same_model,
        )

    @classmethod
    def _from_document(cls, document: schema.Drift) -> Self:
        saved = document.estimates
        return cls(
            tuple(document.names),
            Changes(saved.values, saved.errors, saved.degrees),
            document.ranks,
            document.quantity,
            {name: tuple(causes) for name, causes in document.causes.items()},
            tuple(document.feature_causes),
            tuple(document.unmatched),
            document.scoring,
            document.fdr,
            restored(document.baseline_before),
            restored(document.baseline_after),
            restored(document.baseline_p_value),
            document.same_model,
        )
