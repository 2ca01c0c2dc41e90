"""The head of a regressor that was fitted on a transformed target."""

from typing import Any

import numpy as np

from ..._core import Step
from ..classes import is_exactly
from ..native import Chain
from ..outputs import Response
from .arithmetic import Recorder, record
from .folding import scaling_of
from .heads import VALUES, Head, HeadReader, Input, each_through, not_native


def _inverse(transformer: Any) -> list[Chain] | None:
    """Return a chain for each output, or None unless the inverse is plain arithmetic."""
    if scaling := scaling_of(transformer):
        return [_unscaled(*each) for each in zip(*scaling, strict=True)]
    if is_exactly(transformer, "sklearn", ("PowerTransformer",)):
        inverse = _inverse_box_cox if transformer.method == "box-cox" else _inverse_yeo_johnson
        first = _inverse(transformer._scaler) if transformer.standardize else None
        return [
            inverse(Recorder(first[at] if first else ()), float(exponent)).chain
            for at, exponent in enumerate(transformer.lambdas_)
        ]
    if not is_exactly(transformer, "sklearn", ("FunctionTransformer",)):
        return None
    chain = record(transformer.inverse_func, transformer.inv_kw_args or {})
    return None if chain is None else [chain] * getattr(transformer, "n_features_in_", 1)


def _unscaled(factor: float, offset: float) -> Chain:
    return (Step.add(-offset), Step.divide(factor))


def _inverse_box_cox(y: Any, exponent: float) -> Any:
    return np.exp(y) if exponent == 0 else (y * exponent + 1) ** (1 / exponent)


def _inverse_yeo_johnson(y: Any, exponent: float) -> Any:
    """Join the branches for values above and below zero. Each is one on the other side."""
    above = _inverse_box_cox(np.maximum(y, 0), exponent)
    return above - _inverse_box_cox(np.maximum(-y, 0), 2 - exponent)


def _transformed_target(model: Any, response: Response, _: bool) -> Head:
    if response != VALUES:
        raise not_native(response)
    inputs, transformer = [Input(model.regressor_, VALUES)], model.transformer_
    if chains := _inverse(transformer):
        return Head(inputs, each_through(chains))
    return Head(inputs, final=transformer.inverse_transform)


HEADS: dict[str, HeadReader] = {"TransformedTargetRegressor": _transformed_target}
