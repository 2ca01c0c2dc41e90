"""The result of `segment_importance`."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, Self

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from .._display.canvas import MOST_DRAWN
from .._display.chart import Chart
from .._display.comparison import draw_comparison
from .._display.figures import some_of
from .._display.heat_map import HeatMap, draw_heat_map
from .._display.numbers import Scale, counted, format_share
from .._display.sheets import MOST_ROWS, Sheet, list_some, more_note
from .._inputs.arguments import check_choice, check_count, check_fraction
from .._inputs.segments import Label, Split, SplitKind, as_label
from .._procedures.segments import BySegment
from .._stats.intervals import Floats, Spread
from .._stats.p_values import adjusted
from .._stats.segments import pooled_test
from .answer import Answer
from .base import Record as Made
from .base import Result, chart_of, columns_of, document_of, result_of
from .importance import Importance, answer_of
from .notes import metric_note
from .schema import attribution as schema
from .schema.common import Document, Record
from .scope import Scope

_FDR = 0.05
_MOST_COLUMNS, _MOST_DRAWN_AS_POINTS, _MOST_TOLD = 8, 6, 5


@dataclass(frozen=True, eq=False, repr=False)
class Segments(Result, Mapping[Any, Importance]):
    """An `Importance` for each segment, by its label, and a test of where segments differ.

    It works like a dict. `to_frame` has the columns of an `Importance`, with one row for each
    `segment` and `feature`, and the segment's `n_rows`.

    Examples
    --------
    >>> import numpy as np
    >>> from permutant import segment_importance
    >>> X = np.random.default_rng(0).normal(size=(2000, 3))
    >>> model = lambda X: np.where(X[:, 2] > 0, X[:, 0], X[:, 1])
    >>> side = np.where(X[:, 2] > 0, "right", "left")
    >>> result = segment_importance(model, X, model(X), by=side, features=[0, 1], random_state=0)
    >>> {label: each.top(1) for label, each in result.items()}
    {'left': ['x1'], 'right': ['x0']}
    """

    _schema: ClassVar[type[Document]] = schema.Segments
    _naming_columns: ClassVar[tuple[str, ...]] = ("segment", "feature")
    _kind: SplitKind
    _importances: dict[Label, Importance]
    _differences: Spread
    """Of all features in the first segment, then in the second, and so on."""

    def __getitem__(self, label: Any) -> Importance:
        try:
            return self._importances[as_label(label)]
        except KeyError:
            raise KeyError(f"There is no {self._kind} {label!r}, only {[*self][:20]}.") from None

    def __iter__(self) -> Iterator[Label]:
        return iter(self._importances)

    def __len__(self) -> int:
        return len(self._importances)

    @property
    def question(self) -> str:
        """The question that these numbers answer."""
        answer = self._answers[0]
        each = answer.scope.each
        return (
            f"How much does this fitted model rely on {each} for each {self._kind}? Importance is "
            f"the {answer.provenance.quantity} for that {self._kind} when "
            f"{each.replace('each', 'the', 1)} is shuffled among all rows."
        )

    @property
    def feature_names(self) -> list[str]:
        """The name of each feature or group."""
        return self._answers[0].names

    def differences(
        self, fdr: float = _FDR, *, backend: Literal["pandas", "polars", "pyarrow"] = "pandas"
    ) -> Any:
        """Test whether each feature matters more or less in a segment than in the other rows.

        A segment can differ because the model treats it differently, or only because its features
        have other values. An output is compared with the mean of the other outputs.

        Parameters
        ----------
        fdr : float, default=0.05
            The false discovery rate, over all segments and features (Benjamini-Hochberg).
        backend : {"pandas", "polars", "pyarrow"}, default="pandas"

        Returns
        -------
        DataFrame
            For each `segment` and `feature`: the `difference`, the `lower` and `upper` end of its
            95% interval, the two-sided `p_value`, the `adjusted_p_value` and whether it `differs`.
        """
        fdr = check_fraction("fdr", fdr)
        check_choice("backend", backend, ("pandas", "polars", "pyarrow"))
        (lower, upper), (p_values, by_fdr) = self._intervals.T, self._p_values
        columns = {
            "segment": self._label_of_rows,
            "feature": self.feature_names * len(self),
            "difference": self._differences.centres.copy(),
            "lower": lower,
            "upper": upper,
            "p_value": p_values,
            "adjusted_p_value": by_fdr,
            "differs": by_fdr <= fdr,
        }
        return nw.from_dict(columns, backend=backend).to_native()

    def plot(  # type: ignore[override]
        self, ax: Any = None, *, kind: Literal["interval", "map"] | None = None, top: int = 10
    ) -> Any:
        """Draw the most important features in all segments, with the question as the caption.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            By default, that of a new figure.
        kind : {"interval", "map"}, optional
            Points with their intervals, or a heat map with a dot where a segment clearly differs
            from the rest. By default, points for up to six segments.
        top : int, default=10
            The most features to show.

        Returns
        -------
        matplotlib.axes.Axes
        """
        check_choice("kind", kind, (None, "interval", "map"))
        shown, names = self._order[: check_count("top", top, 1, MOST_DRAWN)], self.feature_names
        title = f"Importance by {self._kind}"
        if kind == "interval" or (kind is None and len(self) <= _MOST_DRAWN_AS_POINTS):
            charts = {
                str(label): replace(chart_of(each), caption=self.question, order=self._order)
                for label, each in self.items()
            }
            return draw_comparison(charts, ax, top, title)
        heat_map = HeatMap(
            title + some_of(len(shown), len(names)),
            f"{self.question} A dot marks a clear difference from the rest.",
            self._answers[0].provenance.quantity,
            [names[at] for at in shown],
            list(map(str, self)),
            self._means.T[shown],
            self._differs.T[shown],
        )
        return draw_heat_map(heat_map, ax)

    @property
    def _answers(self) -> list[Answer]:
        return list(map(answer_of, self._importances.values()))

    @property
    def _means(self) -> Floats:
        """With one row for each segment."""
        return np.array([each.estimate.means for each in self._answers])

    @property
    def _order(self) -> NDArray[np.intp]:
        """The features, by their importance in the segment where they matter most."""
        return np.argsort(-self._means.max(axis=0), kind="stable")

    @property
    def _label_of_rows(self) -> list[Label]:
        # A column of a frame holds one type.
        labels = list(self) if len(set(map(type, self))) == 1 else list(map(str, self))
        return [label for label in labels for _ in self.feature_names]

    @property
    def _is_tested(self) -> NDArray[np.bool_]:
        """A difference has an error if its segment and at least one other have theirs."""
        has_errors = np.array([not each.why_no_interval for each in self._answers])
        return np.repeat(has_errors & (has_errors.sum() > 1), len(self.feature_names))

    @property
    def _intervals(self) -> Floats:
        return np.where(self._is_tested[:, np.newaxis], self._differences.interval(0.95), np.nan)

    @property
    def _p_values(self) -> tuple[Floats, Floats]:
        """Of the differences: as they are, and adjusted for the false discovery rate."""
        is_tested, differences = self._is_tested, self._differences
        is_rounding = np.abs(differences.centres) <= 1e-12 * np.abs(self._means).max()
        p_values = np.where(is_rounding, 1.0, differences.two_sided_test())
        if self._kind != "output":
            own = [each.estimate.spread for each in self._answers]
            sizes = [each.scope.n_rows for each in self._answers]
            p_values = np.maximum(p_values, pooled_test(differences, own, sizes))
        p_values[~is_tested] = np.nan
        by_fdr = p_values.copy()
        by_fdr[is_tested] = adjusted(p_values[is_tested], "bh")
        return p_values, by_fdr

    @property
    def _differs(self) -> NDArray[np.bool_]:
        return (self._p_values[1] <= _FDR).reshape(len(self), -1)

    @property
    def _is_mirrored(self) -> NDArray[np.bool_]:
        """Of two segments, one is lower by just what the other is higher."""
        is_lower = self._differences.centres < 0
        return is_lower & self._differs[::-1].ravel() & (len(self) == 2)

    def _totals(self) -> dict[str, float]:
        return {"n_differences": int(self._differs.sum())}

    def _columns(self) -> dict[str, Any]:
        tables = [columns_of(each) for each in self.values()]
        shared = [name for name in tables[0] if all(name in each for each in tables)]
        numbers = {name: np.concatenate([each[name] for each in tables]) for name in shared[1:]}
        n_rows = np.repeat([each.n_rows for each in self.values()], len(self.feature_names))
        names = {"segment": self._label_of_rows, "feature": self.feature_names * len(self)}
        return names | numbers | {"n_rows": n_rows}

    def _sheet(self) -> Sheet:
        answers, shown, names = self._answers, self._order[:MOST_ROWS], self.feature_names
        means, labels = self._means[:_MOST_COLUMNS], list(map(str, self))
        errors = np.array([each.standard_errors[shown] for each in answers[:_MOST_COLUMNS]])
        scale = Scale.of(means[:, shown], errors)
        rows = [[names[at], *map(scale.number, means[:, at])] for at in shown]
        untested = [
            label for label, each in zip(labels, answers, strict=True) if each.why_no_interval
        ]
        sizes = sorted(each.n_rows for each in self.values())
        in_each = " to ".join(dict.fromkeys(f"{size:,}" for size in (sizes[0], sizes[-1])))
        n_hidden = len(self) - _MOST_COLUMNS
        notes = [
            more_note(len(names)),
            f"{counted(n_hidden, 'more ' + self._kind)} are in to_frame()."
            if n_hidden > 0
            else None,
            f"Each {self._kind} has {in_each} rows ({answers[0].provenance.engine.name} engine).",
            *self._difference_notes(scale),
            f"There is no interval or test for {list_some(untested)}: "
            f"{next(filter(None, (each.why_no_interval for each in answers)))}."
            if untested
            else None,
            metric_note(answers[0].provenance.metric),
            next(filter(None, (each.dependence_note for each in answers)), None),
        ]
        return Sheet(self.question, ["feature", *labels[:_MOST_COLUMNS]], rows, notes)

    def _difference_notes(self, scale: Scale) -> list[str]:
        chart, rate = self._chart(), f"at a false discovery rate of {format_share(_FDR)}"
        if not self._is_tested.any():
            return []
        if not (count := int((self._differs.ravel() & ~self._is_mirrored).sum())):
            return [f"No {self._kind} clearly differs from the rest, {rate}."]
        told = [
            f"{chart.names[at]}: {scale.number(abs(chart.centres[at]))} "
            f"{'higher' if chart.centres[at] > 0 else 'lower'}."
            for at in chart.order[: min(count, _MOST_TOLD)]
        ]
        verb = "is" if count == 1 else "are"
        cause = f"A {self._kind} may differ merely because its features have other values."
        return [
            f"There {verb} {counted(count, 'clear difference')} from the rest, {rate}. "
            f"differences() lists all. The largest {verb}:",
            *told,
            *([] if self._kind == "output" else [cause]),
        ]

    def _chart(self) -> Chart:
        """Chart the differences from the rest, those that pass the test first."""
        differs, centres = self._differs.ravel(), self._differences.centres
        return Chart(
            self.question,
            f"difference from the rest in the {self._answers[0].provenance.quantity}",
            [f"{name} in {label}" for label in self for name in self.feature_names],
            np.lexsort([-np.abs(centres), self._is_mirrored, ~differs]),
            centres,
            self._intervals,
            marked=differs,
            marked_name="clearly different",
            title=f"Differences by {self._kind}",
        )

    def _to_document(self, record: Record) -> Document:
        return schema.Segments(
            record=record,
            split=self._kind,
            labels=list(self),
            importances=list(map(document_of, self.values())),
            differences=schema.Spread(**vars(self._differences)),
        )

    @classmethod
    def _from_document(cls, document: schema.Segments) -> Self:
        importances = (result_of(Importance, each) for each in document.importances)
        saved = document.differences
        differences = Spread(saved.centres, saved.moments, saved.degrees)
        return cls(
            document.split, dict(zip(document.labels, importances, strict=True)), differences
        )


def p_values_of(result: Segments) -> Floats:
    """Return those of the differences, in the order of the chart's rows, or NaN if untested."""
    return result._p_values[0]


def kind_of(result: Segments) -> SplitKind:
    return result._kind


def segments_result(found: BySegment, split: Split, scope: Scope) -> Segments:
    made, importances = Made.now(), {}
    for label, n_rows, evaluation in zip(split.labels, split.sizes, found.evaluations, strict=True):
        method: Any = "importance" if split.kind == "output" else "segment"
        own = (
            replace(scope, n_streamed=n_rows) if scope.n_streamed else replace(scope, n_rows=n_rows)
        )
        answer = Answer.of(evaluation, own, method)
        importances[label] = Importance(answer, _record=made)
    return Segments(split.kind, importances, found.differences, _record=made)
