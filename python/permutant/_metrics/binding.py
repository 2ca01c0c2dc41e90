"""Hands a metric to Rust, once Rust has given scikit-learn's score for the untouched rows."""

import math
from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import config_context, metrics

from .. import _core
from .._inputs.arguments import check_count
from .._inputs.data import Data
from .._inputs.targets import Targets
from .._models.model import Model
from .._models.objectives import objective_of
from .._models.outputs import Channels, Layout
from .builders import Inputs, change_from_baseline, concordance, ndcg
from .concordance import concordance_index
from .default_brier import RustMetric, default_brier
from .responses import classes_of, what_it_reads
from .scorers import MetricScorer, takes_weights, targets_for
from .table import KNOWN_METRICS, pinball_at_levels

_MOST_GUESSED_CLASSES = 50
_MOST_CHECKED_VALUES = 1 << 20
# No single row can make these invalid.
_FOR_ANY_NUMBERS = (
    *(metrics.mean_squared_error, metrics.root_mean_squared_error, metrics.r2_score),
    *(metrics.mean_absolute_error, metrics.mean_pinball_loss),
)


def bind_metric(
    scorer: MetricScorer,
    model: Model,
    data: Data,
    layout: Layout,
    baseline: Channels,
    checked: set[Hashable] | None = None,
) -> RustMetric | None:
    """Return the metric in Rust, or None if it has to run in Python.

    `checked` collects the cases that need no second check on the same targets.
    """
    if scorer.compared_with_itself:
        return RustMetric(change_from_baseline(layout, baseline, data.scored_weights))
    known = KNOWN_METRICS.get(scorer.function)
    if known is None or (scorer.sign < 0) != known.is_loss or _counts_unscored_rows(scorer, data):
        return None
    targets = data.only_scored(targets_for(scorer, data.targets))
    weights = np.broadcast_to(1.0, data.n_rows) if targets.weights is None else targets.weights
    inputs = Inputs(targets.values, weights, layout, baseline, scorer.pos_label, data.groups)
    if scorer.function is metrics.ndcg_score and layout.width == 1:
        # scikit-learn's function takes a query as one row, so it cannot check this.
        return RustMetric(_by_query(scorer, inputs))
    if scorer.function is concordance_index:
        return RustMetric(concordance(inputs, objective_of(model.given).is_time))
    if scorer.is_default and scorer.function is metrics.brier_score_loss:
        classes = classes_of(model, targets)
        return default_brier(scorer, inputs, model, data, classes)
    _refuse_what_does_not_fit(scorer, inputs, targets)
    case = None if checked is None else _case_of(scorer, layout, baseline)
    if checked and case in checked:
        metric = known.build(inputs, **scorer.keywords)
        if metric and math.isfinite(metric.baseline_score):
            return RustMetric(metric)
    if baseline.size > _MOST_CHECKED_VALUES and _agrees_on_some_rows(scorer, inputs, targets):
        metric = known.build(inputs, **scorer.keywords)
        if metric and math.isfinite(metric.baseline_score):
            return RustMetric(metric)
    # scikit-learn has the last word on what is valid, and on every case that is not mirrored here.
    if data.is_scored is None or _hides_rows_by_weight(scorer):
        expected = _score_in_sklearn(scorer, targets, layout.restore(baseline))
    else:
        rows = np.flatnonzero(data.is_scored)
        scored = targets_for(scorer, data.targets).take(rows)
        expected = _score_in_sklearn(scorer, scored, layout.restore(baseline[:, rows]))
    metric = known.build(inputs, **scorer.keywords)
    if not metric or not _agrees(metric, expected, inputs):
        return None
    if checked is not None:
        checked.add(case)
    return RustMetric(metric)


def _agrees(metric: _core.Metric, expected: float, inputs: Inputs) -> bool:
    tolerance = 1e-4 if np.float32 in (inputs.layout.dtype, inputs.y.dtype) else 1e-9
    return math.isclose(metric.baseline_score, expected, rel_tol=tolerance, abs_tol=tolerance / 1e3)


def _agrees_on_some_rows(scorer: MetricScorer, inputs: Inputs, targets: Targets) -> bool:
    """Check a metric on a sample, since scikit-learn would make several copies of all rows."""
    rows = np.flatnonzero(inputs.weights)[:: 1 + inputs.baseline.size // _MOST_CHECKED_VALUES]
    if scorer.function not in _FOR_ANY_NUMBERS or len(rows) < 2:
        return False
    baseline = inputs.baseline.take(rows, axis=1)
    some = replace(inputs, y=inputs.y[rows], weights=inputs.weights[rows], baseline=baseline)
    expected = _score_in_sklearn(scorer, targets.take(rows), inputs.layout.restore(baseline))
    metric = KNOWN_METRICS[scorer.function].build(some, **scorer.keywords)
    return metric is not None and _agrees(metric, expected, inputs)


def _hides_rows_by_weight(scorer: MetricScorer) -> bool:
    """Weights keep every class in view, but not all of scikit-learn's metrics take them."""
    is_median = scorer.function is metrics.median_absolute_error
    return takes_weights(scorer) and scorer.keywords.get("multi_class") != "ovo" and not is_median


def _by_query(scorer: MetricScorer, inputs: Inputs) -> _core.Metric:
    if inputs.groups is None:
        raise ValueError("NDCG is a mean over queries. Pass groups, with the query of each row.")
    k = scorer.keywords.get("k")
    if k is not None:
        check_count("k", k, 1, np.iinfo(np.int32).max)
    if (metric := ndcg(inputs, **scorer.keywords)) is None:
        raise ValueError("NDCG by query takes one relevance for each row, and no keyword but k.")
    return metric


def _counts_unscored_rows(scorer: MetricScorer, data: Data) -> bool:
    """Tell if a weight of zero would not hide a row. A macro average still counts its class."""
    if data.is_scored is None or scorer.keywords.get("average") != "macro":
        return False
    labels = data.targets.values[:, 0]
    return set(labels[data.is_scored].tolist()) != set(labels.tolist())


def _refuse_what_does_not_fit(scorer: MetricScorer, inputs: Inputs, targets: Targets) -> None:
    layout, n_outputs = inputs.layout, inputs.y.shape[1]
    if scorer.is_default:
        _refuse_labels(layout, inputs.baseline, inputs.y)
    if scorer.function is metrics.roc_auc_score:
        _refuse_one_class(inputs.y, targets.weights)
    compares_values = what_it_reads(scorer) == "values" and scorer.function is not pinball_at_levels
    if compares_values and layout.width != n_outputs:
        raise ValueError(
            f"y has {n_outputs} column(s), but the model predicts {layout.width} value(s) a row, "
            f"which scoring {scorer.name!r} cannot compare."
        )


def _case_of(scorer: MetricScorer, layout: Layout, baseline: Channels) -> Hashable:
    """Return what decides, beside the targets, how scikit-learn treats the predictions."""
    own = baseline[layout.channels]
    pairs = zip(layout.codebooks, own, strict=False)
    labels = tuple(frozenset(book.decode(np.unique(codes)).tolist()) for book, codes in pairs)
    reads_probabilities = what_it_reads(scorer) in ("probabilities", "log probabilities")
    are_probabilities = reads_probabilities and own.min() >= 0 and own.max() <= 1
    sum_to_one = layout.width > 1 and np.allclose(own.sum(axis=0), 1)
    return id(scorer), layout.shape, layout.dtype, labels, are_probabilities, sum_to_one


def _score_in_sklearn(scorer: MetricScorer, targets: Targets, predictions: NDArray[Any]) -> float:
    """Call one of its own metrics, which are slow to unwrap pandas and to check a signature."""
    is_plain = isinstance(getattr(targets.y, "dtype", None), np.dtype) and hasattr(
        targets.y, "iloc"
    )
    if scorer.function is metrics.log_loss and getattr(predictions, "ndim", 0) == 2:
        # An engine's sums can be a few steps further from one than older releases let pass.
        totals = predictions.sum(axis=1, keepdims=True)
        predictions = predictions / totals if np.abs(totals - 1).max() < 1e-12 else predictions
    with config_context(skip_parameter_validation=None if scorer.keywords else True):
        return scorer(
            np.asarray(targets.y) if is_plain else targets.y, predictions, **targets.keywords
        )


def _refuse_labels(layout: Layout, baseline: Channels, y: NDArray[Any]) -> None:
    """Squared error is only a guess for a function, and a wrong one if it predicts classes."""
    predicted = baseline[layout.channels]
    looks_like_labels = (
        bool(layout.codebooks) or y.dtype.kind in "SUT" or isinstance(y.flat[0], str)
    )
    if not looks_like_labels and (predicted == np.round(predicted)).all():
        labels, classes = np.unique(predicted), np.unique(y)
        few = len(classes) <= min(_MOST_GUESSED_CLASSES, len(y) // 2)
        looks_like_labels = few and len(labels) >= 3 and bool(np.isin(labels, classes).all())
    if looks_like_labels:
        raise ValueError(
            "The model's output or y looks like class labels, for which squared error means "
            "nothing. Pass scoring, such as 'accuracy' or 'neg_mean_squared_error'."
        )


def _refuse_one_class(y: NDArray[Any], weights: NDArray[np.float64] | None) -> None:
    counted = y if weights is None else y[weights > 0]
    if (counted == counted[0]).all(axis=0).any():
        raise ValueError("y has only one class among the scored rows, so ROC AUC is not defined.")
