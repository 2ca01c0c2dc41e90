"""The keys of saved Shapley values, interactions and segments."""

from typing import Literal

from .common import Array, Document, Number, Part, Whole, check_shapes
from .importance import Importance


class Spread(Part):
    centres: Array
    moments: Array
    degrees: Array

    def __post_init__(self) -> None:
        check_shapes(self, centres="n", moments="n 2", degrees="n")


class ShapleyImportance(Importance):
    total: Spread
    n_orders: Whole

    def __post_init__(self) -> None:
        super().__post_init__()
        check_shapes(self.total, centres="1")
        if self.provenance.method not in ("sage", "permutation_game"):
            raise ValueError("the method is no game")


class Interactions(Importance):
    pairs: list[tuple[str, str]]
    margin: Literal["raw score", "prediction", "probability", "log odds", "log prediction"]
    variance: Number
    n_left_out: Whole

    def __post_init__(self) -> None:
        super().__post_init__()
        check_shapes(self, pairs="n", n=len(self.subject.feature_names))


class Segments(Document):
    split: Literal["segment", "class", "output"]
    labels: list[str | bool | int | float]
    importances: list[Importance]
    differences: Spread

    def __post_init__(self) -> None:
        check_shapes(self, labels="segments", importances="segments")
        names = {tuple(each.subject.feature_names) for each in self.importances}
        if len(names) != 1 or len(set(self.labels)) < max(2, len(self.labels)):
            raise ValueError("there must be several different segments, with the same features")
        check_shapes(self.differences, centres="n", n=len(self.labels) * len(names.pop()))
