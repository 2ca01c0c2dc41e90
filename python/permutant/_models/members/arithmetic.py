"""Turns a user's function of one array into a chain, if all it does is arithmetic on each value."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from ..._core import Step
from ..native import EXP, SIGMOID, Chain
from .heads import fan_out

# A function that loops can double the work of its chain with every turn.
_MOST_OPERATIONS = 64


def record(function: Callable[..., Any] | None, keywords: dict[str, Any]) -> Chain | None:
    """Return None if the function does anything else. No function leaves the values as they are."""
    try:
        result = function(Recorder(), **keywords) if function else Recorder()
    except Exception:
        # The function is the user's, and may object to a stand-in in any way.
        return None
    return result.chain if isinstance(result, Recorder) else None


class Recorder(NDArrayOperatorsMixin):
    """Stands in for an array, and notes the arithmetic that is done to it. All else is an error."""

    def __init__(self, chain: Chain = (), n_operations: int = 0) -> None:
        if n_operations > _MOST_OPERATIONS:
            raise ValueError("too many operations")
        self.chain, self.n_operations = chain, n_operations

    def then(self, *steps: Step) -> "Recorder":
        return Recorder((*self.chain, *steps), self.n_operations + 1)

    def beside(self, other: "Recorder", joining: Step) -> "Recorder":
        both = fan_out([self.chain, other.chain])
        return Recorder((*both, joining), self.n_operations + other.n_operations + 1)

    def clip(self: Any, min: Any = None, max: Any = None, out: None = None) -> Any:
        raised = self if min is None else np.maximum(self, min)
        return raised if max is None else np.minimum(raised, max)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        are_known = all(isinstance(each, Recorder) or np.isscalar(each) for each in inputs)
        if method != "__call__" or options or not are_known:
            return NotImplemented
        values = [each if isinstance(each, Recorder) else float(each) for each in inputs]
        if ufunc in (np.add, np.multiply, np.maximum, np.minimum) and values[0] is not self:
            values.reverse()
        return _OPERATIONS[ufunc.__name__](*values)


def _add(one: Recorder, other: Recorder | float) -> Recorder:
    if isinstance(other, Recorder):
        return one.beside(other, Step.sum([1, 1]))
    return one.then(Step.add(other))


def _multiply(one: Recorder, other: Recorder | float) -> Recorder:
    if isinstance(other, Recorder):
        return one.beside(other, Step.product())
    return one.then(Step.multiply(other))


def _divide(one: Any, other: Recorder | float) -> Any:
    if isinstance(other, Recorder):
        return one * other.then(Step.reciprocal())
    return one.then(Step.divide(other))


def _power(base: Any, exponent: Any) -> Any:
    if isinstance(base, Recorder):
        return base.then(Step.power(exponent))
    return np.exp(exponent * np.log(base))


_OPERATIONS: dict[str, Callable[..., Any]] = {
    "add": _add,
    "multiply": _multiply,
    "divide": _divide,
    "power": _power,
    "subtract": lambda one, other: one + -other,
    "negative": lambda y: y * -1,
    "reciprocal": lambda y: 1 / y,
    "square": lambda y: y**2,
    "exp": lambda y: y.then(*EXP),
    "expm1": lambda y: np.exp(y) - 1,
    "exp2": lambda y: 2**y,
    "expit": lambda y: y.then(*SIGMOID),
    "sinh": lambda y: (np.exp(y) - np.exp(-y)) / 2,
    "maximum": lambda y, floor: y.then(Step.at_least(floor)),
    "minimum": lambda y, ceiling: -np.maximum(-y, -ceiling),
    "absolute": lambda y: np.maximum(y, 0) + np.maximum(-y, 0),
    "sign": lambda y: y.then(Step.above(0)) - (-y).then(Step.above(0)),
}
