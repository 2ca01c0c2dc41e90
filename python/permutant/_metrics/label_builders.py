"""Builds the metrics on counts of labels, by the rules of `builders.py`."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._core import Average, Formula
from .builders import Inputs, LossTerm, accuracy

_AVERAGES = {
    "macro": Average.MACRO,
    "micro": Average.MICRO,
    "weighted": Average.WEIGHTED,
    "balanced": Average.BALANCED,
}


def _true_labels(inputs: Inputs) -> NDArray[np.uint32] | None:
    """Return the codes of each output. Several outputs have to be labels of zero and one."""
    books = inputs.layout.codebooks
    if len(books) != inputs.y.shape[1]:
        return None
    codes = np.array([book.encode(labels) for book, labels in zip(books, inputs.y.T, strict=True)])
    are_marks = all(list(book)[:2] == [0, 1] for book in books) and codes.max() <= 1
    return codes if len(books) == 1 or are_marks else None


def _of_formula(inputs: Inputs, formula: Formula, codes: NDArray[np.uint32]) -> _core.Metric:
    return _core.Metric.of_labels(
        formula,
        first_channel=inputs.layout.channels.start,
        classes=codes,
        baseline=inputs.baseline,
        weights=inputs.weights,
    )


@dataclass(frozen=True)
class OfCounts:
    """Builds a class's hits over a blend of its true count, its predicted count and its hits.

    The three factors add up to one.
    """

    of_truth: float
    of_predicted: float

    def __call__(
        self,
        inputs: Inputs,
        average: Any = "binary",
        pos_label: Any = 1,
        zero_division: Any = "warn",
        **unknown: Any,
    ) -> _core.Metric | None:
        codes = _true_labels(inputs)
        if unknown or codes is None or zero_division not in ("warn", 0, 1):
            return None
        counted = self.of_truth, self.of_predicted, float(zero_division == 1)
        if average == "samples":
            loss = _core.Loss.wrong_labels(counted)
            term = LossTerm(loss, inputs.layout.channels, codes.astype(np.float64))
            return inputs.of_losses([term], _core.Mean.ONE_MINUS)
        if average == "micro" and len(codes) == 1 and self.of_truth + self.of_predicted == 1:
            return accuracy(inputs)
        if average not in ("binary", *_AVERAGES):
            return None
        joined = _AVERAGES.get(average) or Average.only(inputs.layout.codebooks[0][pos_label])
        return _of_formula(inputs, Formula.by_class(counted, joined), codes)


def balanced_accuracy(inputs: Inputs, **unknown: Any) -> _core.Metric | None:
    return None if unknown else OfCounts(1.0, 0.0)(inputs, average="balanced")


def f_beta(inputs: Inputs, beta: float, **keywords: Any) -> _core.Metric | None:
    of_predicted = 1 / (1 + beta**2)
    return OfCounts(1 - of_predicted, of_predicted)(inputs, **keywords)


def matthews(inputs: Inputs, **unknown: Any) -> _core.Metric | None:
    codes = _true_labels(inputs)
    return None if unknown or codes is None else _of_formula(inputs, Formula.MATTHEWS, codes)


def likelihood_ratio(inputs: Inputs, *, is_positive: bool) -> _core.Metric | None:
    codes = _true_labels(inputs)
    if codes is None or len(book := inputs.layout.codebooks[0]) != 2:
        return None
    negative, positive = (book[label] for label in sorted(book))
    formula = Formula.positive_ratio(positive) if is_positive else Formula.negative_ratio(negative)
    return _of_formula(inputs, formula, codes)
