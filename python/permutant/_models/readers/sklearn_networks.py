"""Reads scikit-learn's multi-layer perceptrons."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ... import _core
from ..._core import Activation, Comparison
from ..._inputs.tables import Table
from ..native import (
    EXP,
    FLOAT32,
    SIGMOID,
    SIGMOID_FLOAT32,
    SOFTMAX,
    SOFTMAX_FLOAT32,
    Links,
    NativeModel,
    Reader,
    Setup,
    Unsupported,
    linear_model,
)
from ..outputs import Response
from .vectors import Kernel, Term, as_floats, kernel_model, vector_model

_ACTIVATIONS = {
    "identity": Activation.IDENTITY,
    "relu": Activation.RELU,
    "tanh": Activation.TANH,
    "logistic": Activation.LOGISTIC,
}
# The engine fills each layer up to 64 units.
_FEWEST_UNITS = 24
# What the model spends on a unit beside the matrix product, in multiplications.
_WORK_OF_UNIT = 40


def _read(model: Any, table: Table, responses: Sequence[Response]) -> NativeModel:
    weights = [as_floats(each) for each in model.coefs_]
    biases = [each.tolist() for each in model.intercepts_]
    activation = _ACTIVATIONS[model.activation]
    links = _links(model, float32=table.is_float32 and model.coefs_[0].dtype == np.float32)
    if len(weights) == 1:
        return linear_model(weights[0].T, biases[0], links, table)
    if len(weights) == 2:
        # One hidden layer is a kernel machine, whose vectors are the weights of the units.
        units = Kernel(Comparison.PRODUCT, activation, offsets=biases[0])
        term = Term([units], weights[0].T, weights[1], list(range(model.n_outputs_)))
        return kernel_model([term], biases[1], links, table, responses)

    def build(setup: Setup) -> _core.Native:
        layers = list(zip(weights, biases, strict=True))
        return _core.Native.network(layers, activation, table.is_float32, setup)

    n_weights, drawback = sum(each.size for each in weights), _drawback(model, links.float32)
    return vector_model(build, n_weights, links, table, responses, drawback)


def _drawback(model: Any, float32: bool) -> str | None:
    """Compare the work for one swap in a network with two or more hidden layers."""
    first, second, *later = (each.size for each in model.coefs_)
    n_units = sum(map(len, model.intercepts_[:-1]))
    if n_units < _FEWEST_UNITS:
        return "its layers are so narrow"
    # The engine works in double precision, and behind a ReLU on about a third of the second layer.
    ours = (second / 3 if model.activation == "relu" else second) + sum(later)
    if float32 and ours > (first + second + sum(later)) / 2 + _WORK_OF_UNIT * n_units:
        return "wide layers run in single precision"
    return None


def _links(model: Any, *, float32: bool) -> Links:
    rounded, output = FLOAT32 if float32 else (), model.out_activation_
    if not hasattr(model, "classes_"):
        return Links(predict={"identity": (), "exp": EXP}[output], float32=float32)
    if output == "softmax":
        probabilities = SOFTMAX_FLOAT32 if float32 else SOFTMAX
    elif model.n_outputs_ == 1:
        probabilities = SIGMOID_FLOAT32 if float32 else SIGMOID
    else:
        raise Unsupported("it predicts several labels for each row")
    return Links.of_probabilities(model.n_outputs_, (*rounded, *probabilities), float32=float32)


READERS: dict[str, Reader] = dict.fromkeys(("MLPRegressor", "MLPClassifier"), _read)
