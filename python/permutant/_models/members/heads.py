"""How a wrapper makes one response from those of its members."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._core import Step
from ..native import Chain, Unsupported
from ..outputs import Response

LABELS = Response("predict", is_labels=True)
VALUES = Response("predict")
COMPLEMENT: Chain = (Step.multiply(-1), Step.add(1))


class Input(NamedTuple):
    """One response of one member, and what is first done to it."""

    member: Any
    response: Response
    chain: Chain = ()
    columns: NDArray[np.intp] | None = None
    """The columns of X that the member gets, as an array. Without them it gets X as it is."""


class Threshold(NamedTuple):
    value: float
    positive: int
    """The class of the scores that reach it."""


@dataclass(frozen=True)
class Head:
    """The inputs stand side by side and go through `chain`, then through `threshold` or `final`."""

    inputs: list[Input]
    chain: Chain = ()
    threshold: Threshold | None = None
    final: Any = None
    """A model or a function that takes the channels as its columns. Python runs it."""
    passes_X: bool = False
    """Whether `final` also gets the columns of X."""
    rounds_differently: bool = False

    @property
    def may_jump(self) -> bool:
        """Whether one rounding step in a member can change the response by much more."""
        has_labels = any(each.response.is_labels for each in self.inputs)
        return has_labels or self.threshold is not None or hasattr(self.final, "predict")


HeadReader = Callable[[Any, Response, bool], Head]
"""From a wrapper, a response, and whether ties must fall exactly where the model's own do."""


def not_native(response: Response) -> Unsupported:
    return Unsupported(f"the metric needs a kind of {response.method} that is not native")


def each_through(chains: Sequence[Chain]) -> Chain:
    """Take the first channel through the first chain, the second through the second, and so on."""
    return (Step.branches([(at, at + 1, chain) for at, chain in enumerate(chains)]),)


def fan_out(chains: Sequence[Chain], width: int = 1) -> Chain:
    """Take the same channels through each of the chains."""
    return (Step.branches([(0, width, chain) for chain in chains]),)


def mean_of(count: int, weights: Sequence[float] | None = None) -> Chain:
    """Average the inputs of `count` members, in the order in which NumPy does."""
    weights = [1.0] * count if weights is None else weights
    return (Step.sum(weights), Step.divide(float(np.sum(weights))))


def probabilities(member: Any, positive: int | None = None) -> list[Input]:
    """Ask for the probability of one class, or of every class."""
    if positive is None and len(member.classes_) == 2:
        # A forest's two columns do not add up to exactly one, which decides its ties.
        return [Input(member, Response("predict_proba", each)) for each in (0, 1)]
    return [Input(member, Response("predict_proba", positive))]


def scores(member: Any, method: str, n_classes: int) -> Input:
    """Ask for a score for each class, or with two classes for the second one's."""
    return Input(member, Response(method, 1 if n_classes == 2 else None))


def first_method(member: Any, methods: Sequence[str]) -> str:
    return next((each for each in methods if hasattr(member, each)), methods[0])


def to_labels(response: Response, n_classes: int) -> Chain:
    """Return what follows the probabilities of a classifier that predicts the likeliest class."""
    if response == LABELS:
        return (Step.argmax(n_classes),)
    if response.method != "predict_proba":
        raise not_native(response)
    return ()
