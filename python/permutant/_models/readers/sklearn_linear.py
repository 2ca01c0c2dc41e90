"""Reads scikit-learn's linear models and GLMs."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from ... import _core
from ..._core import Step
from ..._inputs.tables import Table
from ..native import (
    EXP,
    FLOAT32,
    SIGMOID,
    SIGMOID_FLOAT32,
    SOFTMAX,
    SOFTMAX_FLOAT32,
    Chain,
    Links,
    NativeModel,
    Reader,
    Setup,
    Unsupported,
)
from ..outputs import Response

_WITH_CV = (
    *("Ridge", "Lasso", "ElasticNet", "Lars", "LassoLars", "OrthogonalMatchingPursuit"),
    *("MultiTaskLasso", "MultiTaskElasticNet", "RidgeClassifier", "LogisticRegression"),
)
_GLMS = ("PoissonRegressor", "GammaRegressor", "TweedieRegressor")
_NAMES = (
    *_WITH_CV,
    *(name + "CV" for name in _WITH_CV),
    *_GLMS,
    *("LinearRegression", "LassoLarsIC", "BayesianRidge", "ARDRegression", "HuberRegressor"),
    *("QuantileRegressor", "TheilSenRegressor", "SGDRegressor", "PassiveAggressiveRegressor"),
    *("LinearSVR", "SGDClassifier", "Perceptron", "PassiveAggressiveClassifier", "LinearSVC"),
    "LinearDiscriminantAnalysis",
)


def _read(model: Any, table: Table, _: Sequence[Response]) -> NativeModel:
    coefficients = model.coef_.toarray() if sparse.issparse(model.coef_) else model.coef_
    coefficients = np.atleast_2d(coefficients)
    intercepts = np.broadcast_to(np.ravel(model.intercept_), len(coefficients)).tolist()
    float32 = table.is_float32 and coefficients.dtype == np.float32
    if hasattr(model, "classes_"):
        if len(coefficients) != (1 if len(model.classes_) == 2 else len(model.classes_)):
            raise Unsupported("it predicts several labels for each row")
        probabilities = _probabilities(model, len(coefficients), float32)
        links = Links.of_classifier(len(coefficients), probabilities, float32=float32)
    else:
        links = Links(predict=_inverse_link(model))

    def build(setup: Setup) -> _core.Native:
        exact = coefficients.astype(np.float64, copy=False)
        return _core.Native.linear(exact, intercepts, table.is_float32, setup)

    return NativeModel(build, links, table.chunks(), float32)


def _inverse_link(model: Any) -> Chain:
    if type(model).__name__ not in _GLMS:
        return ()
    link = type(model._base_loss.link).__name__
    if link not in ("IdentityLink", "LogLink"):
        raise Unsupported(f"its link {link} is unknown")
    return EXP if link == "LogLink" else ()


def _probabilities(model: Any, n_scores: int, float32: bool) -> Chain | None:
    sigmoid, rounding = (SIGMOID_FLOAT32, FLOAT32) if float32 else (SIGMOID, ())
    softmax = SOFTMAX_FLOAT32 if float32 else SOFTMAX
    one_against_rest = sigmoid if n_scores == 1 else (*sigmoid, Step.normalize(float32), *rounding)
    if type(model).__name__ != "SGDClassifier":
        scheme = _multiclass_scheme(model)
        if scheme == "ovr" or (n_scores == 1 and scheme == "auto"):
            return one_against_rest
        # A softmax of a score and its negative is the sigmoid of twice the score.
        return (Step.multiply(2), *sigmoid) if n_scores == 1 else softmax
    if model.loss == "log_loss":
        return one_against_rest
    if model.loss == "modified_huber" and n_scores == 1:
        return (Step.add(1), Step.divide(2), Step.clip())
    return None


def _multiclass_scheme(model: Any) -> str:
    """Return "ovr", "multinomial" or "auto". Only older logistic regressions have the choice."""
    scheme = getattr(model, "multi_class", "auto")
    if scheme in ("ovr", "multinomial"):
        return scheme
    return "ovr" if getattr(model, "solver", None) == "liblinear" else "auto"


READERS: dict[str, Reader] = dict.fromkeys(_NAMES, _read)
