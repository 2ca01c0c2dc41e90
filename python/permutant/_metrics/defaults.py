"""Chooses the metric that fits what a model predicts, for when `scoring` is None."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import (
    brier_score_loss,
    mean_pinball_loss,
    mean_squared_error,
    ndcg_score,
    roc_auc_score,
)

from .._inputs.data import Data
from .._inputs.survival import read_survival
from .._inputs.tables import Batch
from .._models.classes import final_step
from .._models.model import Model
from .._models.objectives import objective_of
from .._models.outputs import Outputs, Reading, Response
from .own_score import own_scorer
from .scorers import CONCORDANCE, MetricScorer, Scorer, parse_scorer
from .table import pinball_at_levels

_METHODS = ("predict_proba", "predict")

BRIER = MetricScorer(
    "neg_brier_score", brier_score_loss, -1, _METHODS, is_default=True, undoes_shifted_odds=True
)
"""The Brier score over the model's own classes, whatever their type and order."""

GUESSED_SQUARED_ERROR = MetricScorer(
    "neg_mean_squared_error", mean_squared_error, -1, is_default=True
)
"""Squared error for a model that does not tell its task."""

_AUC = MetricScorer("roc_auc", roc_auc_score, 1, _METHODS)
_NDCG = MetricScorer("ndcg", ndcg_score)
# Probabilities in single precision can miss their bounds by this much.
_SLACK = 1e-4


def drop_in_scorer(model: Model, data: Data) -> Scorer:
    """Return the model's `score`, as scikit-learn does, if it has one."""
    if hasattr(model.given, "score"):
        return own_scorer(model, data.targets)
    return fitting_scorer(model, data, is_fitted=True)


def fitting_scorer(model: Model, data: Data, *, is_fitted: bool) -> Scorer:
    """Return the default metric. A model that is still to be fitted is not called."""
    objective, y = objective_of(model.given), data.targets.y
    if objective.kind == "ranks":
        if data.groups is None:
            why = "ranks rows within queries, which X and y do not show"
            raise _needs_scoring(model, why, "Pass scoring, or groups with the query of each row.")
        return _NDCG
    if objective.kind == "quantiles":
        return _pinball_scorer(objective.levels)
    if objective.is_cox:
        return CONCORDANCE
    if objective.kind == "other":
        if hasattr(model.given, "score") and _own_score_fits(model.given):
            return own_scorer(model, data.targets)
        raise _needs_scoring(model, "predicts neither a mean, a quantile nor a probability")
    if y is None:
        if model.task == "outlier_detector" and not hasattr(model.given, "score"):
            raise _needs_scoring(model, "is scored against labels", "Pass y, or scoring.")
        # Only a model without a usual task, such as a clustering, can be scored on X alone.
        is_supervised = model.task in ("classifier", "regressor")
        scores_alone = hasattr(model.given, "score") and not is_supervised
        return own_scorer(model, data.targets) if scores_alone else GUESSED_SQUARED_ERROR
    if data.targets.values.dtype.names:
        if hasattr(model.given, "score"):
            return own_scorer(model, data.targets)
        if read_survival(data.targets.values, is_signed=False):
            return CONCORDANCE
        raise _needs_scoring(model, "has no score method for a y with several fields")
    if model.task == "outlier_detector" or _is_pyod(model):
        return _detector_scorer(model, data)
    if objective.kind == "logits":
        return _scorer_of_logits(model, data)
    gives_probabilities = model.task == "classifier" and model.has("predict_proba")
    if not gives_probabilities and model.task != "regressor":
        if hasattr(model.given, "score"):
            return own_scorer(model, data.targets)
        if model.task == "classifier":
            return parse_scorer("accuracy")
    if objective.kind == "unknown" and is_fitted and (scorer := _scorer_of_outputs(model, data)):
        return scorer
    if gives_probabilities:
        return BRIER
    return parse_scorer("neg_mean_squared_error") if model.task else GUESSED_SQUARED_ERROR


def _needs_scoring(model: Model, why: str, advice: str = "Pass scoring.") -> ValueError:
    name = type(final_step(model.given)).__name__
    return ValueError(f"No default metric fits: this {name} {why}. {advice}")


def _own_score_fits(model: Any) -> bool:
    """Tell if a booster's R² suits it, as when it predicts a mean beside its uncertainty."""
    settings = final_step(model).get_params()
    return "RMSEWithUncertainty" in (settings.get("loss_function"), settings.get("objective"))


def _pinball_scorer(levels: tuple[float, ...]) -> MetricScorer:
    name = "neg_mean_pinball_loss"
    if len(levels) == 1:
        return MetricScorer(name, mean_pinball_loss, -1, keywords={"alpha": levels[0]})
    return MetricScorer(name, pinball_at_levels, -1, keywords={"alpha": levels})


def _is_pyod(model: Model) -> bool:
    return any(cls.__module__.startswith("pyod.") for cls in type(final_step(model.given)).__mro__)


def _detector_scorer(model: Model, data: Data) -> MetricScorer:
    """Return the ROC AUC with which a detector's scores find the outliers among the labels."""
    labels = set(data.targets.values.ravel().tolist())
    if not (labels <= {-1, 1} or labels <= {0, 1}) or not model.has("decision_function"):
        raise _needs_scoring(model, "needs a decision_function, and labels of -1 and 1 or 0 and 1")
    # scikit-learn gives inliers the high scores, and PyOD gives them to outliers.
    outliers_score_high = _is_pyod(model)
    outliers_have_high_label = -1 not in labels
    reading: Reading = "as given" if outliers_score_high == outliers_have_high_label else "negated"
    return replace(_AUC, methods=("decision_function",), reading=reading)


def _scorer_of_logits(model: Model, data: Data, n_outputs: int | None = None) -> MetricScorer:
    """Return ROC AUC for two classes or for separate labels, and Brier after a softmax for more."""
    y = data.targets.values
    if y.shape[1] > 1:
        is_one_hot = y.shape[1] > 2 and (y.sum(axis=1) == 1).all()
        return replace(BRIER, reading="logits") if is_one_hot else _AUC
    n_classes = n_outputs or len(np.unique(y))
    scorer = BRIER if n_classes > 2 else _AUC
    # One column needs no transform, so a native engine can serve it.
    is_one_column = n_outputs == 1 or (n_outputs is None and not model.has("predict_proba"))
    return scorer if is_one_column else replace(scorer, reading="logits")


def _scorer_of_outputs(model: Model, data: Data) -> MetricScorer | None:
    """Look at the predictions for a y of labels. Return None unless they are about classes."""
    y, method = data.targets.values, next(filter(model.has, _METHODS), None)
    is_numeric = y.dtype.kind in "biuf"
    if method is None or (is_numeric and (y != np.floor(y.astype(np.float64))).any()):
        return None
    outputs = Outputs([Response(method)])
    predicted = outputs.predict(model, data.table, Batch.untouched(data.table.all_rows))
    (layout,) = outputs.layouts.values()
    if layout.codebooks or layout.list_widths or not _can_be_about_classes(y, len(predicted)):
        return None
    are_labels = is_numeric and np.isin(predicted, np.unique(y)).all()
    if are_labels and len(predicted) == y.shape[1]:
        return None
    if predicted.min() >= -_SLACK and predicted.max() <= 1 + _SLACK:
        return BRIER
    if is_numeric and len(predicted) == y.shape[1] and _are_means(predicted.T, y):
        return None
    return _scorer_of_logits(model, data, len(predicted))


def _can_be_about_classes(y: NDArray[Any], n_outputs: int) -> bool:
    if y.shape[1] > 1:
        return n_outputs == y.shape[1] and set(y.ravel().tolist()) == {0, 1}
    labels = set(y[:, 0].tolist())
    # Some classes may be absent, if the labels are the positions of the outputs.
    return len(labels) == max(2, n_outputs) or (n_outputs > 1 and labels <= set(range(n_outputs)))


def _are_means(predicted: NDArray[Any], y: NDArray[Any]) -> bool:
    """Tell a regression on two values, which may overshoot them, from logits."""
    y = y.astype(np.float64)
    is_within = y.min() <= predicted.min() and predicted.max() <= y.max()
    return bool(is_within or np.mean((predicted - y) ** 2) < y.var(axis=0).mean())
