"""Folds a pipeline's linear maps, such as PCA, into the coefficients of the linear model behind."""

import copy
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..classes import is_exactly, unwrap
from ..readers.sklearn_linear import coefficients_of, is_linear

Floats = NDArray[np.float64]


class Scaling(NamedTuple):
    """Gives `X * factors + offsets`."""

    factors: Floats
    offsets: Floats


class _Projection(NamedTuple):
    """Gives `(X - centre) @ components.T`."""

    components: Any
    """One row for each output. It may be sparse."""
    centre: Floats | None = None


def scaling_of(step: Any) -> Scaling | None:
    """Return None unless the step only shifts and stretches each column."""
    if is_exactly(step, "sklearn", ("MinMaxScaler",)) and not step.clip:
        return Scaling(step.scale_, step.min_)
    names = ("StandardScaler", "RobustScaler", "MaxAbsScaler")
    if not is_exactly(step, "sklearn", names) or getattr(step, "clip", False):
        return None
    ones = np.ones(step.n_features_in_)
    factors = ones if step.scale_ is None else ones / step.scale_
    centre = step.mean_ if getattr(step, "with_mean", False) else getattr(step, "center_", None)
    return Scaling(factors, 0 * ones if centre is None else -centre * factors)


def fold(steps: list[Any], final: Any) -> tuple[list[Any], Any]:
    """Return the steps that are left, and a model that does the work of the others too."""
    steps, first = list(map(unwrap, steps)), len(steps)
    if not is_linear(final):
        return steps, final
    weights, intercepts = coefficients_of(final)
    dtype, weights = weights.dtype, weights.astype(np.float64)
    for at in reversed(range(len(steps))):
        is_projection = is_exactly(steps[at], "sklearn", _PROJECTIONS)
        if not is_projection and scaling_of(steps[at]) is None:
            break
        # In single precision, columns that are not centred first would lose too many digits.
        if is_projection or (first < len(steps) and dtype == np.float64):
            first = at
    if first == len(steps):
        return steps, final
    for step in reversed(steps[first:]):
        if scaling := scaling_of(step):
            weights, intercepts = weights * scaling.factors, intercepts + weights @ scaling.offsets
        else:
            components, centre = _PROJECTIONS[type(step).__name__](step)
            weights = weights @ components
            intercepts = intercepts if centre is None else intercepts - weights @ centre
    folded = copy.copy(final)
    vars(folded).pop("feature_names_in_", None)
    folded.coef_, folded.intercept_ = weights.astype(dtype), intercepts
    folded.n_features_in_ = weights.shape[1]
    return steps[:first], folded


def _principal_components(step: Any) -> _Projection:
    spreads = np.sqrt(step.explained_variance_[:, np.newaxis]) if step.whiten else 1
    return _Projection(step.components_ / spreads, step.mean_)


def _discriminants(step: Any) -> _Projection:
    centre = step.xbar_ if step.solver == "svd" else None
    return _Projection(step.scalings_.T[: step._max_components], centre)


_PROJECTIONS: dict[str, Callable[[Any], _Projection]] = {
    **dict.fromkeys(("PCA", "IncrementalPCA"), _principal_components),
    **dict.fromkeys(
        ("TruncatedSVD", "GaussianRandomProjection", "SparseRandomProjection"),
        lambda step: _Projection(step.components_),
    ),
    **dict.fromkeys(
        ("PLSRegression", "PLSCanonical", "CCA"),
        lambda step: _Projection(step.x_rotations_.T / step._x_std, step._x_mean),
    ),
    "FastICA": lambda step: _Projection(step.components_, step.mean_ if step.whiten else None),
    "LinearDiscriminantAnalysis": _discriminants,
}
