"""Hands each metric that Rust knows to Rust."""

import math
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import config_context, metrics
from sklearn.utils.multiclass import type_of_target

from .. import _core
from .._inputs.arguments import core_context
from .._inputs.scoring import MetricScorer, targets_for
from .._inputs.targets import Targets
from .._models.default_scorers import pinball_loss
from .._models.model import Model
from .._models.outputs import Channels, Layout, Response
from .odds import fit_odds

# The loss, how its mean becomes a score, and whether each output is a term of its own.
_ERRORS = {
    metrics.mean_squared_error: ("squared", "negated", False),
    metrics.mean_absolute_error: ("absolute", "negated", False),
    metrics.root_mean_squared_error: ("squared", "negated_root", True),
    metrics.r2_score: ("squared", "explained", True),
}
# The weight of a class's true count, against its predicted count, in the score's divisor.
_TRUTH_SHARES = {metrics.precision_score: 0.0, metrics.recall_score: 1.0, metrics.f1_score: 0.5}
_ON_LABELS = (
    metrics.accuracy_score,
    metrics.balanced_accuracy_score,
    metrics.fbeta_score,
    *_TRUTH_SHARES,
)
_ON_CHANCES = (metrics.log_loss, metrics.brier_score_loss)
_PINBALL = (metrics.mean_pinball_loss, pinball_loss)
_LOSSES = (
    *_ON_CHANCES,
    *_PINBALL,
    *(function for function in _ERRORS if function is not metrics.r2_score),
)
_MOST_GUESSED_CLASSES = 50


def response_of(scorer: MetricScorer, model: Model) -> Response:
    """Return what scikit-learn's scorer would ask of the model."""
    method = next(filter(model.has, scorer.methods), None)
    if method is None:
        raise ValueError(
            f"scoring {scorer.name!r} needs the model's {' or '.join(scorer.methods)} method, "
            f"which {type(model.given).__name__} does not have."
        )
    if scorer.reading != "as given":
        return Response(method, reading=scorer.reading)
    # The default Brier score and ROC AUC also read the `predict` of a model that has no other.
    if method == "predict" and (len(scorer.methods) == 1 or model.task == "classifier"):
        return Response(
            method, is_labels=model.task == "classifier" or scorer.function in _ON_LABELS
        )
    classes = model.classes if model.task in ("classifier", None) else None
    has_outputs = model.targets.values.shape[1] > 1
    if isinstance(classes, list) and not scorer.is_default and _are_indicators(classes):
        return Response(method, -1)
    if has_outputs or classes is None or isinstance(classes, list) or len(classes) != 2:
        return Response(method)
    if scorer.pos_label is None:
        return Response(method, 1)
    if scorer.pos_label not in classes.tolist():
        raise ValueError(
            f"scoring {scorer.name!r} takes pos_label={scorer.pos_label!r} for the positive class, "
            f"but the classes are {classes.tolist()}. Give pos_label to make_scorer."
        )
    return Response(method, classes.tolist().index(scorer.pos_label))


def _are_indicators(classes: list[NDArray[Any]]) -> bool:
    """Tell if each output is one label, for which scikit-learn keeps only the last probability."""
    is_table = len({len(each) for each in classes}) == 1
    return is_table and type_of_target(np.array(classes)) == "multilabel-indicator"


def sees_tails(scorer: MetricScorer) -> bool:
    """Tell if the score depends on how close to zero or one a probability is."""
    return scorer.function not in (*_ERRORS, metrics.brier_score_loss)


def sees_ties(scorer: MetricScorer) -> bool:
    """Tell if the score may jump when a prediction moves by one rounding step."""
    return scorer.function not in (*_ERRORS, *_PINBALL, *_ON_CHANCES)


def bind_metric(
    scorer: MetricScorer,
    model: Model,
    layout: Layout,
    baseline: Channels,
    matched: set[Hashable] | None = None,
) -> _core.Metric | None:
    """Return the metric in Rust, or None if it has to run in Python.

    `matched` collects the cases that need no second check on the same targets.
    """
    if scorer.part:
        return None
    binder, targets = _Binder(scorer, model, layout, baseline), targets_for(scorer, model.targets)
    if scorer.is_default and scorer.function is metrics.brier_score_loss:
        return binder.brier_over_classes()
    if scorer.is_default:
        _refuse_labels(layout, baseline, targets.values)
    if scorer.function is metrics.roc_auc_score:
        _refuse_one_class(targets.values, targets.weights)
    if scorer.function in _ERRORS and layout.width != targets.values.shape[1]:
        raise ValueError(
            f"y has {targets.values.shape[1]} column(s), but the model predicts {layout.width} "
            f"value(s) a row, which scoring {scorer.name!r} cannot compare."
        )
    bind = _BINDERS.get(scorer.function)
    if bind is None or (scorer.sign < 0) != (scorer.function in _LOSSES):
        return None
    case = None if matched is None else _case_of(scorer, layout, baseline)
    if matched and case in matched:
        metric = bind(binder, **scorer.keywords)
        if metric and math.isfinite(metric.baseline_score):
            return metric
    # scikit-learn has the last word on what is valid, and on every case that is not mirrored here.
    expected = _score_in_sklearn(scorer, targets, layout.restore(baseline))
    metric = bind(binder, **scorer.keywords)
    tolerance = 1e-4 if np.float32 in (layout.dtype, targets.values.dtype) else 1e-9
    if not metric or not math.isclose(
        metric.baseline_score, expected, rel_tol=tolerance, abs_tol=tolerance / 1e3
    ):
        return None
    if matched is not None:
        matched.add(case)
    return metric


def _case_of(scorer: MetricScorer, layout: Layout, baseline: Channels) -> Hashable:
    """Return what decides, beside the targets, how scikit-learn treats the predictions."""
    own = baseline[layout.channels]
    pairs = zip(layout.codebooks, own, strict=False)
    labels = tuple(frozenset(book.decode(np.unique(codes)).tolist()) for book, codes in pairs)
    are_chances = scorer.function in _ON_CHANCES and own.min() >= 0 and own.max() <= 1
    sum_to_one = layout.width > 1 and np.allclose(own.sum(axis=0), 1)
    return id(scorer), layout.shape, layout.dtype, labels, are_chances, sum_to_one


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


class _Binder:
    """One method for each family of metrics. It returns None for keywords that it does not know."""

    def __init__(
        self, scorer: MetricScorer, model: Model, layout: Layout, baseline: Channels
    ) -> None:
        self.scorer, self.model, self.layout = scorer, model, layout
        self.y, weights = model.targets.values, targets_for(scorer, model.targets).weights
        self.basis = (baseline, np.ones(len(self.y)) if weights is None else weights)
        self.channels = (layout.channels.start, layout.channels.stop)

    def error(self, multioutput: Any = "uniform_average", **unknown: Any) -> _core.Metric | None:
        if unknown or self.layout.codebooks or str(multioutput) != "uniform_average":
            return None
        loss, mean, by_output = _ERRORS[self.scorer.function]
        truth, first = self.y.T.astype(np.float64, copy=False), self.channels[0]
        terms = [(*self.channels, truth)]
        if by_output:
            terms = [(first + at, first + at + 1, truth[at : at + 1]) for at in range(len(truth))]
        return _core.Metric.of_losses(loss, mean, terms, self.basis)

    def pinball(
        self, alpha: float = 0.5, levels: Any = None, **unknown: Any
    ) -> _core.Metric | None:
        if unknown or self.layout.codebooks:
            return None
        shape = (self.layout.width, len(self.y))
        terms = [(*self.channels, np.broadcast_to(self.y.T.astype(np.float64), shape))]
        levels = [alpha] * self.layout.width if levels is None else levels
        return _core.Metric.of_losses("pinball", "negated", terms, self.basis, levels=levels)

    def accuracy(self, **unknown: Any) -> _core.Metric | None:
        if unknown or len(self.layout.codebooks) != self.y.shape[1]:
            return None
        pairs = zip(self.layout.codebooks, self.y.T, strict=True)
        truth = np.array([book.encode(labels) for book, labels in pairs], dtype=np.float64)
        return _core.Metric.of_losses(
            "mismatch", "one_minus", [(*self.channels, truth)], self.basis
        )

    def counts(
        self,
        average: Any = "binary",
        pos_label: Any = 1,
        zero_division: Any = "warn",
        beta: Any = None,
        **unknown: Any,
    ) -> _core.Metric | None:
        if unknown or self.y.shape[1] != 1 or zero_division not in ("warn", 0, 1):
            return None
        if average == "micro":
            return self.accuracy()
        if self.scorer.function is metrics.balanced_accuracy_score:
            average, share = "balanced", 1.0
        else:
            share = _TRUTH_SHARES[self.scorer.function] if beta is None else 1 - 1 / (1 + beta**2)
        if len(self.layout.codebooks) != 1 or average not in (
            "binary",
            "macro",
            "weighted",
            "balanced",
        ):
            return None
        (book,) = self.layout.codebooks
        classes = book.encode(self.y[:, 0])
        positive = book[pos_label] if average == "binary" else 0
        counted = (share, float(zero_division == 1))
        return _core.Metric.of_labels(
            counted, average, positive, self.channels[0], classes, self.basis
        )

    def chances(
        self, labels: Any = None, pos_label: Any = None, **unknown: Any
    ) -> _core.Metric | None:
        if unknown or self.y.shape[1] != 1 or self.layout.dtype.kind != "f":
            return None
        terms = [(*self.channels, self._classes(labels, pos_label)[np.newaxis].astype(np.float64))]
        if self.scorer.function is metrics.log_loss:
            margin = float(np.finfo(self.layout.dtype).eps)
            return _core.Metric.of_losses("log", "negated", terms, self.basis, margin)
        loss = "squared" if self.layout.width == 1 else "brier"
        return _core.Metric.of_losses(loss, "negated", terms, self.basis)

    def ranks(
        self,
        average: Any = "macro",
        multi_class: str = "ovr",
        pos_label: Any = None,
        **unknown: Any,
    ) -> _core.Metric | None:
        is_binary = self.layout.width == 1
        known = is_binary or (multi_class == "ovr" and average in ("macro", "weighted"))
        if unknown or not known or self.y.shape[1] != 1 or self.layout.codebooks:
            return None
        curve = "roc" if self.scorer.function is metrics.roc_auc_score else "precision"
        classes = self._classes(None, self.scorer.pos_label)
        by_prevalence = average == "weighted" and not is_binary
        return _core.Metric.of_ranks(
            curve, by_prevalence, self.channels, classes, self.basis, core_context(1)
        )

    def brier_over_classes(self) -> _core.Metric:
        classes, (first, stop) = self.model.classes, self.channels
        if not isinstance(classes, list) and self.y.shape[1] == self.layout.width > 1:
            # One probability for each of several labels.
            truth = self.y.T.astype(np.float64)
            by_label = [(first + at, first + at + 1, truth[[at]]) for at in range(len(truth))]
            return self._without_shift(by_label) or _core.Metric.of_losses(
                "squared", "negated", [(first, stop, truth)], self.basis
            )
        has_own_classes = hasattr(self.model.estimator, "classes_")
        if not has_own_classes and set(classes.tolist()) <= set(range(max(2, stop - first))):
            # The labels are positions among the probabilities, and some may not occur.
            classes = np.arange(max(2, stop - first))
        by_output = classes if isinstance(classes, list) else [classes]
        is_binary = self.layout.width == 1 and len(by_output[0]) == 2
        if len(by_output) != self.y.shape[1] or not (
            is_binary or sum(map(len, by_output)) == self.layout.width
        ):
            raise ValueError(
                "y does not match the shape of the model's probabilities. Pass scoring."
            )
        terms = []
        for known, labels in zip(by_output, self.y.T, strict=True):
            end = min(stop, first + len(known))
            unseen = (
                {*labels.tolist()} - {*known.tolist()}
                if self.model.is_refit and not is_binary
                else []
            )
            positions = _positions(labels, np.array([*known.tolist(), *unseen], dtype=object))
            terms.append((first, end, positions[np.newaxis]))
            first += len(known)
        return self._without_shift(terms) or _core.Metric.of_losses(
            "squared" if is_binary else "brier", "negated", terms, self.basis
        )

    def _without_shift(self, terms: list[Any]) -> _core.Metric | None:
        """Return the Brier score with shifted odds undone, or None if they are not shifted."""
        baseline, weights = self.basis
        if not self.scorer.undoes_shifted_odds:
            return None
        fits = [
            fit_odds(baseline[first:stop], truth[0].astype(np.intp), weights)
            for first, stop, truth in terms
        ]
        if not any(fit.is_shifted for fit in fits):
            return None
        odds = [(fit.factors.tolist(), fit.sensitivity.ravel().tolist()) for fit in fits]
        return _core.Metric.of_losses("brier", "negated", terms, self.basis, odds=odds)

    def _classes(self, labels: Any, pos_label: Any) -> NDArray[np.uint32]:
        """Encode y as scikit-learn's metrics do: in sorted order, or by being the positive."""
        y = self.y[:, 0]
        if self.layout.width == 1 and pos_label is not None:
            return (y == pos_label).astype(np.uint32)
        if labels is None and y.dtype.kind in "biuf":
            return np.searchsorted(np.unique(y), y).astype(np.uint32)
        known = sorted(set(y.tolist() if labels is None else labels))
        return _positions(y, np.array(known, dtype=object)).astype(np.uint32)


def _positions(labels: NDArray[Any], classes: NDArray[Any]) -> NDArray[np.float64]:
    position = {label: at for at, label in enumerate(classes.tolist())}
    try:
        return np.fromiter(map(position.__getitem__, labels.tolist()), np.float64, len(labels))
    except KeyError as error:
        raise ValueError(
            f"y has the label {error}, but the model's classes are {list(position)[:20]}."
        ) from None


_BINDERS: dict[Any, Callable[..., _core.Metric | None]] = {
    **dict.fromkeys(_ERRORS, _Binder.error),
    **dict.fromkeys(_ON_LABELS, _Binder.counts),
    **dict.fromkeys(_ON_CHANCES, _Binder.chances),
    **dict.fromkeys(_PINBALL, _Binder.pinball),
    metrics.accuracy_score: _Binder.accuracy,
    metrics.roc_auc_score: _Binder.ranks,
    metrics.average_precision_score: _Binder.ranks,
}
