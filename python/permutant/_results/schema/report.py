"""The keys of a saved report."""

from .common import Array, Document, Number, Part, Whole, check_shapes
from .importance import ConditionalImportance, Importance, RefitImportance


class Constant(Part):
    score: Number
    p_value: Number


class Training(Part):
    importance: Importance
    impurities: Array | None
    n_shared_rows: Whole | None
    dropped: RefitImportance | None
    varied: RefitImportance | None


class Report(Document):
    clusters: Importance
    columns: Importance
    rank_intervals: Array
    conditional: ConditionalImportance | None
    off_support: Array
    constant: Constant | None
    training: Training | None

    def __post_init__(self) -> None:
        clusters, columns = _column_sets(self.clusters), _column_sets(self.columns)
        check_shapes(self, m=len(clusters), n=len(columns), rank_intervals="m 2", off_support="n")
        agrees = [{(column,) for each in clusters for column in each} == set(columns)]
        if self.conditional:
            agrees += [set(_column_sets(self.conditional)) <= set(columns)]
        if training := self.training:
            check_shapes(training, n=len(columns), impurities="n")
            refits = filter(None, (training.dropped, training.varied))
            agrees += [_column_sets(each) == clusters for each in refits]
            agrees += [_column_sets(training.importance) == columns]
        if not all(agrees):
            raise ValueError("the parts are about different columns")


def _column_sets(part: Importance) -> list[tuple[float, ...]]:
    return list(map(tuple, part.subject.feature_columns))
