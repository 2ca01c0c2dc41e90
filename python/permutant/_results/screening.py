"""The result of `screen` and of `PermutationSelector`."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray

from .._display.chart import Chart
from .._display.sheets import MOST_ROWS, Sheet, list_some, more_note
from .._evaluate.evaluation import Evaluation
from .._stats.estimate import FEWEST_BUNDLES
from .._stats.intervals import Floats
from .._stats.p_values import adjusted
from .._stats.screening import screening_p_values
from .base import frozen
from .schema import screening as schema
from .schema.common import Document, Record, restored, stored, whole
from .scope import AboutFeatures, Scope

_PROCEDURES = {"bh": "Benjamini-Hochberg", "by": "Benjamini-Yekutieli"}


@dataclass(frozen=True)
class Rule:
    """What decides that a cluster is kept."""

    fdr: float | None
    adjust: Literal["bh", "by"]
    given: str | None
    max_features: int | None = None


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

    _schema: ClassVar[type[Document]] = schema.Screening
    _about: Scope
    _rule: Rule
    _importances: Floats
    _intervals: Floats
    _p_values: Floats
    _fold_shares: Floats | None
    baseline_score: float
    scoring: str
    engine: str
    engine_reason: str
    model_hash: str | None

    @property
    def question(self) -> str:
        """The question that the test answers."""
        who = "this fitted model" if self._fold_shares is None else "a model trained this way"
        beyond = f", beyond {self._rule.given}" if self._rule.given else ""
        return f"Does {who} gain held-out {self.scoring} from {self._scope.each}{beyond}?"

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
        return adjusted(self._p_values, self._rule.adjust)

    @property
    def support(self) -> NDArray[np.bool_]:
        """Whether each column of X is selected."""
        return self._by_column(self._kept.astype(np.float64)) > 0

    @property
    def selected(self) -> list[str]:
        """The names of the selected columns, in the order of X."""
        return [self._scope.columns.names[at] for at in np.flatnonzero(self.support)]

    @property
    def selected_clusters(self) -> list[str]:
        """The names of the selected clusters, most important first."""
        return [self._scope.feature_names[at] for at in self._order[: self._kept.sum()]]

    @property
    def _scope(self) -> Scope:
        return self._about

    def _by_column(self, values: Floats) -> Floats:
        """Give each column the largest value of its clusters, or zero if it is in none."""
        members, spread = (
            self._scope.feature_columns,
            np.full(len(self._scope.columns.names), -np.inf),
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
                new = set(self._scope.feature_columns[at]) - taken
                kept[at] = len(taken) + len(new) <= most
                taken |= new if kept[at] else set()
        return kept

    @property
    def _order(self) -> NDArray[np.intp]:
        return np.lexsort([-self._importances, ~self._kept])

    @property
    def _shortfall(self) -> str | None:
        """Why nothing, or not the best, was kept."""
        passed, names = self._passed, self._scope.feature_names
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
        return (
            f"Nothing was selected, as no cluster passed at fdr={self._rule.fdr:g}. The closest, "
            f"{list_some([names[self._p_values.argmin()]])}, has an adjusted p-value of "
            f"{self.adjusted_p_values.min():.2g} among {len(names):,} clusters on "
            f"{self._scope.n_rows:,} rows. More rows, a better model or a higher fdr may find some."
        )

    def _columns(self) -> dict[str, Any]:
        names = self._scope.columns.names
        shares = {} if self._fold_shares is None else {"fold_share": self._fold_shares.copy()}
        return {
            "feature": self.feature_names,
            "columns": [
                ", ".join(names[at] for at in each) for each in self._scope.feature_columns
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
        p_values, kept, shares, rows = self.adjusted_p_values, self._kept, self._fold_shares, []
        for at in self._order[:MOST_ROWS]:
            cells = [
                f"{self._importances[at]:.4g}",
                f"{p_values[at]:.2g}",
                "yes" if kept[at] else "no",
            ]
            cells += [] if shares is None else [f"{shares[at]:.0%}"]
            size = str(len(self._scope.feature_columns[at]))
            rows.append([self._scope.feature_names[at], size, *cells])
        header = ["cluster", "columns", "importance", "adjusted p", "selected"]
        counted = (
            f"Selected {kept.sum():,} of {len(kept):,} clusters, which hold "
            f"{self.support.sum():,} columns; engine {self.engine}."
        )
        notes = [more_note(len(kept)), counted, self._shortfall, self.guarantee]
        return Sheet(self.question, header + ["folds"] * (shares is not None), rows, notes)

    def _to_document(self, record: Record) -> Document:
        own = self._rule
        return schema.Screening(
            record=record,
            subject=self._scope.to_part(),
            rule=schema.Rule(
                fdr=own.fdr, adjust=own.adjust, given=own.given, max_features=own.max_features
            ),
            importances=self._importances,
            intervals=self._intervals,
            p_values=self._p_values,
            fold_shares=self._fold_shares,
            baseline_score=stored(self.baseline_score),
            scoring=self.scoring,
            engine=self.engine,
            engine_reason=self.engine_reason,
            model_hash=self.model_hash,
        )

    @classmethod
    def _from_document(cls, document: schema.Screening) -> Self:
        rule = document.rule
        return cls(
            Scope.from_part(document.subject),
            Rule(rule.fdr, rule.adjust, rule.given, whole(rule.max_features)),
            document.importances,
            document.intervals,
            document.p_values,
            document.fold_shares,
            restored(document.baseline_score),
            document.scoring,
            document.engine,
            document.engine_reason,
            document.model_hash,
        )


def screening_result(evaluation: Evaluation, scope: Scope, rule: Rule) -> Screening:
    estimate, engine = evaluation.estimate, evaluation.engine
    means = np.nanmean(estimate.importances, axis=1)
    intervals = np.full((len(means), 2), np.nan)
    if estimate.n_bundles >= FEWEST_BUNDLES and estimate.degrees.min() > 0:
        intervals = replace(estimate.spread, centres=means).interval(0.95)
    return Screening(
        scope,
        rule,
        means,
        intervals,
        screening_p_values(estimate),
        None,
        estimate.baseline_score,
        evaluation.metric.name,
        engine.name,
        engine.reason,
        engine.model_hash,
    )


def screening_of_folds(pooled: Evaluation, scope: Scope, rule: Rule) -> Screening:
    """Test the pooled folds, and count how often the single folds chose each cluster."""
    result, by_folds = screening_result(pooled, scope, rule), pooled.estimate.importances.T
    # A fold alone has too few rows for the test, so it chooses as many clusters as all did.
    chosen, count = np.zeros(len(scope.feature_names)), len(result.selected_clusters)
    for by_fold in by_folds:
        best = np.argsort(-by_fold, kind="stable")[:count]
        chosen[best] += by_fold[best] > 0
    return replace(result, _fold_shares=chosen / len(by_folds))


def importances_by_column(result: Screening) -> Floats:
    return result._by_column(result.importances_mean)


def shortfall_of(result: Screening) -> str | None:
    return result._shortfall
