"""The result of `drift`."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtr, stdtrit

from . import statistics
from .base import Result
from .chart import Chart
from .display import MOST_ROWS, Sheet, format_ranks, more_note
from .findings import Floats
from .notes import list_some


@dataclass(frozen=True, eq=False)
class Estimates:
    """Values before and after, with their standard errors and degrees of freedom."""

    values: Annotated[Floats, "features 2"]
    errors: Annotated[Floats, "features 2"]
    degrees: Annotated[Floats, "features 2"]

    @property
    def changes(self) -> Floats:
        return self.values[:, 1] - self.values[:, 0]

    def p_values(self) -> Floats:
        """Test for a change in either direction, by Welch's t."""
        errors, degrees = self._welch()
        t = np.divide(self.changes, errors, out=np.zeros_like(errors), where=errors > 0)
        return 2 * stdtr(degrees, -np.abs(t))

    def intervals(self) -> Floats:
        errors, degrees = self._welch()
        return self.changes[:, np.newaxis] + np.outer(errors * stdtrit(degrees, 0.975), [-1, 1])

    def _welch(self) -> tuple[Floats, Floats]:
        errors = np.hypot(*self.errors.T)
        is_known = errors[:, np.newaxis] > 0
        shares = np.divide(
            self.errors, errors[:, np.newaxis], out=np.ones_like(self.errors), where=is_known
        )
        return errors, 1 / (shares**4 / self.degrees.clip(1)).sum(axis=1)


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
        The model's score on each run's rows.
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
    >>> drift(*runs).causes
    {'x0': ['the model has stopped reacting to it']}
    """

    _names: Annotated[tuple[str, ...], "features"]
    _estimates: Estimates
    _ranks: Annotated[Floats, "features 2"]
    _quantity: str
    _causes: dict[str, tuple[str, ...]]
    _feature_causes: Annotated[tuple[str, ...], "features"]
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
        return f"Did each importance for {self.scoring} change by more than sampling error?"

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
        return statistics.adjusted(self._estimates.p_values(), "bh")

    @property
    def _passed(self) -> NDArray[np.bool_]:
        return self._adjusted <= self.fdr

    @property
    def _order(self) -> NDArray[np.intp]:
        lacks_cause = np.array([not cause for cause in self._feature_causes])
        return np.lexsort([self._estimates.p_values(), lacks_cause, ~self._passed])

    def _columns(self) -> dict[str, Any]:
        before, after = self._estimates.values.T.copy()
        rank_before, rank_after = self._ranks.T.copy()
        return {
            "feature": self.feature_names,
            "before": before,
            "after": after,
            "change": self._estimates.changes,
            "p_value": self._estimates.p_values(),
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
            self._estimates.changes,
            self._estimates.intervals(),
            marked=self._passed,
            marked_name="changed",
        )

    def _sheet(self) -> Sheet:
        adjusted, passed, rows = self._adjusted, self._passed, []
        for at in self._order[:MOST_ROWS]:
            values = [f"{value:.4g}" for value in self._estimates.values[at]]
            verdict = [f"{adjusted[at]:.2g}", "yes" if passed[at] else "no"]
            rows.append([self._names[at], *values, format_ranks(self._ranks[at]), *verdict])
        causes = [f"{name!r}: {'; '.join(each)}." for name, each in self._causes.items()]
        hidden = len(causes) - MOST_ROWS
        notes = [
            more_note(len(self._names)),
            f"{passed.sum():,} of {len(passed):,} features changed, at a false discovery rate of "
            f"{100 * self.fdr:g}%. Baseline {self.scoring} went from {self.baseline_before:.4g} to "
            f"{self.baseline_after:.4g} (p = {self.baseline_p_value:.2g}).",
            "The two runs measured a different model." if self.same_model is False else None,
            f"Only one run has {list_some(self._unmatched)}." if self._unmatched else None,
            "One broken column shifts the others too. Look first at:" if causes else None,
            *causes[:MOST_ROWS],
            f"{hidden:,} more are in `causes`." if hidden > 0 else None,
        ]
        header = ["feature", "before", "after", "rank", "adjusted p", "changed"]
        return Sheet(self.question, header, rows, notes)
