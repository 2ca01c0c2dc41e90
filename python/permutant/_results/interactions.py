"""The result of `interactions`."""

import warnings
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Self

import numpy as np

from .._display.canvas import MOST_DRAWN
from .._display.chart import Chart
from .._display.figures import draw_chart, some_of
from .._display.heat_map import HeatMap, draw_heat_map
from .._display.numbers import Scale, counted, format_number, format_share
from .._display.sheets import Sheet
from .._inputs.arguments import check_choice, check_count, check_fraction
from .._inputs.features import Features
from .._models.margins import Margin
from .._procedures.interactions import MOST_PAIRED, Strengths
from .._stats.intervals import Floats
from .answer import Answer
from .base import Result, frozen
from .schema import attribution as schema
from .schema.common import Document, Record, restored, stored
from .scope import Scope

_MOST_LISTED = 15


@dataclass(frozen=True, eq=False, repr=False)
class Interactions(Result):
    """How strongly pairs of features act together in a model, and how sure that is.

    Arrays are in the order of `pairs`. `to_frame` gives the `first` and the `second` feature, their
    `strength`, its `standard_error`, the `lower` and `upper` end of its 95% interval, and its
    `share`. There is no p-value, as any strength above zero is a part of the model.

    Attributes
    ----------
    margin : str
        The model's output on which effects were expected to add up: "prediction", "raw score",
        "probability", "log odds" or "log prediction".
    variance : float
        The variance of that output over the rows.

    Examples
    --------
    >>> import numpy as np
    >>> from permutant import interactions
    >>> X = np.random.default_rng(0).normal(size=(4000, 3))
    >>> result = interactions(lambda X: X[:, 0] * X[:, 1] + X[:, 2], X, random_state=0)
    >>> result.pairs
    [('x0', 'x1'), ('x0', 'x2'), ('x1', 'x2')]
    >>> result.strength.round()
    array([1., 0., 0.])
    """

    _schema: ClassVar[type[Document]] = schema.Interactions
    _naming_columns: ClassVar[tuple[str, ...]] = ("first", "second")
    _answer: Answer
    _pairs: tuple[tuple[str, str], ...]
    margin: Margin
    variance: float
    _n_left_out: int

    @property
    def question(self) -> str:
        """The question that these numbers answer."""
        return self._answer.question

    @property
    def pairs(self) -> list[tuple[str, str]]:
        """The names of each pair's features. Pass it as `pairs` to measure the same ones again."""
        return list(self._pairs)

    @property
    def strength(self) -> Floats:
        """The total interaction index of each pair, in the squared units of the `margin`."""
        return frozen(self._answer.estimate.means)

    @property
    def shares(self) -> Floats:
        """Each strength over the `variance`. Pairs can overlap, so these need not add up to one."""
        return frozen(self.strength / (self.variance or np.nan))

    @property
    def standard_error(self) -> Floats:
        """The error from having these rows and not others, or NaN if there are too few."""
        return frozen(self._answer.standard_errors)

    @property
    def n_rows(self) -> int:
        """How many rows were swapped."""
        return self._answer.scope.n_rows

    @property
    def engine(self) -> str:
        """What evaluated the final model."""
        return self._answer.provenance.engine.name

    def interval(self, level: float = 0.95) -> Floats:
        """Return a confidence interval for each strength in this fitted model.

        Parameters
        ----------
        level : float, default=0.95
            The share of samples for which it should hold the true value.

        Returns
        -------
        ndarray of shape (n_pairs, 2)
            The lower and the upper end. With too few rows, NaN and a warning.
        """
        level = check_fraction("level", level)
        if note := self._answer.no_interval_note or self._answer.few_groups_note:
            warnings.warn(note, UserWarning, stacklevel=2)
        return self._interval(level)

    def top(self, k: int = 10) -> list[tuple[str, str]]:
        """Return the `k` strongest pairs, strongest first, but none of strength zero."""
        k, strength = check_count("k", k, 0, np.iinfo(np.int64).max), self.strength
        return [self._pairs[at] for at in self._answer.order[:k] if strength[at] > 0]

    def plot(  # type: ignore[override]
        self, ax: Any = None, *, kind: Literal["map", "interval"] = "map", top: int = MOST_PAIRED
    ) -> Any:
        """Draw the strengths, with the question as the caption.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            By default, that of a new figure.
        kind : {"map", "interval"}, default="map"
            A heat map of feature against feature, or the strongest pairs with their intervals.
        top : int, default=20
            The most features in the map, or the most pairs.

        Returns
        -------
        matplotlib.axes.Axes
        """
        check_choice("kind", kind, ("map", "interval"))
        if kind == "interval":
            return draw_chart(self._chart(), ax, kind, top)
        return draw_heat_map(self._heat_map(check_count("top", top, 2, MOST_DRAWN)), ax)

    def _interval(self, level: float) -> Floats:
        return self._answer.interval(level).clip(0)

    @property
    def _left_out_note(self) -> str | None:
        if not self._n_left_out:
            return None
        count = MOST_PAIRED + self._n_left_out
        return f"Only the {MOST_PAIRED} most sensitive of {count:,} features were paired."

    @property
    def _caption(self) -> str:
        return " ".join(filter(None, [self.question, self._left_out_note]))

    def _columns(self) -> dict[str, Any]:
        (first, second), (lower, upper) = zip(*self._pairs, strict=True), self._interval(0.95).T
        return {
            "first": list(first),
            "second": list(second),
            "strength": self.strength.copy(),
            "standard_error": self.standard_error.copy(),
            "lower": lower,
            "upper": upper,
            "share": self.shares.copy(),
        }

    def _sheet(self) -> Sheet:
        answer, strength, intervals = self._answer, self.strength, self._interval(0.95)
        order = answer.order[strength[answer.order] > 0]
        shown, shares = order[:_MOST_LISTED], self.shares
        scale = Scale.of_intervals(intervals[shown], strength[shown])
        rows = [
            [
                *self._pairs[at],
                scale.number(strength[at]),
                scale.interval(intervals[at]),
                format_share(shares[at], 1),
            ]
            for at in shown
        ]
        n_zero, n_hidden = len(strength) - len(order), len(order) - len(shown)
        variance = format_number(self.variance)
        notes = [
            f"{counted(n_hidden, 'weaker pair')} are in to_frame()." if n_hidden else None,
            f"{n_zero:,} of {counted(len(strength), 'pair')} showed no interaction."
            if n_zero
            else None,
            f"The output is the {self.margin}. A share is of its variance, {variance} "
            f"({counted(self.n_rows, 'row')}, {self.engine} engine).",
            self._left_out_note and f"{self._left_out_note} Pass pairs='all' for the others.",
            answer.dependence_note,
            answer.no_interval_note or answer.few_groups_note,
        ]
        header = ["feature", "with", "strength", "95% interval", "share"]
        return Sheet(self.question, header, rows, notes)

    def _chart(self) -> Chart:
        answer = self._answer
        return Chart(
            self._caption,
            answer.provenance.quantity,
            answer.names,
            answer.order,
            self.strength,
            self._interval(0.95),
            title=answer.provenance.title,
        )

    def _heat_map(self, top: int) -> HeatMap:
        """Put the features in the order of their strongest pair."""
        provenance = self._answer.provenance
        names = list(dict.fromkeys(name for at in self._answer.order for name in self._pairs[at]))
        places = {name: at for at, name in enumerate(names[:top])}
        values = np.full((len(places), len(places)), np.nan)
        for (first, second), strength in zip(self._pairs, self.strength, strict=True):
            if first in places and second in places:
                values[places[first], places[second]] = strength
                values[places[second], places[first]] = strength
        title = provenance.title + some_of(len(places), len(names))
        return HeatMap(title, self._caption, provenance.quantity, [*places], [*places], values)

    def _to_document(self, record: Record) -> Document:
        return schema.Interactions(
            record=record,
            pairs=self.pairs,
            margin=self.margin,
            variance=stored(self.variance),
            n_left_out=self._n_left_out,
            **self._answer.to_parts(),
        )

    @classmethod
    def _from_document(cls, document: schema.Interactions) -> Self:
        answer, variance = Answer.from_document(document), restored(document.variance)
        n_left_out = int(document.n_left_out)
        return cls(answer, tuple(document.pairs), document.margin, variance, n_left_out)


def interactions_result(strengths: Strengths, scope: Scope) -> Interactions:
    """Take the scope of the single features."""
    names, columns = scope.feature_names, scope.feature_columns
    pairs = tuple((names[first], names[second]) for first, second in strengths.pairs)
    joined = [sorted(columns[first] + columns[second]) for first, second in strengths.pairs]
    scope = scope.with_features(Features(list(map(" and ".join, pairs)), joined))
    answer = Answer.of(strengths.evaluation, scope, "interactions")
    return Interactions(answer, pairs, strengths.margin, strengths.variance, strengths.n_left_out)
