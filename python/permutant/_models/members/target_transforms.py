"""The head of a regressor that was fitted on a transformed target."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from ..._core import Step
from ..classes import is_exactly
from ..native import EXP, SIGMOID, Chain
from ..outputs import Response
from .folding import scaling_of
from .heads import VALUES, Head, HeadReader, Input, each_through, fan_out, not_native

_NEGATIVE: Chain = (Step.multiply(-1),)
_OF_VALUE: dict[str, Chain] = {
    "exp": EXP,
    "expm1": (*EXP, Step.add(-1)),
    "exp2": (Step.multiply(np.log(2)), *EXP),
    "expit": SIGMOID,
    "sinh": (*fan_out([EXP, (*_NEGATIVE, *EXP)]), Step.sum([0.5, -0.5])),
    "square": (Step.power(2),),
    "negative": _NEGATIVE,
    "reciprocal": (Step.reciprocal(),),
}
_BEFORE_NUMBER: dict[str, Callable[[float], Chain]] = {
    "add": lambda number: (Step.add(number),),
    "subtract": lambda number: (Step.add(-number),),
    "multiply": lambda number: (Step.multiply(number),),
    "divide": lambda number: (Step.divide(number),),
    "power": lambda number: (Step.power(number),),
}
_AFTER_NUMBER: dict[str, Callable[[float], Chain]] = {
    "add": _BEFORE_NUMBER["add"],
    "subtract": lambda number: (*_NEGATIVE, Step.add(number)),
    "multiply": _BEFORE_NUMBER["multiply"],
    "divide": lambda number: (Step.reciprocal(), Step.multiply(number)),
    "power": lambda number: (Step.multiply(np.log(number)), *EXP),
}


class _Recorder(NDArrayOperatorsMixin):
    """Stands in for an array, and notes the arithmetic that is done to it. All else is an error."""

    def __init__(self, chain: Chain = ()) -> None:
        self.chain = chain

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        if method != "__call__" or options:
            return NotImplemented
        match inputs:
            case [_]:
                steps = _OF_VALUE[ufunc.__name__]
            case [_, number] if np.isscalar(number):
                steps = _BEFORE_NUMBER[ufunc.__name__](float(inputs[1]))
            case [number, _] if np.isscalar(number):
                steps = _AFTER_NUMBER[ufunc.__name__](float(inputs[0]))
            case _:
                return NotImplemented
        return _Recorder((*self.chain, *steps))


def _inverse(transformer: Any, n_outputs: int) -> Chain | None:
    """Return None unless the inverse is plain arithmetic on each prediction."""
    if scaling := scaling_of(transformer):
        pairs = zip(*scaling, strict=True)
        return each_through([(Step.add(-offset), Step.divide(factor)) for factor, offset in pairs])
    if not is_exactly(transformer, "sklearn", ("FunctionTransformer",)):
        return None
    if transformer.inverse_func is None:
        return ()
    try:
        result = transformer.inverse_func(_Recorder(), **(transformer.inv_kw_args or {}))
    except Exception:
        # The function is the user's, and may object to a stand-in in any way.
        return None
    return each_through([result.chain] * n_outputs) if isinstance(result, _Recorder) else None


def _transformed_target(model: Any, response: Response, _: bool) -> Head:
    if response != VALUES:
        raise not_native(response)
    inputs, transformer = [Input(model.regressor_, VALUES)], model.transformer_
    chain = _inverse(transformer, getattr(transformer, "n_features_in_", 1))
    if chain is None:
        return Head(inputs, final=transformer.inverse_transform)
    return Head(inputs, chain)


HEADS: dict[str, HeadReader] = {"TransformedTargetRegressor": _transformed_target}
