"""Decides which of a model's outputs the screening test reads, and what it holds it against."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

import numpy as np

from .._evaluate.evaluation import MetricUsed
from .._inputs.survival import read_survival
from .._inputs.targets import Targets
from .._metrics.responses import classes_of, response_of, what_it_reads
from .._metrics.scorers import MetricScorer
from .._models.classes import final_step
from .._models.model import Model
from .._models.objectives import objective_of
from .._models.outputs import Channels, Layout, Response
from .._stats.intervals import Floats
from .._stats.screening_targets import centred_by_query, martingale_residuals, quantile_hits
from .screening_swaps import Swapper

Predicted = Literal["mean", "probability", "score", "quantile", "survival", "ranking"]


@dataclass(frozen=True)
class Comparison:
    predicted: Predicted
    target: Floats
    """y or what stands in for it, with one row for each output."""
    n_free_outputs: int

    @property
    def is_on_scale(self) -> bool:
        """Whether the predictions estimate the target itself."""
        return self.predicted in ("mean", "probability")


def choose_response(
    model: Model, targets: Targets, scorers: Collection[MetricScorer]
) -> Response | None:
    """Return the output that says most about y, whatever the metric, or None if there is none."""
    if targets.y is None:
        return None
    if model.task == "classifier":
        classes = classes_of(model, targets)
        is_binary = not isinstance(classes, list) and targets.values.shape[1] == 1
        is_binary = is_binary and len(classes) == 2
        for method in filter(model.has, ("predict_proba", "decision_function")):
            return Response(method, 1 if is_binary else None)
        return Response("predict", is_labels=True) if model.has("predict") else None
    if model.task != "regressor":
        # Only the metric tells how to read such a model, as with the scores of an outlier detector.
        responses = (response_of(scorer, model, targets) for scorer in scorers)
        if response := next((each for each in responses if not each.is_labels), None):
            return response
    return Response("predict") if model.has("predict") else None


def compare(swapper: Swapper) -> Comparison | None:
    """Return what to hold the predictions against, or None if their shape fits nothing in y."""
    evaluator, response, layout = swapper.evaluator, swapper.response, swapper.layout
    model, targets, queries = evaluator.model, evaluator.data.targets, evaluator.data.groups
    scorers, predictions = evaluator.metric_scorers.values(), swapper.predictions
    objective, y, width = objective_of(model.given), _numbers_or_none(targets), layout.width
    if layout.codebooks:
        return _of_predicted_labels(targets, layout)
    if model.task == "classifier":
        return _of_classes(model, targets, response, layout, predictions)
    if width == 1 and (survival := read_survival(targets.values, is_signed=objective.is_cox)):
        return Comparison("survival", martingale_residuals(*survival)[np.newaxis], 1)
    if y is not None and len(y) == 1:
        if objective.kind == "ranks" and width == 1:
            centred = y if queries is None else centred_by_query(y[0], queries)[np.newaxis]
            return Comparison("ranking", centred, 1)
        levels = objective.levels
        if objective.kind == "unknown":
            levels = next((MetricUsed.of(scorer).levels for scorer in scorers), ())
        if len(levels) == width:
            return Comparison("quantile", quantile_hits(y[0], levels), width)
    if y is not None and len(y) == width and response.positive is None:
        reads_values = any(what_it_reads(scorer) == "values" for scorer in scorers)
        is_mean = objective.kind in ("usual", "unknown")
        is_mean = is_mean and (model.task == "regressor" or reads_values)
        return Comparison("mean" if is_mean else "score", y, width)
    if model.task == "regressor" or targets.values.dtype.names:
        return None
    return _of_classes(model, targets, response, layout, predictions)


def _numbers_or_none(targets: Targets) -> Floats | None:
    """Return y with one row for each output, if it is numbers."""
    values = targets.values
    if values.dtype.kind not in "biufO" or isinstance(values.flat[0], str):
        return None
    try:
        return values.T.astype(np.float64)
    except (TypeError, ValueError):
        return None


def _of_predicted_labels(targets: Targets, layout: Layout) -> Comparison | None:
    """Labels come as codes, which are ordered only if there are two."""
    books = layout.codebooks
    if len(books) != targets.values.shape[1] or any(len(book) != 2 for book in books):
        return None
    pairs = zip(books, targets.values.T, strict=True)
    is_second = [labels == list(book)[1] for book, labels in pairs]
    return Comparison("score", np.array(is_second, np.float64), len(books))


def _of_classes(
    model: Model, targets: Targets, response: Response, layout: Layout, predictions: Channels
) -> Comparison | None:
    """Mark, for each output, the rows of the class that it is about."""
    y, classes, width = targets.values, classes_of(model, targets), layout.width
    n_free = width
    if layout.list_widths and isinstance(classes, list) and len(classes) == y.shape[1]:
        marks = np.hstack([y[:, [at]] == each for at, each in enumerate(classes)])
        n_free = width - len(classes)
    elif y.shape[1] > 1:
        marks = y == 1
    elif width == 1 and len(classes) == 2:
        marks = y == classes[0 if response.positive == 0 else 1]
    elif model.classes is None and len(classes) < width and np.isin(classes, range(width)).all():
        # Some classes are absent from these rows, and the labels are the outputs' positions.
        marks, n_free = y == np.arange(width), width - 1
    else:
        marks, n_free = y == classes, width - 1
    # One score for each pair of three classes has as many outputs as there are classes.
    is_by_pair = response.method == "decision_function" and _scores_pairs(model) and width > 1
    if marks.shape[1] != width or is_by_pair:
        return None
    are_probabilities = response.method != "decision_function"
    are_probabilities &= predictions.min() >= -1e-4 and predictions.max() <= 1 + 1e-4
    predicted: Predicted = "probability" if are_probabilities else "score"
    return Comparison(predicted, marks.T.astype(np.float64), max(1, n_free))


def _scores_pairs(model: Model) -> bool:
    return getattr(final_step(model.given), "decision_function_shape", None) == "ovo"
