"""Reads scikit-learn's naive Bayes, whose log probabilities are sums over columns."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._core import Activation, Comparison, Step
from ..._inputs.tables import Table
from ..native import SOFTMAX, Links, NativeModel, Reader, Unsupported, linear_model
from ..outputs import Response
from .vectors import Kernel, Term, as_floats, kernel_model


def _read_gaussian(model: Any, table: Table, responses: Sequence[Response]) -> NativeModel:
    """Each class is one vector, its mean, with a scale of its own for each column."""
    if model.var_.dtype == np.float16:
        raise Unsupported("it computes in half precision")
    means, variances = as_floats(model.theta_), as_floats(model.var_)
    with np.errstate(divide="ignore"):
        scales = 1 / np.sqrt(variances)
        intercepts = np.log(model.class_prior_) - np.log(2 * np.pi * variances).sum(axis=1) / 2
    terms = [
        Term(
            [Kernel(Comparison.SQUARED_DIFFERENCE, Activation.IDENTITY, scales[own].tolist())],
            means[[own]],
            np.full((1, 1), -0.5),
            [own],
        )
        for own in range(len(means))
    ]
    links = _links(model, float32=model.var_.dtype == np.float32)
    return kernel_model(terms, intercepts, links, table, responses)


def _read_counts(model: Any, table: Table, _: Sequence[Response]) -> NativeModel:
    intercepts = model.class_log_prior_ if type(model).__name__ == "MultinomialNB" else 0.0
    return linear_model(model.feature_log_prob_, intercepts, _links(model, float32=False), table)


def _links(model: Any, *, float32: bool) -> Links:
    label = Step.argmax(len(model.classes_))
    return Links((label,), SOFTMAX, n_scores=len(model.classes_), float32=float32)


KERNEL_READERS: dict[str, Reader] = {"GaussianNB": _read_gaussian}
LINEAR_READERS: dict[str, Reader] = dict.fromkeys(("MultinomialNB", "ComplementNB"), _read_counts)
