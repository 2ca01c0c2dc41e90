"""Lets metrics of labels and of probabilities read a neural network, which gives only scores."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._inputs.data import Data
from .._inputs.tables import Batch
from .._models.model import Model
from .._models.modules.class_scores import ClassScores, Wanted
from .._models.outputs import Outputs, Response
from .scorers import MetricKey, MetricScorer, Scorer


def reading_class_scores(
    scorers: dict[MetricKey, Scorer], model: Model, data: Data
) -> dict[MetricKey, Scorer]:
    """Tell each scorer that needs it how to get labels or probabilities from the network."""
    wanted = {key: each for key, scorer in scorers.items() if (each := _wanted_by(scorer))}
    if not model.is_network or not wanted or data.targets.y is None:
        return scorers
    outputs, y = Outputs([Response("predict")]), data.targets.values
    scores = outputs.predict(model, data.table, Batch.untouched(data.table.all_rows))
    if next(iter(outputs.layouts.values())).dtype.kind != "f":
        return scorers
    are_logits = bool(scores.min() < 0 or scores.max() > 1)
    is_exclusive = len(scores) > 1 and (y.shape[1] == 1 or bool((y.sum(axis=1) == 1).all()))
    labels = _labels(y, max(2, len(scores))) if y.shape[1] == 1 else None
    changed = {
        key: replace(
            scorer, class_scores=ClassScores(wanted[key], are_logits, is_exclusive, labels)
        )
        for key, scorer in scorers.items()
        if key in wanted and isinstance(scorer, MetricScorer)
    }
    return scorers | changed


def _wanted_by(scorer: Scorer) -> Wanted | None:
    # A default metric has been chosen to fit the output.
    if not isinstance(scorer, MetricScorer) or scorer.is_default or scorer.reading != "as given":
        return None
    if "decision_function" in scorer.methods:
        return "ranks"
    if "predict_proba" in scorer.methods:
        return "probabilities"
    is_of_labels = getattr(scorer.function, "__module__", "") == "sklearn.metrics._classification"
    return "labels" if is_of_labels else None


def _labels(y: np.ndarray[Any, Any], n_classes: int) -> tuple[Any, ...]:
    """Return the label of each score: its position, or else that of y's sorted labels."""
    labels = np.unique(y).tolist()
    if len(labels) == n_classes:
        return tuple(labels)
    if set(labels) <= set(range(n_classes)):
        return tuple(range(n_classes))
    raise ValueError(
        f"y has {len(labels)} distinct labels, but the network scores {n_classes} classes. "
        "Number the labels from 0, as for its training."
    )
