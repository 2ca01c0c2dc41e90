"""The keys of a saved importance, of its two special kinds, and of its bootstrap."""

from typing import Literal

from .common import Array, Document, Finite, Number, Part, Subject, Whole, check_shapes

Method = Literal[
    "importance",
    "conditional",
    "out_of_bag",
    "cross_validation",
    "learner",
    "refit",
    "sage",
    "permutation_game",
    "sensitivity",
    "segment",
    "interactions",
]


class Dependence(Part):
    rule: Literal["groups", "time", "order", "sorted order"]
    baseline_degrees: Number
    independent_errors: Array | None


class Findings(Part):
    baseline_score: Number
    baseline_groups: Array
    importances: Array
    moments: Array
    ratio_moments: Array
    groups: Array
    tables: Array | None
    n_blocks: Array
    shares_blocks: bool
    no_interval: str | None
    dependence: Dependence | None = None


class Odds(Part):
    omegas: Array
    gaps: Array
    gap_errors: Array
    unadjusted_score: Number
    unadjusted_error: Number

    def __post_init__(self) -> None:
        check_shapes(self, omegas="classes", gaps="classes", gap_errors="classes")


class Measurement(Part):
    findings: Findings
    scoring: str
    engine: str
    engine_reason: str
    sign: Whole
    model_hash: str | None
    levels: tuple[Finite, ...] = ()
    odds: Odds | None = None


class Provenance(Part):
    method: Method
    removal: Literal["drop", "permute", "condition"] | None = None
    given: Literal["auto", "named"] | None = None

    def __post_init__(self) -> None:
        if (self.method == "refit") != (self.removal is not None):
            raise ValueError("a removal belongs to the method 'refit', and only to that")


class Importance(Document):
    measurement: Measurement
    subject: Subject
    provenance: Provenance
    question: str
    is_ratio: bool

    def __post_init__(self) -> None:
        check_shapes(
            self.measurement.findings,
            features=len(self.subject.feature_names),
            importances="features passes",
            groups="features groups",
            baseline_groups="1|features groups",
            moments="features 2",
            ratio_moments="features 2",
            tables="features 3",
            n_blocks="features",
        )
        if dependence := self.measurement.findings.dependence:
            count = len(self.subject.feature_names)
            check_shapes(dependence, features=count, independent_errors="features 2")


class Conditioning(Part):
    partners: list[list[str]]
    marginal_importances: Array
    swapped_shares: Array
    n_bins: Whole | None
    is_fitted: bool
    joint_importances: Array | None = None


class ConditionalImportance(Importance):
    conditioning: Conditioning

    def __post_init__(self) -> None:
        super().__post_init__()
        check_shapes(
            self.conditioning,
            features=len(self.subject.feature_names),
            partners="features",
            marginal_importances="features",
            swapped_shares="features",
            joint_importances="features",
        )


class Refits(Part):
    importances: Array
    sampling_errors: Array
    training_errors: Array
    shuffle_errors: Array
    n_passes: Whole
    description: str


class RefitImportance(Importance):
    refits: Refits

    def __post_init__(self) -> None:
        super().__post_init__()
        check_shapes(
            self.refits,
            features=len(self.subject.feature_names),
            importances="features fits",
            sampling_errors="features",
            training_errors="features",
            shuffle_errors="features",
        )


class Bootstrap(Document):
    feature_names: list[str]
    interval: Array
    rank_interval: Array
    level: Finite
    n_resamples: Whole
    quantity: str = "importance"

    def __post_init__(self) -> None:
        check_shapes(
            self, feature_names="features", interval="features 2", rank_interval="features 2"
        )
