"""The values of `scoring` that suit each task. None stands for the model's own `score`."""

import numpy as np
from sklearn.metrics import get_scorer_names, make_scorer, mean_pinball_loss


def _mean_top_chance(y, chances, sample_weight=None):
    top = np.maximum(chances, 1 - chances) if chances.ndim == 1 else chances.max(axis=1)
    return np.average(top.astype(float), weights=sample_weight)


def _opaque_accuracy(model, X, y, sample_weight=None):
    return np.average(np.ravel(model.predict(X)) == y, weights=sample_weight)


_ERRORS = [
    None,
    None,
    "r2",
    "explained_variance",
    "neg_mean_squared_error",
    "neg_root_mean_squared_error",
    "neg_mean_absolute_error",
    "neg_median_absolute_error",
    make_scorer(mean_pinball_loss, alpha=0.8, greater_is_better=False),
]
_CLASSES = [
    None,
    None,
    "accuracy",
    "balanced_accuracy",
    "f1_macro",
    "matthews_corrcoef",
    "neg_log_loss",
    "neg_log_loss",
    "neg_brier_score",
    make_scorer(_mean_top_chance, response_method="predict_proba"),
]
_BY_TASK = {
    "regression": [*_ERRORS, "neg_max_error"],
    "positive": [*_ERRORS, "neg_mean_absolute_percentage_error", "neg_mean_poisson_deviance"],
    "outputs": _ERRORS,
    "binary": [*_CLASSES, "roc_auc", "roc_auc", "average_precision", "f1", "recall"],
    "multiclass": [*_CLASSES, "roc_auc_ovr", "roc_auc_ovr", "roc_auc_ovo", "precision_weighted"],
    "multilabel": [None, "accuracy", "f1_micro", "roc_auc", "average_precision"],
    "outliers": ["accuracy", "f1", "roc_auc", "average_precision"],
    "survival": [None],
}


def draw_scoring(dice, task, is_bare_booster, is_defined):
    """Return a metric for which `is_defined` holds, if a few draws find one."""
    choices = _BY_TASK[task]
    if is_bare_booster:
        choices = [scoring for scoring in choices if scoring is not None]
    elif task in ("binary", "multiclass"):
        choices = [*choices, _opaque_accuracy]
    # Old releases of scikit-learn lack some of the names.
    known = get_scorer_names()
    choices = [each for each in choices if not isinstance(each, str) or each in known]
    draws = [dice.pick(choices) for _ in range(3)]
    return next(filter(is_defined, draws), draws[0])


def draw_weights(dice, n_rows):
    """Return the name of a kind of weights, and the weights."""
    weights = {
        "real": dice.rng.exponential(size=n_rows),
        "counts with zeros": dice.rng.integers(4, size=n_rows),
    }
    kind = dice.pick(["none", "none", "none", *weights])
    return kind, weights.get(kind)
