"""Reads scikit-learn's linear models and GLMs."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.linear_model import LinearRegression

from ..._compat import PLS_SCALES_ITS_INPUT
from ..._core import Step
from ..._inputs.tables import Table
from ..classes import is_exactly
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
    Unsupported,
    linear_model,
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


def is_linear(model: Any) -> bool:
    """Tell if its scores are `X @ coef_.T + intercept_`."""
    return is_exactly(model, "sklearn", _NAMES)


def coefficients_of(model: Any) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return a row of coefficients and an intercept for each score."""
    coefficients = model.coef_.toarray() if sparse.issparse(model.coef_) else model.coef_
    coefficients = np.atleast_2d(coefficients)
    return coefficients, np.broadcast_to(np.ravel(model.intercept_), len(coefficients))


def regression(coefficients: NDArray[Any], intercepts: NDArray[Any]) -> LinearRegression:
    """Return a model with these scores, as if it had been fitted."""
    model = LinearRegression()
    model.coef_, model.intercept_ = coefficients, intercepts
    return model


def _read_partial_least_squares(
    model: Any, table: Table, responses: Sequence[Response]
) -> NativeModel:
    coefficients = model.coef_ / model._x_std if PLS_SCALES_ITS_INPUT else model.coef_
    intercepts = model.intercept_ - coefficients @ model._x_mean
    return _read(regression(coefficients, intercepts), table, responses)


def _read(model: Any, table: Table, _: Sequence[Response]) -> NativeModel:
    coefficients, intercepts = coefficients_of(model)
    float32 = table.is_float32 and coefficients.dtype == np.float32
    if hasattr(model, "classes_"):
        if len(coefficients) != (1 if len(model.classes_) == 2 else len(model.classes_)):
            raise Unsupported("it predicts several labels for each row")
        probabilities = _probabilities(model, len(coefficients), float32)
        links = Links.of_classifier(len(coefficients), probabilities, float32=float32)
    else:
        links = Links(predict=_inverse_link(model), float32=float32)
    return linear_model(coefficients, intercepts, links, table)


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


READERS: dict[str, Reader] = {
    **dict.fromkeys(_NAMES, _read),
    **dict.fromkeys(("PLSRegression", "PLSCanonical", "CCA"), _read_partial_least_squares),
}
