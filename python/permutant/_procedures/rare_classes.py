"""Withholds intervals that would rest on a handful of rows of a rare class."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import metrics

from .._evaluate.evaluation import Evaluations
from .._evaluate.evaluator import Evaluator
from .._inputs.survival import read_survival
from .._inputs.tables.base import value_codes
from .._metrics.concordance import concordance_index
from .._metrics.responses import what_it_reads
from .._metrics.scorers import MetricScorer, Scorer
from .._stats.intervals import why_class_is_in_too_few_groups, why_class_is_too_rare

_BY_CLASS = (
    metrics.balanced_accuracy_score,
    metrics.roc_auc_score,
    metrics.average_precision_score,
)


def without_unsafe_intervals(evaluations: Evaluations, evaluator: Evaluator) -> Evaluations:
    """Take the interval from each metric that too few rows of a class decide."""
    # A refit is one of several, which see more rows together.
    classes = None if evaluator.model.is_refit else _classes_of_rows(evaluator)
    if classes is None:
        return evaluations
    has_weight = evaluator.data.scored_weights > 0
    _, classes, counts = np.unique(classes[has_weight], return_inverse=True, return_counts=True)
    groups = evaluator.data.groups
    in_few_groups = (
        None if groups is None else why_class_is_in_too_few_groups(classes, groups[has_weight])
    )
    safe = Evaluations()
    for key, each in evaluations.items():
        by_class = key in evaluator.scorers and _averages_classes(evaluator.scorers[key])
        why = why_class_is_too_rare(counts, each_class_counts=by_class) or in_few_groups
        safe[key] = each.with_estimate(each.estimate.without_interval(why)) if why else each
    return safe


def _classes_of_rows(evaluator: Evaluator) -> NDArray[Any] | None:
    """Return a code for each row's class, if y holds one class for each row."""
    targets, scorers = evaluator.data.targets, evaluator.metric_scorers.values()
    if any(each.function is concordance_index for each in scorers):
        # Few events leave few comparable pairs. Few censored rows do no harm.
        survival = read_survival(targets.values, is_signed=True)
        return survival.events if survival and survival.events.mean() < 0.5 else None
    reads = {what_it_reads(each) for each in scorers if each.function is not metrics.ndcg_score}
    has_classes = evaluator.model.task == "classifier" or reads - {"values", None}
    if not has_classes or targets.y is None or targets.values.shape[1] > 1:
        return None
    return value_codes(np.ascontiguousarray(targets.values[:, 0]))


def _averages_classes(scorer: Scorer) -> bool:
    if not isinstance(scorer, MetricScorer):
        return False
    average = scorer.keywords.get("average")
    return average == "macro" or (average is None and scorer.function in _BY_CLASS)
