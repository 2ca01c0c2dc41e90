"""The keys of a saved elimination."""

from .common import Array, Document, Finite, Subject, Whole, check_shapes


class Elimination(Document):
    subject: Subject
    steps_survived: list[Whole]
    scores: Array
    standard_errors: Array
    chosen_step: Whole
    tolerance: Finite
    max_features: Finite | None
    scoring: str
    engine: str
    engine_reason: str

    def __post_init__(self) -> None:
        n_columns = len(self.subject.columns.names)
        check_shapes(self, n=n_columns, steps_survived="n", scores="steps", standard_errors="steps")
        if not 0 <= self.chosen_step < len(self.scores):
            raise ValueError("chosen_step is not one of the steps")
