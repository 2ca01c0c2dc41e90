"""Reads scikit-learn's support vector machines, kernel ridge and Gaussian processes."""

from collections.abc import Sequence
from itertools import combinations, pairwise
from math import sqrt
from typing import Any

import numpy as np
from sklearn.utils.extmath import safe_sparse_dot

from ..._core import Activation, Comparison, Step
from ..._inputs.tables import Table
from ..classes import is_exactly
from ..native import Links, NativeModel, Reader, Unsupported, linear_model
from ..outputs import Response
from .vectors import Kernel, Term, as_floats, kernel_model

_SQUARED = Comparison.SQUARED_DIFFERENCE
_MOST_DEGREE = 255


def _read_svm(model: Any, table: Table, responses: Sequence[Response]) -> NativeModel:
    kernel = _named_kernel(model.kernel, model._gamma, model.degree, model.coef0)
    # Unlike the public attributes, these have libsvm's signs also for two classes.
    weights, intercepts = as_floats(model._dual_coef_).T, model._intercept_
    vectors = model.support_vectors_
    if hasattr(model, "classes_"):
        links, shares = _links_of_classifier(model), _shares_of_classes(model, weights)
    else:
        links, shares = _links_of_one_score(model, responses), [(slice(None), weights, [0])]
    if model.kernel == "linear":
        coefficients = np.zeros((len(intercepts), vectors.shape[1]))
        for rows, own_weights, outputs in shares:
            coefficients[outputs] += safe_sparse_dot(own_weights.T, vectors[rows])
        return linear_model(coefficients, intercepts, links, table)
    vectors = as_floats(vectors)
    terms = [Term([kernel], vectors[rows], own, outputs) for rows, own, outputs in shares]
    return kernel_model(terms, intercepts, links, table, responses)


def _shares_of_classes(model: Any, weights: Any) -> list[tuple[slice, Any, list[int]]]:
    """Return runs of support vectors, with their weights and the pairs of classes they serve."""
    pairs = list(combinations(range(len(model.classes_)), 2))
    if len(pairs) == 1:
        return [(slice(None), weights, [0])]
    ends = pairwise([0, *np.cumsum(model.n_support_)])
    return [
        (
            slice(start, end),
            weights[start:end],
            [at for at, pair in enumerate(pairs) if own in pair],
        )
        for own, (start, end) in enumerate(ends)
    ]


def _links_of_classifier(model: Any) -> Links:
    n_classes = len(model.classes_)
    sigmoids = list(zip(model._probA, model._probB, strict=True))
    probabilities = (Step.couple(sigmoids),) if sigmoids else None
    if n_classes == 2:
        return Links((Step.votes(),), probabilities, (Step.multiply(-1),), n_scores=1)
    scores = (Step.votes_and_scores(),) if model.decision_function_shape == "ovr" else ()
    ranked = scores if model.break_ties and scores else (Step.votes(),)
    return Links((*ranked, Step.argmax(n_classes)), probabilities, scores, n_classes)


def _links_of_one_score(model: Any, responses: Sequence[Response]) -> Links:
    if type(model).__name__ != "OneClassSVM":
        return Links(predict=())
    if any(response.is_labels for response in responses):
        return Links.of_classifier(1, None)
    return Links(predict=(Step.above(0.0), Step.multiply(2), Step.add(-1)), decision_function=())


def _read_ridge(model: Any, table: Table, responses: Sequence[Response]) -> NativeModel:
    gamma = 1 / model.n_features_in_ if model.gamma is None else model.gamma
    kernel = _named_kernel(model.kernel, gamma, model.degree, model.coef0)
    weights = as_floats(model.dual_coef_).reshape(len(model.dual_coef_), -1)
    links = Links(predict=(), float32=table.is_float32 and model.X_fit_.dtype == np.float32)
    intercepts = np.zeros(weights.shape[1])
    if model.kernel == "linear":
        return linear_model(safe_sparse_dot(weights.T, model.X_fit_), intercepts, links, table)
    term = Term([kernel], as_floats(model.X_fit_), weights, list(range(len(intercepts))))
    return kernel_model([term], intercepts, links, table, responses)


def _named_kernel(name: Any, gamma: float, degree: float, offset: float) -> Kernel:
    match name:
        case "linear":
            return Kernel(Comparison.PRODUCT, Activation.IDENTITY)
        case "rbf":
            return Kernel(_SQUARED, Activation.DECAY, sqrt(gamma))
        case "laplacian":
            return Kernel(Comparison.ABSOLUTE_DIFFERENCE, Activation.DECAY, gamma)
        case "sigmoid":
            return Kernel(Comparison.PRODUCT, Activation.TANH, sqrt(gamma), offset)
        case "poly" | "polynomial" if degree in range(_MOST_DEGREE + 1):
            return Kernel(Comparison.PRODUCT, Activation.power(int(degree)), sqrt(gamma), offset)
    raise Unsupported(f"its kernel is {name!r}" if isinstance(name, str) else "its kernel is code")


def _read_process(model: Any, table: Table, responses: Sequence[Response]) -> NativeModel:
    weights = model.alpha_.reshape(len(model.alpha_), -1) * model._y_train_std
    vectors, outputs = as_floats(model.X_train_), list(range(weights.shape[1]))
    terms, intercepts = [], np.zeros(len(outputs)) + model._y_train_mean
    for constant, kernels in _as_sum_of_products(model.kernel_):
        if kernels:
            terms.append(Term(kernels, vectors, constant * weights, outputs))
        else:
            intercepts += constant * weights.sum(axis=0)
    links = Links(predict=(), float32=table.is_float32 or model.X_train_.dtype == np.float32)
    return kernel_model(terms, intercepts, links, table, responses)


def _as_sum_of_products(kernel: Any) -> list[tuple[float, list[Kernel]]]:
    """Multiply a Gaussian process's kernel out. Each summand is a constant times some kernels."""
    name = type(kernel).__name__
    match name if is_exactly(kernel, "sklearn", (name,)) else None:
        case "Sum":
            return _as_sum_of_products(kernel.k1) + _as_sum_of_products(kernel.k2)
        case "Product":
            left, right = _as_sum_of_products(kernel.k1), _as_sum_of_products(kernel.k2)
            return [(a * b, ones + others) for a, ones in left for b, others in right]
        case "WhiteKernel":
            # Noise belongs to the training rows, and never reaches a prediction.
            return []
        case "ConstantKernel":
            return [(kernel.constant_value, [])]
        case "DotProduct":
            single = Kernel(Comparison.PRODUCT, Activation.IDENTITY, offsets=kernel.sigma_0**2)
        case "RBF" | "Matern" if getattr(kernel, "nu", np.inf) == np.inf:
            single = _of_distance(Activation.DECAY, 1 / 2, kernel.length_scale)
        case "Matern" if kernel.nu in (0.5, 1.5, 2.5):
            single = _of_distance(
                Activation.matern(int(kernel.nu)), 2 * kernel.nu, kernel.length_scale
            )
        case "RationalQuadratic":
            activation = Activation.rational_quadratic(kernel.alpha)
            single = _of_distance(activation, 1 / (2 * kernel.alpha), kernel.length_scale)
        case _:
            raise Unsupported(f"its kernel holds this {name}, which is not known")
    return [(1.0, [single])]


def _of_distance(activation: Activation, factor: float, length_scales: Any) -> Kernel:
    """Return the kernel of `factor` times the squared distance, counted in length scales."""
    scales = sqrt(factor) / np.squeeze(length_scales).astype(np.float64)
    return Kernel(_SQUARED, activation, scales.tolist())


READERS: dict[str, Reader] = {
    **dict.fromkeys(("SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"), _read_svm),
    "KernelRidge": _read_ridge,
    "GaussianProcessRegressor": _read_process,
}
