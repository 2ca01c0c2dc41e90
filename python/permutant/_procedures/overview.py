"""What a report says of the model and the target, with scores that its reader already knows."""

import math
import warnings
from dataclasses import dataclass, replace

import numpy as np
from sklearn import metrics

from .._evaluate.evaluator import Evaluator
from .._metrics.responses import what_it_reads
from .._metrics.scorers import MetricKey, MetricScorer, Scorer, parse_scorer
from .._models.classes import final_step
from .._models.model import Model
from .._models.objectives import objective_of
from .best_constant import score_best_constant

# More labels than this may be people or accounts, which a saved report must not name.
_MOST_NAMED_CLASSES = 10
_OF_TWO_CLASSES = (metrics.roc_auc_score, metrics.average_precision_score)


@dataclass(frozen=True)
class FamiliarScore:
    scoring: str
    score: float
    error: float
    constant: float
    """The score of the best constant prediction, or NaN."""


@dataclass(frozen=True)
class Target:
    """How y is distributed, under the rows' weights. What does not apply to it is empty or NaN."""

    name: str | None
    class_names: tuple[str, ...] = ()
    class_shares: tuple[float, ...] = ()
    """From the largest down."""
    mean: float = math.nan
    deviation: float = math.nan


@dataclass(frozen=True)
class Overview:
    model: str
    target: Target
    scores: tuple[FamiliarScore, ...]
    is_weighted: bool


def name_of_model(model: Model) -> str:
    given, last = model.given, final_step(model.given)
    name = getattr(last, "__name__", type(last).__name__)
    if model.is_function and hasattr(last, "__name__"):
        return "Python function" if name == "<lambda>" else f"Python function {name}"
    return name if last is given else f"{name} in a {type(given).__name__}"


def describe_target(evaluator: Evaluator, name: str | None) -> Target:
    targets, target = evaluator.data.targets, Target(name)
    if targets.y is None or targets.values.shape[1] > 1:
        return target
    y = targets.values[:, 0]
    if _has_classes(evaluator):
        labels, codes = np.unique(y, return_inverse=True)
        sizes = np.bincount(codes, targets.weights)
        order = np.argsort(-sizes, kind="stable")
        names = labels[order].tolist() if len(labels) <= _MOST_NAMED_CLASSES else []
        shares = (sizes[order] / sizes.sum()).tolist()
        return replace(target, class_names=tuple(map(str, names)), class_shares=tuple(shares))
    if y.dtype.kind not in "biuf" or objective_of(evaluator.model.given).is_cox:
        return target
    mean = np.average(y.astype(np.float64), weights=targets.weights)
    variance = np.average((y - mean) ** 2, weights=targets.weights)
    return replace(target, mean=float(mean), deviation=math.sqrt(variance))


def familiar_scores(evaluator: Evaluator, target: Target, seed: int) -> tuple[FamiliarScore, ...]:
    """Score the model by the usual metrics of its task, other than the evaluator's own."""
    (own,) = evaluator.scorers.values()
    usual = _usual_scorers(evaluator, own, len(target.class_shares))
    scorers: dict[MetricKey, Scorer] = {each.name: each for each in usual if each.name != own.name}
    if not scorers:
        return ()
    evaluator = replace(evaluator.with_checked_order(), scorers=scorers)
    scores = []
    with warnings.catch_warnings():
        # The user did not ask for these metrics.
        warnings.simplefilter("ignore")
        for key, evaluation in evaluator.score(seed).items():
            score = evaluation.estimate.baseline
            error = score.spread.errors[0] if evaluation.estimate.has_errors else math.nan
            constant = score_best_constant(replace(evaluator, scorers={None: scorers[key]}), seed)
            scores.append(FamiliarScore(scorers[key].name, score.value, float(error), constant))
    return tuple(scores)


def _has_classes(evaluator: Evaluator) -> bool:
    (scorer,) = evaluator.scorers.values()
    if evaluator.data.targets.values.dtype.names:
        return False
    if evaluator.model.task is not None or not isinstance(scorer, MetricScorer):
        return evaluator.model.task == "classifier"
    reads_classes = what_it_reads(scorer) in ("labels", "probabilities", "log probabilities")
    return reads_classes or scorer.function in _OF_TWO_CLASSES


def _usual_scorers(evaluator: Evaluator, own: Scorer, n_classes: int) -> list[Scorer]:
    model, y = evaluator.model, evaluator.data.targets.y
    reads = what_it_reads(own) if isinstance(own, MetricScorer) else None
    names: list[str] = []
    if n_classes > 1 and model.task == "classifier":
        gives_scores = model.has("predict_proba") or model.has("decision_function")
        is_binary = n_classes == 2 and (model.classes is None or len(model.classes) == 2)
        names += ["roc_auc"] if is_binary and gives_scores else []
        names += ["accuracy", "balanced_accuracy"] if model.has("predict") else []
    elif n_classes == 2 and isinstance(own, MetricScorer) and reads != "labels":
        # A function has one output, which the evaluator's own metric tells how to read.
        return [MetricScorer("roc_auc", metrics.roc_auc_score, 1, own.methods, reading=own.reading)]
    elif y is not None and not n_classes and _predicts_means(evaluator, own, reads):
        names += ["r2", "neg_mean_absolute_error", "neg_root_mean_squared_error"]
    return [parse_scorer(name) for name in names]


def _predicts_means(evaluator: Evaluator, own: Scorer, reads: str | None) -> bool:
    model = evaluator.model
    if own.name == "neg_mean_pinball_loss" or evaluator.data.targets.values.dtype.names:
        return False
    is_usual = model.task == "regressor" and objective_of(model.given).kind == "usual"
    return is_usual or reads == "values"
