"""The keys of a saved report."""

from .attribution import Interactions, Segments, ShapleyImportance
from .common import Array, Document, Finite, Number, Part, Whole, check_shapes
from .importance import ConditionalImportance, Importance, RefitImportance


class Constant(Part):
    score: Number
    p_value: Number
    largest_gain: Number = None


class Variation(Part):
    ratios: Array
    identifiers: tuple[Whole, ...]


class Training(Part):
    importance: Importance
    impurities: Array | None
    n_shared_rows: Whole | None
    dropped: RefitImportance | None
    varied: RefitImportance | None
    expected_shared_rows: Number = None
    shared_rows_p_value: Number = None
    variation: Variation | None = None


class FamiliarScore(Part):
    scoring: str
    score: Number
    error: Number
    constant: Number


class Target(Part):
    name: str | None
    class_names: tuple[str, ...]
    class_shares: tuple[Finite, ...]
    mean: Number
    deviation: Number

    def __post_init__(self) -> None:
        if self.class_names:
            check_shapes(self, class_names="classes", class_shares="classes")


class Overview(Part):
    model: str
    target: Target
    scores: tuple[FamiliarScore, ...]
    is_weighted: bool


class Report(Document):
    clusters: Importance
    columns: Importance
    rank_intervals: Array
    conditional: ConditionalImportance | None
    off_support: Array
    constant: Constant | None
    training: Training | None
    target_columns: tuple[Whole, ...] = ()
    is_training_set: bool = False
    failed_parts: tuple[str, ...] = ()
    shares: ShapleyImportance | None = None
    interactions: Interactions | None = None
    segments: Segments | None = None
    segmented_by: str | None = None
    title: str | None = None
    overview: Overview | None = None

    def __post_init__(self) -> None:
        clusters, columns = _column_sets(self.clusters), _column_sets(self.columns)
        check_shapes(self, m=len(clusters), n=len(columns), rank_intervals="m 2", off_support="n")
        agrees = [{(column,) for each in clusters for column in each} == set(columns)]
        agrees += [0 <= at < len(self.columns.subject.columns.names) for at in self.target_columns]
        if self.conditional:
            agrees += [set(_column_sets(self.conditional)) <= set(columns)]
        if training := self.training:
            check_shapes(training, n=len(columns), impurities="n")
            if variation := training.variation:
                check_shapes(variation, n=len(columns), ratios="n")
                agrees += [0 <= at < len(columns) for at in variation.identifiers]
            refits = filter(None, (training.dropped, training.varied))
            agrees += [_column_sets(each) == clusters for each in refits]
            agrees += [_column_sets(training.importance) == columns]
        if not all(agrees):
            raise ValueError("the parts are about different columns")


def _column_sets(part: Importance) -> list[tuple[float, ...]]:
    return list(map(tuple, part.subject.feature_columns))
