"""The result of `importance`."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .. import _core
from .._inputs.arguments import (
    Seed,
    check_choice,
    check_count,
    check_fraction,
    core_context,
    count_threads,
    draw_seed,
)
from . import statistics
from .bootstrap import Bootstrap
from .chart import Chart
from .display import MOST_ROWS, Sheet, format_interval, more_note
from .findings import Floats, Measurement, frozen
from .notes import all_zero_note, list_some
from .subject import AboutFeatures, Subject

MAX_RESAMPLES = 100_000


@dataclass(frozen=True, eq=False, repr=False)
class Importance(AboutFeatures):
    """How much a model relies on each feature, and how sure that is.

    It is immutable and picklable, and holds neither the model nor the data. Arrays are in the
    order of `feature_names`, and larger always means more important. `to_frame` gives `feature`,
    `importance`, `standard_error`, the `lower` and `upper` end of the 95% interval, `p_value` and
    `shuffle_error`.

    Attributes
    ----------
    question : str
        The question that these numbers answer.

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

    _measurement: Measurement
    _subject: Subject
    question: str
    _is_ratio: bool = False

    @property
    def baseline_score(self) -> float:
        """The score of the rows as they are. Losses are negated, as in scikit-learn."""
        return self._measurement.findings.baseline_score

    @property
    def scoring(self) -> str:
        """The name of the metric."""
        return self._measurement.scoring

    @property
    def engine(self) -> str:
        """What evaluated the final model: "trees", "linear" or "callback"."""
        return self._measurement.engine

    @property
    def engine_reason(self) -> str:
        """Why that engine was used."""
        return self._measurement.engine_reason

    @property
    def model_hash(self) -> str | None:
        """A hash of the final model as a native engine read it, or None under "callback"."""
        return self._measurement.model_hash

    @property
    def n_rows(self) -> int:
        """How many rows were scored."""
        return self._subject.n_rows

    @property
    def n_repeats(self) -> int:
        """How many passes ran. Few rows allow fewer than were asked for."""
        return self._measurement.findings.importances.shape[1]

    @property
    def importances(self) -> Floats:
        """The importance in each pass, of shape (n_features, n_repeats)."""
        drops = self._measurement.findings.importances
        return frozen(self._ratios(drops) if self._is_ratio else drops)

    @property
    def importances_mean(self) -> Floats:
        """The importance of each feature."""
        return frozen(self._ratios(self._drops) if self._is_ratio else self._drops)

    @property
    def importances_std(self) -> Floats:
        """The standard deviation over the passes, as in scikit-learn."""
        return frozen(self.importances.std(axis=1))

    @property
    def shuffle_error(self) -> Floats:
        """The noise of the shuffles alone, or NaN for one pass. It is no confidence interval."""
        passes = self.n_repeats - 1
        return frozen(self.importances_std / (np.sqrt(passes) if passes else np.nan))

    @property
    def standard_error(self) -> Floats:
        """The error from having these rows and not others, or NaN if there are too few."""
        if self._no_interval:
            return frozen(np.full(len(self._drops), np.nan))
        return frozen(self._errors * self.importances_mean if self._is_ratio else self._errors)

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
        if note := self._no_interval or self._skew_note:
            warnings.warn(note, UserWarning, stacklevel=2)
        return self._interval(level)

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
        check_choice("adjust", adjust, statistics.ADJUSTMENTS)
        if self._no_interval:
            warnings.warn(self._no_interval, UserWarning, stacklevel=2)
        return statistics.adjusted(self._p_values, adjust)

    def bootstrap(
        self,
        n_resamples: int = 2000,
        level: float = 0.95,
        random_state: Seed = None,
        *,
        n_jobs: int | None = None,
    ) -> Bootstrap:
        """Resample whole blocks, for all features together. The model is not called.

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
        if self._no_interval:
            warnings.warn(self._no_interval, UserWarning, stacklevel=2)
            interval, ranks = np.full((2, len(self._drops), 2), np.nan)
        else:
            groups, context = self._groups, core_context(count_threads(n_jobs))
            margins, bound = _core.bootstrap(groups, n_resamples, level, seed, context)
            bound = statistics.joint_bound(bound, level, groups.shape[1])
            ranks = (
                _core.rank_intervals(
                    self._centres.tolist(),
                    groups,
                    bound,
                    self._measurement.findings.shares_blocks,
                    context,
                )
                + 0.0
            )
            interval = self._around(
                statistics.widened(margins, self._errors, groups.shape[1], level)
            )
        return Bootstrap(self.feature_names, frozen(interval), frozen(ranks), level, n_resamples)

    def ratio(self) -> "Importance":
        """Return the swapped loss over the baseline loss, or the baseline over the swapped score.

        One means no reliance. Intervals are built for the logarithm.

        Returns
        -------
        Importance
        """
        if self._is_ratio:
            raise ValueError("This result is a ratio already.")
        baseline, sign = self.baseline_score, self._measurement.sign
        is_loss = (sign or baseline) < 0
        if baseline == 0 or (baseline < 0) != is_loss:
            raise ValueError(
                f"A ratio needs a baseline {'loss' if is_loss else 'score'} above zero, but "
                f"{self.scoring} is {baseline:.3g}. Use the differences, or another metric."
            )
        crossed = ((baseline - self._measurement.findings.importances) / baseline <= 0).any(axis=1)
        if crossed.any():
            raise ValueError(
                f"A ratio needs scores of one sign, but {self.scoring} reaches zero when "
                f"{list_some(np.compress(crossed, self.feature_names).tolist())} is swapped. "
                "Use a loss, such as 'neg_mean_squared_error'."
            )
        question = f"{self.question.rstrip('?')}, as a ratio for which 1 means no change?"
        return replace(self, question=question, _is_ratio=True)

    def top(self, k: int = 10) -> list[str]:
        """Return the names of the `k` most important features, most important first."""
        k = check_count("k", k, 0, np.iinfo(np.int64).max)
        return [self._subject.feature_names[at] for at in self._order[:k]]

    def _columns(self) -> dict[str, Any]:
        lower, upper = self._interval(0.95).T
        return {
            "feature": self.feature_names,
            "importance": self.importances_mean.copy(),
            "standard_error": self.standard_error.copy(),
            "lower": lower,
            "upper": upper,
            "p_value": self._p_values,
            "shuffle_error": self.shuffle_error.copy(),
        }

    def _sheet(self) -> Sheet:
        means, intervals, rows = self.importances_mean, self._interval(0.95), []
        moved = self._moved
        for at in self._order[:MOST_ROWS]:
            interval = format_interval(intervals[at]) if moved[at] else "no change observed"
            cells = [f"{means[at]:.4g}", "none" if self._no_interval else interval]
            rows.append([self._subject.feature_names[at], *cells, *self._details(at).values()])
        header = ["feature", self._quantity, "95% interval", *self._details(0)]
        return Sheet(self.question, header, rows, [more_note(len(means)), *self._notes()])

    def _chart(self) -> Chart:
        return Chart(
            self.question,
            self._quantity,
            self.feature_names,
            self._order,
            self.importances_mean,
            self._interval(0.95),
            "too few rows for an interval" if self._no_interval else "95% interval",
            repeats=self.importances,
            reference=float(self._is_ratio),
        )

    def _details(self, at: int) -> dict[str, str]:
        """Return the further cells of a feature's row, by their headings."""
        return {}

    def _notes(self) -> list[str | None]:
        return [
            f"Baseline {self.scoring} {self.baseline_score:.4g}; {self.n_rows} rows; "
            f"{self.n_repeats} passes; engine {self.engine}.",
            all_zero_note(self._measurement),
            self._no_interval or self._skew_note,
        ]

    @property
    def _quantity(self) -> str:
        return "ratio" if self._is_ratio else "importance"

    @property
    def _moved(self) -> Any:
        """Whether any swap of each feature changed the score."""
        return self._measurement.findings.importances.any(axis=1) | (self._moments[:, 0] != 0)

    @property
    def _drops(self) -> Floats:
        return self._measurement.findings.importances.mean(axis=1)

    @property
    def _order(self) -> Any:
        return np.argsort(-self._drops, kind="stable")

    @property
    def _centres(self) -> Floats:
        """The estimates, on the scale on which intervals are built."""
        return np.log(self.importances_mean) if self._is_ratio else self._drops

    @property
    def _moments(self) -> Floats:
        findings = self._measurement.findings
        return findings.ratio_moments if self._is_ratio else findings.moments

    @property
    def _errors(self) -> Floats:
        return statistics.standard_errors(self._moments, self._measurement.findings.n_blocks)

    @property
    def _groups(self) -> Floats:
        findings = self._measurement.findings
        if not self._is_ratio:
            return findings.groups
        before, swapped = findings.baseline_groups, self.baseline_score - self._drops[:, np.newaxis]
        return before / abs(self.baseline_score) - (before - findings.groups) / np.abs(swapped)

    @property
    def _no_interval(self) -> str | None:
        why = self._why_no_interval
        return why and f"There is no interval or p-value: {why}."

    @property
    def _why_no_interval(self) -> str | None:
        findings = self._measurement.findings
        why = findings.no_interval
        if why is None and findings.groups.shape[1] < statistics.FEWEST_BLOCKS:
            why = (
                f"{self.n_rows} rows make fewer than {statistics.FEWEST_BLOCKS} blocks. "
                "Use more rows, or n_repeats=3 or 1 for smaller blocks"
            )
        return why

    @property
    def _skew_note(self) -> str | None:
        skewed = np.abs(statistics.skewness(self._moments)) > statistics.SKEWED
        if not skewed.any():
            return None
        names = [self._subject.feature_names[at] for at in self._order if skewed[at]]
        return f"A few rows decide the importance of {list_some(names)}: intervals may be short."

    @property
    def _p_values(self) -> Floats:
        if self._no_interval:
            return np.full(len(self._drops), np.nan)
        return statistics.p_values(self._measurement.findings)

    def _interval(self, level: float) -> Floats:
        if self._no_interval:
            return np.full((len(self._drops), 2), np.nan)
        return self._around(
            statistics.margins(self._moments, self._measurement.findings.n_blocks, level)
        )

    def _around(self, margins: Floats) -> Floats:
        ends = self._centres[:, np.newaxis] + margins
        return np.exp(ends) if self._is_ratio else ends

    def _ratios(self, drops: Floats) -> Floats:
        ratios = (self.baseline_score - drops) / self.baseline_score
        return ratios if self.baseline_score < 0 else 1 / ratios
