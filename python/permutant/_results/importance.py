"""The result of `importance`."""

import warnings
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from .._display.chart import Chart
from .._display.numbers import Scale, counted
from .._display.sheets import MOST_ROWS, Sheet, list_some, more_note
from .._inputs.arguments import Seed, check_choice, check_count, check_fraction, draw_seed
from .._stats.intervals import Floats, Resampling, shuffle_errors
from .._stats.p_values import ADJUSTMENTS, adjusted
from .._threads import Threads
from .answer import Answer
from .base import frozen
from .bootstrap import Bootstrap
from .notes import all_zero_note, metric_note
from .schema import importance as schema
from .schema.common import Document, Record
from .scope import AboutFeatures, Scope

MAX_RESAMPLES = 100_000


@dataclass(frozen=True, eq=False, repr=False)
class Importance(AboutFeatures):
    """How much a model relies on each feature, and how sure that is.

    It is immutable and picklable, and holds neither the model nor the data. Arrays are in the
    order of `feature_names`, and larger always means more important. `to_frame` gives `feature`,
    `importance`, `standard_error`, the `lower` and `upper` end of the 95% interval, `p_value` and
    `shuffle_error`, and `independent_error` where the order of the rows has widened the errors.

    Examples
    --------
    >>> import numpy as np
    >>> from permutant import importance
    >>> X = np.random.default_rng(0).normal(size=(2000, 3))
    >>> result = importance(lambda X: 2 * X[:, 0] + X[:, 1], X, X @ [2, 1, 0], random_state=0)
    >>> result.importances_mean.round()
    array([8., 2., 0.])
    >>> result.p_values(adjust="holm") < 0.05
    array([ True,  True, False])
    >>> result.bootstrap(random_state=0).rank_interval
    array([[1., 1.],
           [2., 2.],
           [3., 3.]])
    """

    _schema: ClassVar[type[Document]] = schema.Importance
    _answer: Answer

    @property
    def question(self) -> str:
        """The question that these numbers answer."""
        return self._answer.question

    @property
    def baseline_score(self) -> float:
        """The score of the rows as they are. Losses are negated, as in scikit-learn."""
        return self._answer.estimate.baseline_score

    @property
    def scoring(self) -> str:
        """The name of the metric."""
        return self._answer.provenance.metric.name

    @property
    def odds_shift(self) -> Floats | None:
        """What the default Brier score divided the model's odds by, or None if it left them alone.

        It has one number for two classes, and otherwise one for each class.
        """
        odds = self._answer.provenance.metric.odds
        return frozen(odds.omegas) if odds and odds.is_shifted else None

    @property
    def unadjusted_score(self) -> float:
        """The baseline score of the model's own output, whatever `odds_shift` is."""
        odds = self._answer.provenance.metric.odds
        return odds.unadjusted_score if odds and odds.is_shifted else self.baseline_score

    @property
    def engine(self) -> str:
        """What evaluated the final model, such as "trees", "kernel" or "callback"."""
        return self._answer.provenance.engine.name

    @property
    def engine_reason(self) -> str:
        """Why that engine was used."""
        return self._answer.provenance.engine.reason

    @property
    def model_hash(self) -> str | None:
        """A hash of the final model as a native engine read it, or None under "callback"."""
        return self._answer.provenance.engine.model_hash

    @property
    def n_rows(self) -> int:
        """How many rows were scored."""
        return self._scope.n_streamed or self._scope.n_rows

    @property
    def n_repeats(self) -> int:
        """How many passes ran. Few rows allow fewer than were asked for."""
        return self._answer.estimate.importances.shape[1]

    @property
    def importances(self) -> Floats:
        """The importance in each pass, of shape (n_features, n_repeats)."""
        return frozen(self._answer.shown(self._answer.estimate.importances))

    @property
    def importances_mean(self) -> Floats:
        """The importance of each feature."""
        return frozen(self._answer.shown(self._answer.estimate.means))

    @property
    def importances_std(self) -> Floats:
        """The standard deviation over the passes, as in scikit-learn."""
        return frozen(self.importances.std(axis=1))

    @property
    def shuffle_error(self) -> Floats:
        """The noise of the shuffles alone, or NaN for one pass. It is no confidence interval."""
        return frozen(shuffle_errors(self.importances))

    @property
    def standard_error(self) -> Floats:
        """The error from having these rows and not others, or NaN if there are too few."""
        return frozen(self._answer.standard_errors)

    @property
    def row_dependence(self) -> str | None:
        """What the errors allow for: "groups", "time", or None for independent rows.

        It is "order" or "sorted order" if neither was given, but neighbouring rows are alike.
        """
        return self._answer.estimate.rule

    @property
    def independent_error(self) -> Floats | None:
        """Where the order of the rows has widened `standard_error`: that for independent rows."""
        errors = self._answer.independent_errors
        return None if errors is None else frozen(errors)

    def interval(self, level: float = 0.95) -> Floats:
        """Return a confidence interval for each importance of this fitted model.

        Parameters
        ----------
        level : float, default=0.95
            The share of samples for which it should hold the true value.

        Returns
        -------
        ndarray of shape (n_features, 2)
            The lower and the upper end. With too few rows, NaN and a warning.
        """
        level = check_fraction("level", level)
        if note := self._answer.interval_warning:
            warnings.warn(note, UserWarning, stacklevel=2)
        return self._answer.interval(level)

    def p_values(self, adjust: str | None = None) -> Floats:
        """Test, one-sided, that a swap of the feature does not make the score worse.

        Parameters
        ----------
        adjust : {None, "bh", "by", "holm"}, default=None
            Control the false discovery rate over the features (Benjamini-Hochberg, or
            Benjamini-Yekutieli under any dependence), or the chance of any error (Holm).

        Returns
        -------
        ndarray of shape (n_features,)
            One where no swap changed anything. With too few rows, NaN and a warning.
        """
        check_choice("adjust", adjust, ADJUSTMENTS)
        if note := self._answer.no_interval_note:
            warnings.warn(note, UserWarning, stacklevel=2)
        return adjusted(self._answer.p_values, adjust)

    def bootstrap(
        self,
        n_resamples: int = 2000,
        level: float = 0.95,
        random_state: Seed = None,
        *,
        n_jobs: int | None = None,
    ) -> Bootstrap:
        """Resample whole blocks, groups or stretches of time. The model is not called.

        Parameters
        ----------
        n_resamples : int, default=2000
        level : float, default=0.95
        random_state : int, RandomState or Generator, optional
        n_jobs : int, optional
            The most threads to use, by default all. The result is the same on any number.

        Returns
        -------
        Bootstrap
            With `interval` and `rank_interval`. With too few rows, NaN and a warning.
        """
        n_resamples = check_count("n_resamples", n_resamples, 2, MAX_RESAMPLES)
        level, seed = check_fraction("level", level), draw_seed(random_state)
        answer = self._answer
        if note := answer.no_interval_note:
            warnings.warn(note, UserWarning, stacklevel=2)
            interval, ranks = np.full((2, answer.estimate.n_features, 2), np.nan)
        else:
            resampling = Resampling(n_resamples, level, seed, Threads.of(n_jobs).for_rust())
            ends, ranks = resampling.run(
                answer.spread,
                answer.bundles,
                are_shared=answer.estimate.shares_blocks,
                are_labels=answer.estimate.rule is not None,
            )
            interval = answer.from_interval_scale(ends)
        quantity = answer.provenance.quantity
        return Bootstrap(
            self.feature_names, frozen(interval), frozen(ranks), level, n_resamples, quantity
        )

    def ratio(self) -> Self:
        """Return the swapped loss over the baseline loss, or the baseline over the swapped score.

        One means no reliance. Intervals are built for the logarithm.

        Returns
        -------
        Importance
        """
        if self._answer.is_ratio:
            raise ValueError("This result is a ratio already.")
        if self._answer.provenance.method in ("sensitivity", "sage", "permutation_game"):
            raise ValueError(f"{self._answer.provenance.title} has no ratio.")
        baseline, sign = self.baseline_score, self._answer.provenance.metric.sign
        is_loss = (sign or baseline) < 0
        if baseline == 0 or (baseline < 0) != is_loss:
            raise ValueError(
                f"A ratio needs a baseline {'loss' if is_loss else 'score'} above zero, but "
                f"{self.scoring} is {baseline:.3g}. Use the differences, or another metric."
            )
        crossed = ((baseline - self._answer.estimate.importances) / baseline <= 0).any(axis=1)
        if crossed.any():
            raise ValueError(
                f"A ratio needs scores of one sign, but {self.scoring} reaches zero when "
                f"{list_some(np.compress(crossed, self.feature_names).tolist())} is swapped. "
                "Use a loss, such as 'neg_mean_squared_error'."
            )
        return replace(self, _answer=self._answer.as_ratio())

    def top(self, k: int = 10) -> list[str]:
        """Return the names of the `k` most important features, most important first."""
        k = check_count("k", k, 0, np.iinfo(np.int64).max)
        return [self._scope.feature_names[at] for at in self._answer.order[:k]]

    @property
    def _scope(self) -> Scope:
        return self._answer.scope

    def _totals(self) -> dict[str, float]:
        return {"baseline_score": self.baseline_score}

    def _columns(self) -> dict[str, Any]:
        (lower, upper), independent = self._answer.interval(0.95).T, self._answer.independent_errors
        return {
            "feature": self.feature_names,
            "importance": self.importances_mean.copy(),
            "standard_error": self.standard_error.copy(),
            "lower": lower,
            "upper": upper,
            "p_value": self._answer.p_values,
            "shuffle_error": self.shuffle_error.copy(),
        } | ({} if independent is None else {"independent_error": independent.copy()})

    def _sheet(self) -> Sheet:
        answer, means, shown = self._answer, self.importances_mean, self._answer.order[:MOST_ROWS]
        intervals, has_moved = answer.interval(0.95), answer.estimate.has_moved
        scale, independent = (
            Scale.of_intervals(intervals[shown], means[shown]),
            answer.independent_errors,
        )
        rows = []
        for at in shown:
            cells = {
                "feature": self._scope.feature_names[at],
                answer.provenance.heading: scale.number(means[at]),
            }
            if not answer.why_no_interval:
                cells["95% interval"] = (
                    scale.interval(intervals[at]) if has_moved[at] else "no change"
                )
            if independent is not None:
                cells["error"] = scale.number(answer.standard_errors[at])
                cells["if independent"] = scale.number(independent[at])
            rows.append(cells | self._details(at, scale))
        notes = [more_note(len(means)), *self._notes()]
        return Sheet(self.question, [*rows[0]], [[*row.values()] for row in rows], notes)

    def _chart(self) -> Chart:
        answer = self._answer
        return Chart(
            self.question,
            answer.provenance.quantity,
            self.feature_names,
            answer.order,
            self.importances_mean,
            answer.interval(0.95),
            "too few rows for an interval" if answer.why_no_interval else "95% interval",
            repeats=self.importances,
            reference=float(answer.is_ratio),
            title=answer.provenance.title,
        )

    def _details(self, at: int, scale: Scale) -> dict[str, str]:
        """Return the further cells of a feature's row, by their headings."""
        return {}

    @property
    def _effort(self) -> str:
        return counted(self.n_repeats, "pass")

    def _notes(self) -> list[str | None]:
        answer = self._answer
        run = f"{counted(self.n_rows, 'row')}, {self._effort}, {self.engine} engine"
        wording = answer.provenance.metric.wording
        baseline = f"Baseline {wording.name}: {answer.baseline_text}"
        return [
            f"{baseline} ({run})." if wording.has_baseline else f"From {run}.",
            metric_note(answer.provenance.metric),
            all_zero_note(answer.estimate, answer.provenance.metric),
            answer.stream_note,
            answer.dependence_note,
            answer.interval_warning,
        ]

    def _to_document(self, record: Record) -> Document:
        return schema.Importance(record=record, **self._answer.to_parts())

    @classmethod
    def _from_document(cls, document: Any) -> Self:
        return cls(Answer.from_document(document))


def answer_of(result: Importance) -> Answer:
    return result._answer
