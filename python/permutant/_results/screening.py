"""The result of `screen` and of `PermutationSelector`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from . import statistics
from .chart import Chart
from .display import MOST_ROWS, Sheet, more_note
from .findings import Floats, Measurement, frozen
from .notes import list_some
from .subject import AboutFeatures, Subject

_PROCEDURES = {"bh": "Benjamini-Hochberg", "by": "Benjamini-Yekutieli"}


@dataclass(frozen=True)
class Rule:
    """What decides that a cluster is kept."""

    fdr: float | None
    adjust: str
    given: str | None
    max_features: int | None = None

    @property
    def _fault(self) -> str | None:
        return None if self.adjust in _PROCEDURES else "names an unknown adjustment"


@dataclass(frozen=True, eq=False, repr=False)
class Screening(AboutFeatures):
    """The clusters that passed a test, and the columns in them.

    `to_frame` has one row for each cluster, with its `columns`, `importance`, `p_value`,
    `adjusted_p_value` and whether it was `selected`. A selector's also has `fold_share`.

    Attributes
    ----------
    baseline_score : float
    scoring, engine, engine_reason : str
    model_hash : str or None
        As in `Importance`.

    Examples
    --------
    >>> import numpy as np
    >>> from permutant import screen
    >>> X = np.random.default_rng(0).normal(size=(400, 3))
    >>> result = screen(lambda X: X @ [1, 0.1, 1], X, X @ [1, 0, 1], fdr=0.05, random_state=0)
    >>> result.support
    array([ True, False,  True])
    """

    _subject: Subject
    _rule: Rule
    _importances: Annotated[Floats, "features"]
    _intervals: Annotated[Floats, "features 2"]
    _p_values: Annotated[Floats, "features"]
    _fold_shares: Annotated[Floats, "features"] | None
    baseline_score: float
    scoring: str
    engine: str
    engine_reason: str
    model_hash: str | None

    @classmethod
    def of(
        cls,
        measurement: Measurement,
        subject: Subject,
        rule: Rule,
        folds: Sequence[Measurement] = (),
    ) -> "Screening":
        """Test the findings, which pool those of the `folds` if there are any."""
        findings = measurement.findings
        means = np.nanmean(findings.importances, axis=1)
        margins = np.full((len(means), 2), np.nan)
        if findings.groups.shape[1] >= statistics.FEWEST_BLOCKS and findings.n_blocks.min() > 1:
            margins = statistics.margins(findings.moments, findings.n_blocks, 0.95)
        made = cls(
            subject,
            rule,
            means,
            means[:, np.newaxis] + margins,
            statistics.screening_p_values(findings),
            None,
            findings.baseline_score,
            measurement.scoring,
            measurement.engine,
            measurement.engine_reason,
            measurement.model_hash,
        )
        if not folds:
            return made
        # A fold alone has too few rows for the test, so it chooses as many clusters as all did.
        chosen, count = np.zeros(len(means)), int(made._kept.sum())
        for by_fold in findings.importances.T:
            best = np.argsort(-by_fold, kind="stable")[:count]
            chosen[best] += by_fold[best] > 0
        return replace(made, _fold_shares=chosen / len(folds))

    @property
    def question(self) -> str:
        """The question that the test answers."""
        who = "this fitted model" if self._fold_shares is None else "a model trained this way"
        beyond = f", beyond {self._rule.given}" if self._rule.given else ""
        return f"Does {who} gain held-out {self.scoring} from {self._subject.each}{beyond}?"

    @property
    def guarantee(self) -> str:
        """What is promised about the selection."""
        rule = self._rule
        if rule.fdr is None:
            return "This is the top of a ranking, with no guarantee against false discoveries."
        within = f"rows alike in {rule.given}" if rule.given else "rows"
        about = "about " if rule.given or self._fold_shares is not None else ""
        return (
            f"On independent held-out rows, on average at most {about}{100 * rule.fdr:g}% of the "
            f"clusters that pass are ones whose values could be exchanged among {within} at no "
            f"cost to {self.scoring} ({_PROCEDURES[rule.adjust]})."
        )

    @property
    def importances_mean(self) -> Floats:
        """The importance of each cluster."""
        return frozen(self._importances)

    @property
    def adjusted_p_values(self) -> Floats:
        """The lowest `fdr` at which each cluster would pass."""
        return statistics.adjusted(self._p_values, self._rule.adjust)

    @property
    def support(self) -> NDArray[np.bool_]:
        """Whether each column of X is selected."""
        return self._by_column(self._kept.astype(np.float64)) > 0

    @property
    def selected(self) -> list[str]:
        """The names of the selected columns, in the order of X."""
        return [self._subject.columns.names[at] for at in np.flatnonzero(self.support)]

    @property
    def selected_clusters(self) -> list[str]:
        """The names of the selected clusters, most important first."""
        return [self._subject.feature_names[at] for at in self._order[: self._kept.sum()]]

    def _by_column(self, values: Floats) -> Floats:
        """Give each column the largest value of its clusters, or zero if it is in none."""
        members, spread = (
            self._subject.feature_columns,
            np.full(len(self._subject.columns.names), -np.inf),
        )
        np.maximum.at(spread, np.concatenate(members), values.repeat([*map(len, members)]))
        return np.where(spread == -np.inf, 0.0, spread)

    @property
    def _passed(self) -> NDArray[np.bool_]:
        fdr = self._rule.fdr
        return self._importances > 0 if fdr is None else self.adjusted_p_values <= fdr

    @property
    def _kept(self) -> NDArray[np.bool_]:
        kept, most = self._passed, self._rule.max_features
        if most is not None:
            taken: set[int] = set()
            ranked = np.argsort(-self._importances, kind="stable")
            for at in ranked[kept[ranked]]:
                new = set(self._subject.feature_columns[at]) - taken
                kept[at] = len(taken) + len(new) <= most
                taken |= new if kept[at] else set()
        return kept

    @property
    def _order(self) -> NDArray[np.intp]:
        return np.lexsort([-self._importances, ~self._kept])

    @property
    def _shortfall(self) -> str | None:
        """Why nothing, or not the best, was kept."""
        passed, names = self._passed, self._subject.feature_names
        if passed.any():
            best = int(np.argmax(np.where(passed, self._importances, -np.inf)))
            if self._kept[best]:
                return None
            return (
                f"The most important cluster, {names[best]!r}, was left out: it has more columns "
                f"than max_features={self._rule.max_features}. Raise that, or pass features=None."
            )
        if not self._importances.any():
            return (
                f"Nothing was selected, as no swap changed {self.scoring}: the model reads none "
                "of the columns, or the metric is too coarse to show it."
            )
        if self._rule.fdr is None:
            return "Nothing was selected, as no cluster has an importance above zero."
        adjusted = self.adjusted_p_values
        return (
            f"Nothing was selected, as no cluster passed at fdr={self._rule.fdr:g}. The closest, "
            f"{list_some([names[self._p_values.argmin()]])}, has an adjusted p-value of "
            f"{adjusted.min():.2g} among {len(names):,} clusters on {self._subject.n_rows:,} rows. "
            "More rows, a better model or a higher fdr may find some."
        )

    def _columns(self) -> dict[str, Any]:
        names = self._subject.columns.names
        shares = {} if self._fold_shares is None else {"fold_share": self._fold_shares.copy()}
        return {
            "feature": self.feature_names,
            "columns": [
                ", ".join(names[at] for at in each) for each in self._subject.feature_columns
            ],
            "importance": self._importances.copy(),
            "p_value": self._p_values.copy(),
            "adjusted_p_value": self.adjusted_p_values,
            "selected": self._kept,
            **shares,
        }

    def _chart(self) -> Chart:
        return Chart(
            self.question,
            "importance",
            self.feature_names,
            self._order,
            self._importances,
            self._intervals,
            "95% interval, not adjusted for the selection",
            marked=self._kept,
            marked_name="selected",
        )

    def _sheet(self) -> Sheet:
        adjusted, kept, shares, rows = self.adjusted_p_values, self._kept, self._fold_shares, []
        for at in self._order[:MOST_ROWS]:
            cells = [
                f"{self._importances[at]:.4g}",
                f"{adjusted[at]:.2g}",
                "yes" if kept[at] else "no",
            ]
            cells += [] if shares is None else [f"{shares[at]:.0%}"]
            size = str(len(self._subject.feature_columns[at]))
            rows.append([self._subject.feature_names[at], size, *cells])
        header = ["cluster", "columns", "importance", "adjusted p", "selected"]
        counted = (
            f"Selected {kept.sum():,} of {len(kept):,} clusters, which hold "
            f"{self.support.sum():,} columns; engine {self.engine}."
        )
        notes = [more_note(len(kept)), counted, self._shortfall, self.guarantee]
        return Sheet(self.question, header + ["folds"] * (shares is not None), rows, notes)
