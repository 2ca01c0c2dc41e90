"""What each metric needs from the model, and how exactly."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.multiclass import type_of_target

from .._inputs.targets import Targets
from .._models.engines import Needs
from .._models.model import Model
from .._models.outputs import Response
from .concordance import concordance_index
from .scorers import MetricScorer
from .table import KNOWN_METRICS


def needs_of(scorers: Collection[MetricScorer], model: Model, targets: Targets) -> Needs:
    reads = set(map(what_it_reads, scorers))
    return Needs(
        [response_of(scorer, model, targets) for scorer in scorers],
        sees_ties=not reads <= {"values", "probabilities", "log probabilities"},
        sees_tails=not reads <= {"values", "probabilities"},
    )


def what_it_reads(scorer: MetricScorer) -> str | None:
    if scorer.compared_with_itself and scorer.compared_with_itself.is_labels:
        return "labels"
    known = KNOWN_METRICS.get(scorer.function)
    return known.reads if known else None


def classes_of(model: Model, targets: Targets) -> Any:
    """Return the model's classes. A model that has none is taken to sort those of y."""
    return np.unique(targets.values) if model.classes is None else model.classes


def response_of(scorer: MetricScorer, model: Model, targets: Targets) -> Response:
    """Return what scikit-learn's scorer would ask of the model."""
    if scorer.compared_with_itself:
        return scorer.compared_with_itself
    return replace(_response_of(scorer, model, targets), class_scores=scorer.class_scores)


def _response_of(scorer: MetricScorer, model: Model, targets: Targets) -> Response:
    method = next(filter(model.has, scorer.methods), None)
    if method is None:
        raise ValueError(
            f"scoring {scorer.name!r} needs the model's {' or '.join(scorer.methods)} method, "
            f"which {type(model.given).__name__} does not have."
        )
    # A survival model may call itself a classifier.
    if scorer.reading != "as given" or scorer.function is concordance_index:
        return Response(method, reading=scorer.reading)
    # The default Brier score and ROC AUC also read the `predict` of a model that has no other.
    if method == "predict" and (len(scorer.methods) == 1 or model.task == "classifier"):
        is_labels = model.task == "classifier" or what_it_reads(scorer) == "labels"
        return Response(method, is_labels=is_labels)
    if model.task not in ("classifier", None):
        return Response(method)
    classes = classes_of(model, targets)
    if isinstance(classes, list):
        return Response(method, -1 if not scorer.is_default and _are_indicators(classes) else None)
    if targets.values.shape[1] > 1 or len(classes) != 2:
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
