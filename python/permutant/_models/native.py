"""What a reader makes of a model, and how its raw scores become each response."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._core import Step
from .._inputs.tables import Table
from .outputs import Response

Chain = tuple[Step, ...]
"""Steps that follow one another. The empty chain leaves raw scores as they are."""

SIGMOID: Chain = (Step.sigmoid(),)
EXP: Chain = (Step.exp(),)
SOFTMAX: Chain = (Step.subtract_largest(), *EXP, Step.normalize(False))
FLOAT32: Chain = (Step.float32(),)
# Each rounding counts: they decide which probabilities tie, and which reach one.
EXP_FLOAT32: Chain = (*EXP, *FLOAT32)
SIGMOID_FLOAT32: Chain = (
    *(Step.multiply(-1), *EXP_FLOAT32),
    *(Step.add(1), *FLOAT32),
    *(Step.reciprocal(), *FLOAT32),
)
SOFTMAX_FLOAT32: Chain = (
    *(Step.subtract_largest(), *FLOAT32, *EXP_FLOAT32),
    *(Step.normalize(True), *FLOAT32),
)


class Unsupported(Exception):
    """Why no native engine can serve a model. The message continues a sentence."""


class Setup(NamedTuple):
    """What a native engine is given beside its model."""

    n_rows: int
    chunks: Iterable[Any]
    head: list[Chain]
    keep_ties: bool
    context: _core.Context


@dataclass(frozen=True)
class Links:
    """The chain behind each method of a model. A binary score is about the second class."""

    predict: Chain | None = None
    predict_proba: Chain | None = None
    decision_function: Chain | None = None
    n_scores: int = 0
    """One for a binary classifier with a single score, and zero for a regressor."""
    float32: bool = False

    @classmethod
    def of_classifier(
        cls, n_scores: int, probabilities: Chain | None, *, float32: bool = False
    ) -> "Links":
        """Return the links of a classifier that takes its labels from its raw scores."""
        label = Step.above(0.0) if n_scores == 1 else Step.argmax(n_scores)
        return cls((label,), probabilities, FLOAT32 if float32 else (), n_scores, float32)

    @classmethod
    def of_probabilities(
        cls, n_scores: int, probabilities: Chain, *, float32: bool = False
    ) -> "Links":
        """Return the links of a classifier that takes its labels from its probabilities."""
        label = Step.above(0.5) if n_scores == 1 else Step.argmax(n_scores)
        return cls((*probabilities, label), probabilities, (), n_scores, float32)

    def __call__(self, response: Response) -> Chain:
        if response.method == "margin":
            return ()
        chain: Chain | None = getattr(self, response.method, None)
        if chain is None or response.is_labels != (
            self.n_scores > 0 and response.method == "predict"
        ):
            raise Unsupported(f"the metric needs a kind of {response.method} that is not native")
        if response.positive is not None and self.n_scores == 2:
            return (*chain, Step.select([response.positive]))
        if response.positive != 0:
            return chain
        if response.method == "decision_function":
            return (*chain, Step.multiply(-1))
        return (*chain, Step.multiply(-1), Step.add(1), *(FLOAT32 if self.float32 else ()))


@dataclass(frozen=True)
class NativeModel:
    build: Callable[[Setup], _core.Native]
    links: Callable[[Response], Chain]
    chunks: Iterable[Any]
    float32: bool = False
    """Whether the model computes in single precision."""
    rounds_differently: bool = False
    """Whether the links of trees may part or join scores that are one rounding step apart."""
    copied_bytes: int = 0
    """What the engine copies of a model that is as large as its training data."""
    drawback: str | None = None
    """Why the callback would be faster, if it would. The engine then runs only when it is named."""

    def chain_for(self, response: Response) -> Chain:
        chain = self.links(response)
        return (*chain, Step.multiply(-1)) if response.reading == "negated" else chain


Reader = Callable[[Any, Table, Sequence[Response]], NativeModel]


def linear_model(coefficients: Any, intercepts: Any, links: Links, table: Table) -> NativeModel:
    """Take a row of coefficients for each raw score, and one intercept for each or for all."""

    def build(setup: Setup) -> _core.Native:
        exact = np.asarray(coefficients, np.float64)
        each = np.broadcast_to(np.ravel(intercepts), len(exact)).tolist()
        return _core.Native.linear(exact, each, table.is_float32, setup)

    return NativeModel(build, links, table.chunks(), links.float32)


def tree_model(
    ensemble: _core.Ensemble,
    links: Callable[[Response], Chain],
    chunks: Iterable[Any],
    *,
    float32: bool = False,
) -> NativeModel:
    return NativeModel(lambda setup: _core.Native.trees(ensemble, setup), links, chunks, float32)
