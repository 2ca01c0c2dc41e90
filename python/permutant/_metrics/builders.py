"""Builds each family of metrics in Rust. A builder returns None for a case that it does not know.

Each takes the keywords of scikit-learn's function, so any other keyword ends up in `unknown`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._compat import splits_weighted_medians
from .._models.outputs import Channels, Layout
from .._stats.intervals import Floats
from .._threads import ONE_THREAD
from .concordance import bind_concordance


class LossTerm(NamedTuple):
    """One loss on some channels. A metric of losses is the mean of its terms."""

    loss: _core.Loss
    channels: slice
    truth: Floats
    """The true values of each channel, or one row of true classes."""
    constant: list[float] | None = None
    """The best constant for each channel, if the loss is divided by the loss of that."""


@dataclass(frozen=True)
class Inputs:
    """What a metric is built for."""

    y: NDArray[Any]
    """With one column for each output."""
    weights: Floats
    layout: Layout
    baseline: Channels
    pos_label: Any
    groups: NDArray[np.uint32] | None

    def of_losses(self, terms: list[LossTerm], mean: _core.Mean) -> _core.Metric:
        return _core.Metric.of_losses(terms, mean, baseline=self.baseline, weights=self.weights)

    def class_codes(self, labels: Any, pos_label: Any) -> NDArray[np.uint32]:
        """Encode y as scikit-learn's metrics do: in sorted order, or by being the positive."""
        y = self.y[:, 0]
        if self.layout.width == 1 and pos_label is not None:
            return (y == pos_label).astype(np.uint32)
        if labels is None and y.dtype.kind in "biuf":
            return np.searchsorted(np.unique(y), y).astype(np.uint32)
        known = sorted(set(y.tolist() if labels is None else labels))
        return positions(y, np.array(known, dtype=object)).astype(np.uint32)


@dataclass(frozen=True)
class OfValues:
    """Builds the mean of a loss that compares each predicted value with the true one."""

    loss: _core.ValueLoss
    mean: _core.Mean = _core.Mean.NEGATED
    parameter: str | None = None
    """The keyword that holds the loss's parameter: one number, or one for each output."""
    default: float = 0.0
    best_constant: Callable[[Floats, Floats, float], float] | None = None
    """For a D² score: from one output's values, their weights and the parameter."""

    def __call__(self, inputs: Inputs, **keywords: Any) -> _core.Metric | None:
        layout = inputs.layout
        parameters = keywords.pop(self.parameter, self.default) if self.parameter else 0.0
        if (truth := _true_values(inputs, **keywords)) is None:
            return None
        parameters = np.broadcast_to(parameters, layout.width).tolist()
        if self.mean is _core.Mean.NEGATED:
            loss = _core.Loss.of_values(self.loss, parameters)
            return inputs.of_losses([LossTerm(loss, layout.channels, truth)], self.mean)
        # A root or a ratio is taken for each output, before their mean.
        terms = [
            LossTerm(
                _core.Loss.of_values(self.loss, [parameter]),
                layout.channel(at),
                truth[at : at + 1],
                self.best_constant and [self.best_constant(truth[at], inputs.weights, parameter)],
            )
            for at, parameter in enumerate(parameters)
        ]
        return inputs.of_losses(terms, self.mean)


def _true_values(
    inputs: Inputs, multioutput: Any = "uniform_average", **unknown: Any
) -> Floats | None:
    """Return those of each channel, for a metric that is the plain mean over the outputs."""
    if unknown or inputs.layout.codebooks or str(multioutput) != "uniform_average":
        return None
    truth = inputs.y.T.astype(np.float64, copy=False)
    return np.broadcast_to(truth, (inputs.layout.width, len(inputs.y)))


def best_mean(values: Floats, weights: Floats, _: float) -> float:
    return float(np.average(values, weights=weights))


def best_quantile(values: Floats, weights: Floats, level: float) -> float:
    order = np.argsort(values)
    running = weights[order].cumsum()
    return float(values[order[np.searchsorted(running, level * running[-1])]])


_DEVIANCES = {0: _core.ValueLoss.SQUARED, 1: _core.ValueLoss.POISSON, 2: _core.ValueLoss.GAMMA}


def tweedie(
    inputs: Inputs, mean: _core.Mean, power: float = 0, **unknown: Any
) -> _core.Metric | None:
    loss = _DEVIANCES.get(power, _core.ValueLoss.TWEEDIE)  # type: ignore[call-overload]
    return OfValues(loss, mean, "power", power, best_mean)(inputs, **unknown)


@dataclass(frozen=True)
class OfErrors:
    """Builds a summary of the errors that is no mean over rows."""

    summary: _core.Summary

    def __call__(self, inputs: Inputs, **keywords: Any) -> _core.Metric | None:
        if (truth := _true_values(inputs, **keywords)) is None:
            return None
        return _core.Metric.of_errors(
            self.summary,
            first_channel=inputs.layout.channels.start,
            truth=truth,
            baseline=inputs.baseline,
            weights=inputs.weights,
            context=ONE_THREAD.for_rust(),
        )


def median_error(inputs: Inputs, **keywords: Any) -> _core.Metric | None:
    is_weighted = np.ptp(inputs.weights[inputs.weights > 0]) > 0
    if is_weighted and not splits_weighted_medians():
        return None
    return OfErrors(_core.Summary.MEDIAN)(inputs, **keywords)


def change_from_baseline(layout: Layout, baseline: Channels, weights: Floats) -> _core.Metric:
    """Build the mean squared change of the predictions, or the share of labels that change."""
    loss = _core.Loss.of_values(_core.ValueLoss.SQUARED, [0.0] * layout.width)
    loss = _core.Loss.mismatch() if layout.codebooks else loss
    terms = [LossTerm(loss, layout.channels, baseline[layout.channels])]
    return _core.Metric.of_losses(terms, _core.Mean.NEGATED, baseline=baseline, weights=weights)


def accuracy(inputs: Inputs, **unknown: Any) -> _core.Metric | None:
    layout = inputs.layout
    if unknown or len(layout.codebooks) != inputs.y.shape[1]:
        return None
    pairs = zip(layout.codebooks, inputs.y.T, strict=True)
    truth = np.array([book.encode(labels) for book, labels in pairs], dtype=np.float64)
    term = LossTerm(_core.Loss.mismatch(), layout.channels, truth)
    return inputs.of_losses([term], _core.Mean.ONE_MINUS)


def log_loss(inputs: Inputs, **keywords: Any) -> _core.Metric | None:
    if inputs.layout.dtype.kind != "f":
        return None
    margin = float(np.finfo(inputs.layout.dtype).eps)
    return _of_probabilities(inputs, _core.Loss.log(margin), **keywords)


def brier(inputs: Inputs, **keywords: Any) -> _core.Metric | None:
    return _of_probabilities(inputs, brier_loss(inputs.layout.width), **keywords)


def brier_loss(width: int) -> _core.Loss:
    """Return the loss for this many channels. A single one is the probability of class one."""
    if width == 1:
        return _core.Loss.of_values(_core.ValueLoss.SQUARED, [0.0])
    return _core.Loss.brier()


def _of_probabilities(
    inputs: Inputs,
    loss: _core.Loss,
    is_d2: bool = False,
    labels: Any = None,
    pos_label: Any = None,
    **unknown: Any,
) -> _core.Metric | None:
    if unknown or inputs.y.shape[1] != 1 or inputs.layout.dtype.kind != "f":
        return None
    classes, width = inputs.class_codes(labels, pos_label), inputs.layout.width
    term = LossTerm(loss, inputs.layout.channels, classes[np.newaxis].astype(np.float64))
    if not is_d2:
        return inputs.of_losses([term], _core.Mean.NEGATED)
    shares = np.bincount(classes, inputs.weights, max(2, width)) / inputs.weights.sum()
    return inputs.of_losses(
        [term._replace(constant=shares[-width:].tolist())], _core.Mean.EXPLAINED
    )


def top_k(inputs: Inputs, k: int = 2, labels: Any = None, **unknown: Any) -> _core.Metric | None:
    # For the first of two classes, scikit-learn picks a threshold by the range of the scores.
    if unknown or inputs.layout.codebooks or k == inputs.layout.width == 1:
        return None
    truth = inputs.class_codes(labels, None)[np.newaxis].astype(np.float64)
    term = LossTerm(_core.Loss.outside_top(k), inputs.layout.channels, truth)
    return inputs.of_losses([term], _core.Mean.ONE_MINUS)


@dataclass(frozen=True)
class OfRanks:
    """Builds the area under a curve, for each class against the rest."""

    curve: _core.Curve

    def __call__(
        self,
        inputs: Inputs,
        average: Any = "macro",
        multi_class: str = "ovr",
        pos_label: Any = None,
        **unknown: Any,
    ) -> _core.Metric | None:
        is_binary = inputs.layout.width == 1
        is_known = is_binary or average in ("macro", "weighted")
        if unknown or not is_known or inputs.y.shape[1] != 1 or inputs.layout.codebooks:
            return None
        is_by_pair = multi_class == "ovo" and not is_binary
        build = (
            _core.Metric.of_class_pairs
            if is_by_pair
            else partial(_core.Metric.of_ranks, self.curve)
        )
        return build(
            by_prevalence=average == "weighted" and not is_binary,
            channels=inputs.layout.channels,
            classes=inputs.class_codes(None, inputs.pos_label),
            baseline=inputs.baseline,
            weights=inputs.weights,
            context=ONE_THREAD.for_rust(),
        )


def ndcg(inputs: Inputs, k: int | None = None, **unknown: Any) -> _core.Metric | None:
    if unknown or inputs.groups is None or inputs.layout.width != 1 or inputs.y.shape[1] != 1:
        return None
    return _core.Metric.of_queries(
        len(inputs.y) if k is None else k,
        channel=inputs.layout.channels.start,
        queries=inputs.groups,
        gains=inputs.y[:, 0].astype(np.float64),
        baseline=inputs.baseline,
        weights=inputs.weights,
    )


def concordance(inputs: Inputs, predicts_times: bool = False) -> _core.Metric:
    own = inputs.layout.channels
    return bind_concordance(inputs.y, inputs.weights, inputs.baseline, own, predicts_times)


def positions(labels: NDArray[Any], classes: NDArray[Any]) -> Floats:
    """Return each label's position among the classes."""
    position = {label: at for at, label in enumerate(classes.tolist())}
    try:
        return np.fromiter(map(position.__getitem__, labels.tolist()), np.float64, len(labels))
    except KeyError as error:
        raise ValueError(
            f"y has the label {error}, but the model's classes are {list(position)[:20]}."
        ) from None
