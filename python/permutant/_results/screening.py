"""The result of `screen` and of `PermutationSelector`."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from .._display.chart import Chart
from .._display.numbers import Scale, format_p_value
from .._display.sheets import MOST_ROWS, Sheet, list_some, more_note
from .._evaluate.evaluator import Evaluator
from .._metrics.wording import Wording
from .._procedures.screening import Screened
from .._stats.intervals import Floats
from .._stats.p_values import adjusted
from . import screening_claims as claims
from .base import frozen
from .notes import target_note
from .schema import screening as schema
from .schema.common import Document, Record, restored, stored, whole
from .scope import AboutFeatures, Scope
from .screening_claims import Method, Rule
from .selection import Selection, in_turns, whole_clusters


@dataclass(frozen=True, eq=False, repr=False)
class Screening(AboutFeatures):
    """The clusters that passed a test, and the columns in them.

    `to_frame` has one row for each cluster, with its `columns`, `importance`, `p_value`,
    `adjusted_p_value` and whether it was `selected`. A selector's also has `fold_share`. The
    p-values of a cluster that is `untested` are NaN.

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
    >>> rng = np.random.default_rng(0)
    >>> X, noise = rng.normal(size=(400, 3)), rng.normal(size=400)
    >>> y = X @ [1, 0, 1] + noise
    >>> result = screen(lambda X: X @ [1, 0.1, 1], X, y, fdr=0.05, random_state=0)
    >>> result.support
    array([ True, False,  True])
    """

    _schema: ClassVar[type[Document]] = schema.Screening
    _about: Scope
    _rule: Rule
    _method: Method | None
    _importances: Floats
    _intervals: Floats
    _p_values: Floats
    _is_tested: NDArray[np.bool_]
    _fold_shares: Floats | None
    baseline_score: float
    scoring: str
    engine: str
    engine_reason: str
    model_hash: str | None
    _selection: Selection = field(default=Selection((), ()), kw_only=True)

    @property
    def question(self) -> str:
        """The question that the test answers."""
        who = "this fitted model" if self._fold_shares is None else "a model trained this way"
        return claims.question(self._method, self._rule, who, self._scope.each, self._wording.name)

    @property
    def guarantee(self) -> str:
        """What is promised about the selection."""
        has_folds = self._fold_shares is not None
        return claims.guarantee(self._method, self._rule, self._wording.name, has_folds=has_folds)

    @property
    def importances_mean(self) -> Floats:
        """The importance of each cluster."""
        return frozen(self._importances)

    @property
    def adjusted_p_values(self) -> Floats:
        """The lowest `fdr` at which each cluster would pass, or NaN if it is untested."""
        return np.where(self._is_tested, adjusted(self._p_values, self._rule.adjust), np.nan)

    @property
    def untested(self) -> list[str]:
        """The names of the clusters that could not be tested. They may matter or not."""
        return [self._scope.feature_names[at] for at in np.flatnonzero(~self._is_tested)]

    @property
    def support(self) -> NDArray[np.bool_]:
        """Whether each column of X is selected."""
        return np.isin(np.arange(len(self._scope.columns.names)), self._selection.columns)

    @property
    def selected(self) -> list[str]:
        """The names of the selected columns, in the order of X."""
        return [self._scope.columns.names[at] for at in np.flatnonzero(self.support)]

    @property
    def selected_clusters(self) -> list[str]:
        """The names of the selected clusters, most important first."""
        return [self._scope.feature_names[at] for at in self._selection.clusters]

    @property
    def _scope(self) -> Scope:
        return self._about

    @property
    def _wording(self) -> Wording:
        return Wording.of(self.scoring)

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
        return np.isin(np.arange(len(self._importances)), self._selection.clusters)

    @property
    def _best_that_passed(self) -> list[int]:
        """The clusters that passed, most important first."""
        ranked = np.argsort(-self._importances, kind="stable")
        return ranked[self._passed[ranked]].tolist()

    def _with_whole_clusters(self, most: int | None) -> Self:
        members = self._scope.feature_columns
        return replace(self, _selection=whole_clusters(self._best_that_passed, members, most))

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
        if self._rule.fdr is None:
            return "Nothing was selected, as no cluster has an estimated importance above zero."
        if not self._is_tested.any():
            return "Nothing was selected, as no cluster could be tested."
        if not self._importances.any() and (self._p_values == 1).all():
            return (
                f"Nothing was selected, and no swap changed {self._wording.name}. The model may "
                "read none of the columns, which does not show that they are unrelated to y."
            )
        closest = int(np.argmin(np.where(self._is_tested, self._p_values, np.inf)))
        return (
            f"Nothing was selected, as no cluster passed at fdr={self._rule.fdr:g}. The closest, "
            f"{list_some([names[closest]])}, has an adjusted p-value of "
            f"{self.adjusted_p_values[closest]:.2g} among {len(names):,} clusters on "
            f"{self._scope.n_rows:,} rows. That does not show that the columns are unrelated to y: "
            f"more {claims.units(self._method)}, a better model or a higher fdr may find some."
        )

    @property
    def _untested_note(self) -> str | None:
        if self._is_tested.all() or self._rule.fdr is None:
            return None
        why = claims.why_untested(
            self._method, self._wording.name, is_all=not self._is_tested.any()
        )
        return f"{list_some(self.untested)} could not be tested, and may matter or not. {why}"

    @property
    def _target_note(self) -> str | None:
        return target_note(self._method.target_columns if self._method else ())

    def _totals(self) -> dict[str, float]:
        return {"baseline_score": self.baseline_score, "n_selected": len(self.selected)}

    def _columns(self) -> dict[str, Any]:
        names = self._scope.columns.names
        shares = {} if self._fold_shares is None else {"fold_share": self._fold_shares.copy()}
        return {
            "feature": self.feature_names,
            "columns": [
                ", ".join(names[at] for at in each) for each in self._scope.feature_columns
            ],
            "importance": self._importances.copy(),
            "p_value": np.where(self._is_tested, self._p_values, np.nan),
            "adjusted_p_value": self.adjusted_p_values,
            "selected": self._kept,
            **shares,
        }

    def _chart(self) -> Chart:
        return Chart(
            self.question,
            self._wording.worsening,
            self.feature_names,
            self._order,
            self._importances,
            self._intervals,
            "95% interval, not adjusted for the selection",
            marked=self._kept,
            marked_name="selected",
            title="Screening",
        )

    def _sheet(self) -> Sheet:
        p_values, kept, shares, rows = self.adjusted_p_values, self._kept, self._fold_shares, []
        shown = self._order[:MOST_ROWS]
        scale = Scale.of_intervals(self._intervals[shown], self._importances[shown])
        for at in shown:
            cells = [
                scale.number(self._importances[at]),
                format_p_value(p_values[at]) if self._is_tested[at] else "untested",
                "yes" if kept[at] else "no",
            ]
            cells += [] if shares is None else [f"{shares[at]:.0%}"]
            size = str(len(self._scope.feature_columns[at]))
            rows.append([self._scope.feature_names[at], size, *cells])
        header = ["cluster", "columns", "importance", "adjusted p", "selected"]
        counted = (
            f"Selected {kept.sum():,} of {len(kept):,} clusters, with "
            f"{self.support.sum():,} columns ({self.engine} engine). Importance is the "
            f"{self._wording.worsening}."
        )
        notes = [more_note(len(kept)), counted, self._shortfall, self._untested_note]
        notes += [self._target_note, self.guarantee]
        return Sheet(self.question, header + ["folds"] * (shares is not None), rows, notes)

    def _to_document(self, record: Record) -> Document:
        own, method = self._rule, self._method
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
            method=None
            if method is None
            else schema.Method(
                compared=method.compared, rows=method.rows, target_columns=[*method.target_columns]
            ),
            untested=[*map(int, np.flatnonzero(~self._is_tested))],
            selection=schema.Selection(
                clusters=[*self._selection.clusters], columns=[*self._selection.columns]
            ),
        )

    @classmethod
    def _from_document(cls, document: schema.Screening) -> Self:
        rule, method = document.rule, document.method
        result = cls(
            Scope.from_part(document.subject),
            Rule(rule.fdr, rule.adjust, rule.given, whole(rule.max_features)),
            None
            if method is None
            else Method(method.compared, method.rows, (*method.target_columns,)),
            document.importances,
            document.intervals,
            document.p_values,
            ~np.isin(np.arange(len(document.p_values)), document.untested),
            document.fold_shares,
            restored(document.baseline_score),
            document.scoring,
            document.engine,
            document.engine_reason,
            document.model_hash,
        )
        if (saved := document.selection) is None:
            return result._with_whole_clusters(result._rule.max_features)
        selection = Selection(tuple(map(int, saved.clusters)), tuple(map(int, saved.columns)))
        return replace(result, _selection=selection)


def screening_result(
    screened: Screened, evaluator: Evaluator, scope: Scope, rule: Rule
) -> Screening:
    importances, rows = screened.importances, evaluator.dependence.rule
    targets = tuple(scope.columns.names[at] for at in evaluator.data.target_columns)
    return Screening(
        scope,
        rule,
        Method(screened.compared, "order" if rows == "sorted order" else rows, targets),
        importances.means,
        importances.intervals,
        np.where(screened.is_tested, screened.p_values, 1.0),
        screened.is_tested,
        None,
        importances.baseline_score,
        importances.scoring,
        importances.engine.name,
        importances.engine.reason,
        importances.engine.model_hash,
    )._with_whole_clusters(None)


def within_max_features(result: Screening, rank: Callable[[set[int]], list[int]]) -> Screening:
    """Cut the selection down. `rank` puts columns in order, best first, which takes refits."""
    most, members = result._rule.max_features, result._scope.feature_columns
    columns, passed = result._selection.columns, result._selection.clusters
    if most is None or len(columns) <= most:
        return result
    has_choice = any(len(members[at]) > 1 for at in passed[:most])
    ranked = rank(set(columns)) if has_choice else columns
    return replace(result, _selection=in_turns(passed, members, ranked, most))


def with_fold_shares(result: Screening, by_folds: Floats) -> Screening:
    """Count how often the single folds, whose importances are given, chose each cluster."""
    # A fold alone has too few rows for the test, so it chooses as many clusters as all did.
    chosen, count = np.zeros(by_folds.shape[1]), len(result.selected_clusters)
    for by_fold in by_folds:
        best = np.argsort(-by_fold, kind="stable")[:count]
        chosen[best] += by_fold[best] > 0
    return replace(result, _fold_shares=chosen / len(by_folds))


def importances_by_column(result: Screening) -> Floats:
    return result._by_column(result.importances_mean)


def warnings_of_screen(result: Screening) -> list[str]:
    """Return what must not wait until the result is printed."""
    untested = None if result._is_tested.any() else result._untested_note
    return [note for note in (result._target_note, untested) if note]


def warnings_of_selector(result: Screening, is_varying: NDArray[np.bool_]) -> list[str]:
    """Return why columns may be missing from the selection. No one misses a constant one."""
    untested = result._untested_note if (is_varying & ~result._is_tested).any() else None
    return [note for note in (result._target_note, result._shortfall, untested) if note]
