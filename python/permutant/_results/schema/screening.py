"""The keys of a saved screening."""

from typing import Literal

from .common import Array, Document, Finite, Number, Part, Subject, Whole, check_shapes

Compared = Literal["mean", "probability", "score", "quantile", "survival", "ranking", "metric"]
RowRule = Literal["groups", "time", "order"]


class Method(Part):
    compared: Compared
    rows: RowRule | None
    target_columns: list[str]


class Rule(Part):
    fdr: Finite | None
    adjust: Literal["bh", "by"]
    given: str | None
    max_features: Finite | None


class Selection(Part):
    clusters: list[Whole]
    columns: list[Whole]


class Screening(Document):
    subject: Subject
    rule: Rule
    importances: Array
    intervals: Array
    p_values: Array
    fold_shares: Array | None
    baseline_score: Number
    scoring: str
    engine: str
    engine_reason: str
    model_hash: str | None
    method: Method | None = None
    untested: list[Whole] = []  # noqa: RUF012, as msgspec copies it
    selection: Selection | None = None

    def __post_init__(self) -> None:
        check_shapes(
            self,
            features=len(self.subject.feature_names),
            importances="features",
            intervals="features 2",
            p_values="features",
            fold_shares="features",
        )
        if not all(0 <= at < len(self.subject.feature_names) for at in self.untested):
            raise ValueError("untested names a cluster that is not there")
        if selection := self.selection:
            known = self.subject.feature_names, self.subject.columns.names
            for listed, names in zip((selection.clusters, selection.columns), known, strict=True):
                if not all(0 <= at < len(names) for at in listed):
                    raise ValueError("selection names a cluster or column that is not there")
