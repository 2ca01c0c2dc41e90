"""The default metric for probabilities: the Brier score over the model's own classes."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _core
from .._inputs.data import Data
from .._inputs.row_dependence import FEWEST_LABELS, INDEPENDENT
from .._models.model import Model
from .._stats.odds import Correction, OddsShift, count_labels, fit_odds
from .builders import Inputs, LossTerm, OfValues, brier_loss, positions
from .scorers import MetricScorer


@dataclass(frozen=True)
class RustMetric:
    """A metric in Rust that is bound to y and to the baseline predictions."""

    metric: _core.Metric
    odds: OddsShift | None = None
    unadjusted: _core.Metric | None = None
    """The same metric on the model's own probabilities, if shifted odds are undone."""
    corrections: tuple[Correction, ...] = ()
    """One for each output, if shifted odds are undone."""


def default_brier(
    scorer: MetricScorer, inputs: Inputs, model: Model, data: Data, classes: Any
) -> RustMetric:
    if not isinstance(classes, list) and inputs.y.shape[1] == inputs.layout.width > 1:
        # One probability for each of several labels.
        truth = inputs.y.T.astype(np.float64)
        channel = inputs.layout.channel
        terms = [LossTerm(brier_loss(1), channel(at), truth[[at]]) for at in range(len(truth))]
        plain = OfValues(_core.ValueLoss.SQUARED)(inputs)
        assert plain is not None
    else:
        terms = _term_for_each_output(inputs, model, classes)
        plain = inputs.of_losses(terms, _core.Mean.NEGATED)
    if not scorer.undoes_shifted_odds:
        return RustMetric(plain)
    dependence, weights = data.dependence or INDEPENDENT, inputs.weights
    # A fold of a few groups has odds of its own, which would be mistaken for the model's shift.
    if dependence.is_declared and count_labels(weights, dependence) < FEWEST_LABELS:
        weights = data.lending_weights
    fits = scorer.fitted_odds or [
        fit_odds(
            inputs.baseline[term.channels],
            term.truth[0].astype(np.intp),
            weights,
            dependence,
            scorer.odds_are_shifted,
        )
        for term in terms
    ]
    odds = OddsShift.of(fits)
    if not odds.is_shifted:
        return RustMetric(plain, odds)
    corrected, corrections = [], []
    for term, fit in zip(terms, fits, strict=True):
        own = inputs.baseline[term.channels]
        loss = _core.Loss.corrected_brier(fit.factors, fit.sensitivity)
        corrected.append(term._replace(loss=loss))
        corrections.append(Correction(fit, own, term.truth[0]))
    metric = inputs.of_losses(corrected, _core.Mean.NEGATED)
    return RustMetric(metric, odds, plain, tuple(corrections))


def _term_for_each_output(inputs: Inputs, model: Model, classes: Any) -> list[LossTerm]:
    width, first = inputs.layout.width, inputs.layout.channels.start
    if model.classes is None and set(classes.tolist()) <= set(range(max(2, width))):
        # The labels are positions among the probabilities, and some may not occur.
        classes = np.arange(max(2, width))
    by_output = classes if isinstance(classes, list) else [classes]
    is_binary = width == 1 and len(by_output[0]) == 2
    if len(by_output) != inputs.y.shape[1] or not (is_binary or sum(map(len, by_output)) == width):
        raise ValueError("y does not match the shape of the model's probabilities. Pass scoring.")
    loss, terms = brier_loss(1) if is_binary else _core.Loss.brier(), []
    for known, labels in zip(by_output, inputs.y.T, strict=True):
        may_be_unseen = model.is_refit and not is_binary
        unseen = {*labels.tolist()} - {*known.tolist()} if may_be_unseen else set()
        truth = positions(labels, np.array([*known.tolist(), *unseen], dtype=object))
        channels = slice(first, first + min(width, len(known)))
        terms.append(LossTerm(loss, channels, truth[np.newaxis]))
        first += len(known)
    return terms
