"""The heads of calibrated classifiers, and of those with a threshold of their own."""

from typing import Any

import numpy as np

from ..._core import Step
from ..classes import is_exactly
from ..native import FLOAT32, SIGMOID, SOFTMAX, Chain, Unsupported
from ..outputs import Response
from .heads import (
    COMPLEMENT,
    LABELS,
    Head,
    HeadReader,
    Input,
    Threshold,
    each_through,
    fan_out,
    first_method,
    mean_of,
    scores,
    to_labels,
)

# What temperature scaling adds to a probability before it takes the logarithm.
_SMALLEST_PROBABILITY = 1e-12


def _calibrated(model: Any, response: Response, keep_ties: bool) -> Head:
    folds, n_classes = model.calibrated_classifiers_, len(model.classes_)
    sigmoid = (Step.exact_sigmoid(),) if keep_ties else SIGMOID
    inputs = [_calibrated_fold(fold, response.positive, sigmoid) for fold in folds]
    return Head(inputs, (*mean_of(len(folds)), *to_labels(response, n_classes)))


def _calibrated_fold(fold: Any, positive: int | None, sigmoid: Chain) -> Input:
    member, n_classes = fold.estimator, len(fold.classes)
    # Temperature scaling goes by position, and fits its member on codes if the labels are text.
    by_position = fold.method == "temperature" and len(member.classes_) == n_classes
    if not by_position and not np.array_equal(member.classes_, fold.classes):
        raise Unsupported("the classes of a member are not those of the whole")
    method = first_method(member, ("decision_function", "predict_proba"))
    if fold.method == "temperature":
        chain = _temperature(fold.calibrators[0], method, n_classes)
        chain += () if positive is None else (Step.select([positive]),)
    elif n_classes > 2:
        curves = [_curve(each, sigmoid) for each in fold.calibrators]
        chain = (*each_through(curves), Step.normalize(False))
    else:
        of_classes = {None: fan_out([COMPLEMENT, ()]), 0: COMPLEMENT, 1: ()}
        chain = (*_curve(fold.calibrators[0], sigmoid), *of_classes[positive])
    return scores(member, method, n_classes)._replace(chain=chain)


def _curve(calibrator: Any, sigmoid: Chain) -> Chain:
    """Return the way from one class's score to its probability."""
    if is_exactly(calibrator, "sklearn", ("_SigmoidCalibration",)):
        return (Step.multiply(-calibrator.a_), Step.add(-calibrator.b_), *sigmoid)
    is_isotonic = is_exactly(calibrator, "sklearn", ("IsotonicRegression",))
    if not is_isotonic or calibrator.out_of_bounds != "clip":
        raise Unsupported(f"its calibrator {type(calibrator).__name__} is unknown")
    knots, values = calibrator.X_thresholds_, calibrator.y_thresholds_
    rounding = FLOAT32 if knots.dtype == np.float32 else ()
    return (*rounding, Step.interpolate(knots.tolist(), values.tolist()), *rounding)


def _temperature(calibrator: Any, method: str, n_classes: int) -> Chain:
    is_probability = method == "predict_proba"
    first_class = COMPLEMENT if is_probability else (Step.multiply(-1),)
    return (
        *(fan_out([first_class, ()]) if n_classes == 2 else ()),
        *((Step.add(_SMALLEST_PROBABILITY), Step.ln()) if is_probability else ()),
        Step.multiply(float(calibrator.beta_)),
        *SOFTMAX,
    )


def _with_threshold(model: Any, response: Response, _: bool) -> Head:
    member = getattr(model, "estimator_", model.estimator)
    if response != LABELS:
        return Head([Input(member, response)])
    method = model.response_method
    if method == "auto":
        method = first_method(member, ("predict_proba", "decision_function"))
    if hasattr(model, "best_threshold_"):
        value, label = model.best_threshold_, model._curve_scorer._get_pos_label()
    else:
        value, label = model.threshold, model.pos_label
    if isinstance(value, str):
        value = 0.5 if method == "predict_proba" else 0.0
    positive = 1 if label is None else model.classes_.tolist().index(label)
    return Head([Input(member, Response(method, positive))], threshold=Threshold(value, positive))


HEADS: dict[str, HeadReader] = {
    "CalibratedClassifierCV": _calibrated,
    **dict.fromkeys(("FixedThresholdClassifier", "TunedThresholdClassifierCV"), _with_threshold),
}
