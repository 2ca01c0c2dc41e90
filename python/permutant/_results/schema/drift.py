"""The keys of a saved comparison of two runs."""

from .common import Array, Document, Finite, Number, Part, check_shapes


class Estimates(Part):
    values: Array
    errors: Array
    degrees: Array


class Drift(Document):
    names: list[str]
    estimates: Estimates
    ranks: Array
    quantity: str
    causes: dict[str, list[str]]
    feature_causes: list[str]
    unmatched: list[str]
    scoring: str
    fdr: Finite
    baseline_before: Number
    baseline_after: Number
    baseline_p_value: Number
    same_model: bool | None

    def __post_init__(self) -> None:
        count = len(self.names)
        check_shapes(self, n=count, ranks="n 2", feature_causes="n")
        check_shapes(self.estimates, n=count, values="n 2", errors="n 2", degrees="n 2")
