"""The Rust core. Predictions have one row for each channel and one column for each row of X.

A *channel* is one number of a prediction, such as an output, the probability of a class or the code
of a label. `make lint` checks this file against the extension.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, ClassVar, Protocol, TypeAlias, final, type_check_only

import numpy as np
from numpy.typing import NDArray

_Floats: TypeAlias = NDArray[np.float64]
_Indices: TypeAlias = NDArray[np.uint32]

__all__ = [
    "DEBUG_BUILD",
    "VERSION",
    "Activation",
    "Average",
    "Budget",
    "Callback",
    "Comparison",
    "Context",
    "Curve",
    "EffectSums",
    "Ensemble",
    "Formula",
    "Loss",
    "Matcher",
    "Mean",
    "Metric",
    "Native",
    "Plan",
    "Products",
    "Stack",
    "Step",
    "Summary",
    "Sums",
    "Swaps",
    "Totals",
    "ValueLoss",
    "apply_head",
    "average_linkage",
    "bootstrap",
    "bundle_sums",
    "centred_ranks",
    "components",
    "interactions",
    "join_members",
    "lent_columns",
    "log_ratio_influence",
    "nominal_associations",
    "predict_batch",
    "products_of_effects",
    "rank_intervals",
    "row_changes",
    "run",
    "run_borrowing",
    "segment_changes",
    "serial_scores",
    "shapley",
    "share_off_support",
    "swap_entries",
]

VERSION: str
DEBUG_BUILD: bool

@final
class Budget:
    """The bytes that Python may spend. `budget.rs` explains each, and adds them up."""

    MEMBER_COLUMNS: ClassVar[int]
    PERMUTATIONS: ClassVar[int]
    COLUMN_CHUNK: ClassVar[int]
    DRAWN_CHUNK: ClassVar[int]
    MODEL_VECTORS: ClassVar[int]
    BATCH: ClassVar[int]
    REMEMBERED_PASSES: ClassVar[int]
    ANCHOR_EFFECTS: ClassVar[int]
    JACKKNIFE_PARTS: ClassVar[int]
    STREAMED_CHUNK: ClassVar[int]
    ODDS_CHUNK: ClassVar[int]

@final
class Context:
    """The threads, the widest vector instructions and the progress callback of one call."""

    def __new__(
        cls, threads: int, simd: str, progress: Callable[[int], None] | None
    ) -> Context: ...

# Donor plans

@type_check_only
class _Similarity(Protocol):
    @property
    def levels(self) -> _Indices | None: ...
    @property
    def keys(self) -> _Floats | None: ...

@final
class Plan:
    """The donor of every row, for each feature and pass."""

    @staticmethod
    def permutations(donors: _Indices) -> Plan: ...
    @staticmethod
    def random_blocks(n_rows: int, size: int, n_passes: int, seed: int) -> Plan: ...
    @staticmethod
    def similar_rows(
        similarities: Iterable[_Similarity],
        size: int,
        n_passes: int,
        n_bins: int | None,
        seed: int,
        context: Context,
    ) -> Plan:
        """Make blocks of rows of one level whose keys are near: for all features, or for each."""
    def counted(
        self,
        *,
        donor_weights: _Floats | None = None,
        groups: _Indices | None = None,
        labels: _Indices | None = None,
        n_labels: int = 0,
    ) -> Plan:
        """Return the same donors, with swaps that are weighed and added up by label.

        A swap counts with its recipient's weight in the metric, times its donor's weight, and not
        at all within a group. Its influence goes to the labels of both rows.
        """
    @property
    def donor_weights(self) -> _Floats | None: ...
    @property
    def groups(self) -> _Indices | None: ...
    @property
    def labels(self) -> _Indices | None: ...
    def label_shares(self, feature: int, weights: _Floats) -> _Floats:
        """Return the share of the swaps' weight that each label receives, plus that it lends."""
    @property
    def is_shared(self) -> bool: ...
    @property
    def n_passes(self) -> int: ...
    def swapped_share(self, feature: int, columns: Iterable[NDArray[np.uint64]]) -> float:
        """Return the share of rows that some pass gives another code in one of the columns."""
    def n_blocks(self, n_features: int) -> list[int]: ...
    def block_of_rows(self, feature: int) -> _Indices | None: ...
    def donors(self, feature: int, pass_index: int, /) -> _Indices: ...

# Engines

@final
class Step:
    """One step from raw scores to what a model's method returns. `link.rs` explains each."""

    @staticmethod
    def add(term: float) -> Step: ...
    @staticmethod
    def multiply(factor: float) -> Step: ...
    @staticmethod
    def divide(divisor: float) -> Step: ...
    @staticmethod
    def reciprocal() -> Step: ...
    @staticmethod
    def float32() -> Step: ...
    @staticmethod
    def exp() -> Step: ...
    @staticmethod
    def sigmoid() -> Step: ...
    @staticmethod
    def softplus() -> Step: ...
    @staticmethod
    def signed_square() -> Step: ...
    @staticmethod
    def clip() -> Step: ...
    @staticmethod
    def above(cut: float) -> Step: ...
    @staticmethod
    def subtract_largest() -> Step: ...
    @staticmethod
    def normalize(float32: bool) -> Step: ...
    @staticmethod
    def select(channels: Sequence[int]) -> Step: ...
    @staticmethod
    def median(weights: Sequence[float], values: Sequence[float]) -> Step:
        """Take the weighted median of channels that hold positions among ascending `values`."""
    @staticmethod
    def votes() -> Step:
        """Count the pairs that each class wins in libsvm. Of two, keep only the second class."""
    @staticmethod
    def votes_and_scores() -> Step:
        """Count votes, and break their ties by the scores."""
    @staticmethod
    def couple(sigmoids: Sequence[tuple[float, float]]) -> Step:
        """Turn the same scores into probabilities, with each pair's slope and offset."""
    @staticmethod
    def argmax(width: int) -> Step: ...
    @staticmethod
    def exact_sigmoid() -> Step: ...
    @staticmethod
    def at_least(floor: float) -> Step: ...
    @staticmethod
    def product() -> Step: ...
    @staticmethod
    def ln() -> Step: ...
    @staticmethod
    def power(exponent: float) -> Step: ...
    @staticmethod
    def equals(value: float) -> Step: ...
    @staticmethod
    def interpolate(inputs: Sequence[float], values: Sequence[float]) -> Step: ...
    @staticmethod
    def sum(weights: Sequence[float]) -> Step: ...
    @staticmethod
    def branches(branches: Sequence[tuple[int, int, Sequence[Step]]]) -> Step:
        """Each branch has the start and the end of its channels, and a chain for them."""

@final
class Ensemble:
    """Trees that were read from a library, until an engine takes them."""

    @staticmethod
    def from_arrays(
        parts: Iterable[Any],
        n_columns: int,
        intercepts: Sequence[float],
        width: int,
        float32: bool,
        n_nodes: int,
        n_trees: int,
    ) -> Ensemble: ...
    @staticmethod
    def from_lightgbm(text: str, float32: bool) -> Ensemble: ...
    @staticmethod
    def from_xgboost(
        saved: bytes,
        n_columns: int,
        intercepts: Sequence[float],
        n_rounds: int | None,
        missing: float,
    ) -> Ensemble: ...
    @staticmethod
    def from_catboost(
        saved: bytes, columns: Sequence[tuple[int, Sequence[bytes]]], n_columns: int
    ) -> Ensemble:
        """Take each fitted feature's column of X, with its categories if X holds their codes."""

    @property
    def n_outputs(self) -> int: ...
    @property
    def categories(self) -> list[tuple[list[int], list[int] | None]]:
        """Each column's training categories: integers, or bytes with the ends of each name."""

@type_check_only
class _Setup(Protocol):
    @property
    def n_rows(self) -> int: ...
    @property
    def chunks(self) -> Iterable[Any]: ...
    @property
    def head(self) -> Sequence[Sequence[Step]]: ...
    @property
    def keep_ties(self) -> bool: ...
    @property
    def context(self) -> Context: ...

@final
class Comparison:
    """What each column adds when a row is compared with one of a model's vectors."""

    PRODUCT: ClassVar[Comparison]
    SQUARED_DIFFERENCE: ClassVar[Comparison]
    ABSOLUTE_DIFFERENCE: ClassVar[Comparison]

@final
class Activation:
    """The function that the total `t` of a comparison goes through. `DECAY` is `exp(-t)`."""

    IDENTITY: ClassVar[Activation]
    RELU: ClassVar[Activation]
    TANH: ClassVar[Activation]
    LOGISTIC: ClassVar[Activation]
    DECAY: ClassVar[Activation]
    @staticmethod
    def power(degree: int) -> Activation: ...
    @staticmethod
    def matern(order: int) -> Activation:
        """For nu = order + 1/2, up to 5/2, where `t` is 2 nu times the squared distance."""
    @staticmethod
    def rational_quadratic(power: float) -> Activation:
        """`(1 + t) ** -power`."""

@final
class Native:
    """A model that Rust evaluates, with its own copy of the columns that it reads."""

    @staticmethod
    def trees(ensemble: Ensemble, setup: _Setup) -> Native: ...
    @staticmethod
    def out_of_bag(
        ensemble: Ensemble, left_out: NDArray[np.uint8], metrics: Sequence[Metric], setup: _Setup
    ) -> tuple[Native, list[Metric]] | None:
        """Return an engine of pooled losses with the metrics that read them, if they can pool."""
    @staticmethod
    def linear(
        coefficients: _Floats, intercepts: Sequence[float], float32: bool, setup: _Setup
    ) -> Native: ...
    @staticmethod
    def kernel(
        terms: Sequence[tuple[Any, ...]], intercepts: Sequence[float], float32: bool, setup: _Setup
    ) -> Native:
        """`Term` in `_models/readers/vectors.py` has the fields of a term."""
    @staticmethod
    def network(
        layers: Sequence[tuple[_Floats, Sequence[float]]],
        activation: Activation,
        float32: bool,
        setup: _Setup,
    ) -> Native:
        """Take the weights, with a row for each input, and the biases of three or more layers."""
    @staticmethod
    def neighbors(model: tuple[Any, ...], float32: bool, setup: _Setup) -> Native:
        """`_Neighbors` in `_models/readers/sklearn_neighbors.py` has the fields of the model."""
    def baseline(self) -> _Floats: ...
    def sample(self, rows: _Indices, donors: _Indices, columns: Sequence[int]) -> _Floats: ...
    def widths(self) -> list[int]:
        """Return how many channels each chain of the head gives."""
    def read_columns(self) -> list[int]: ...
    def unusual_rows(self, most: int) -> list[int]:
        """Return rows with missing, extreme and rare values, the most unusual first."""
    def fingerprint(self) -> int: ...

@type_check_only
class _Stacking(Protocol):
    @property
    def batch_rows(self) -> int: ...
    @property
    def piece_rows(self) -> int: ...

@final
class Callback:
    """A model that Python evaluates. Without `stacking`, each call gets one whole pass."""

    def __new__(
        cls,
        predict: Callable[..., _Floats],
        codes: Callable[[int], NDArray[np.uint64] | None],
        baseline: _Floats,
        *,
        stacking: _Stacking | None = None,
        rounding: float = 0.0,
        sees_ties: bool = False,
        last_stage: tuple[Native, Callable[[_Floats], None]] | None = None,
    ) -> Callback:
        """`last_stage` gives what `predict` does, by a function that overwrites native passes."""

    def remember(self, n_passes: int) -> None:
        """Forget all passes, then keep this many of each feature for later runs."""

@type_check_only
class _Batch(Protocol):
    @property
    def rows(self) -> _Indices: ...
    @property
    def donors(self) -> _Indices: ...
    @property
    def swaps(self) -> _Indices: ...
    @property
    def column_sets(self) -> list[list[int]]: ...

@final
class Stack:
    """Writes batches into one buffer, and changes only what differs from the last."""

    def __new__(cls) -> Stack: ...
    def fill(
        self, source: NDArray[Any], buffer: NDArray[Any], batch: _Batch, intact: bool
    ) -> None: ...

def swap_entries(
    starts: NDArray[np.int64], columns: _Indices, n_columns: int, batch: _Batch
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Return the entries of a CSR matrix that make up the batch, and where each row starts."""

def join_members(
    members: Sequence[tuple[Native, Sequence[Sequence[int]] | None]],
    n_columns: int,
    head: Sequence[Sequence[Step]],
    context: Context,
) -> Native:
    """Return an engine whose raw scores are the members' predictions, side by side.

    Each member comes with its own columns behind each column of X, or None if they are the same.
    """

def predict_batch(native: Native, batch: _Batch, context: Context) -> _Floats: ...
def apply_head(
    head: Sequence[Sequence[Step]], scores: _Floats, context: Context
) -> tuple[_Floats, list[int]]:
    """Return the channels of all chains, and how many each gives."""

def lent_columns(
    before: Sequence[NDArray[np.uint64]], after: Sequence[NDArray[np.uint64]], batch: _Batch
) -> list[list[int] | None]:
    """Return which columns of some steps' output each swap takes from the donors.

    `before` has the bits of each column for X, and `after` for the batch. None means new values.
    """

# Metrics

# The factors of the true and the predicted count in a score, and its value where undefined.
_Counted: TypeAlias = tuple[float, float, float]

@final
class ValueLoss:
    """A loss of one predicted value against one true value. `value_losses.rs` lists them."""

    SQUARED: ClassVar[ValueLoss]
    ABSOLUTE: ClassVar[ValueLoss]
    PINBALL: ClassVar[ValueLoss]
    RELATIVE: ClassVar[ValueLoss]
    SQUARED_LOG: ClassVar[ValueLoss]
    POISSON: ClassVar[ValueLoss]
    GAMMA: ClassVar[ValueLoss]
    TWEEDIE: ClassVar[ValueLoss]

@final
class Loss:
    """The loss of one row."""

    @staticmethod
    def of_values(loss: ValueLoss, parameters: Sequence[float]) -> Loss:
        """Take the mean over the channels, with one parameter for each."""
    @staticmethod
    def mismatch() -> Loss: ...
    @staticmethod
    def brier() -> Loss: ...
    @staticmethod
    def corrected_brier(factors: _Floats, sensitivity: _Floats) -> Loss:
        """Multiply the probabilities by the factors first. `odds.rs` explains the rest."""
    @staticmethod
    def log(margin: float) -> Loss:
        """Keep the probabilities this far from zero and one."""
    @staticmethod
    def outside_top(count: int) -> Loss: ...
    @staticmethod
    def wrong_labels(counted: _Counted) -> Loss: ...

@final
class Mean:
    """How the weighted mean of the losses becomes a score."""

    NEGATED: ClassVar[Mean]
    NEGATED_ROOT: ClassVar[Mean]
    ONE_MINUS: ClassVar[Mean]
    EXPLAINED: ClassVar[Mean]

@final
class Average:
    """How the scores of the classes are joined."""

    MACRO: ClassVar[Average]
    MICRO: ClassVar[Average]
    BALANCED: ClassVar[Average]
    WEIGHTED: ClassVar[Average]
    @staticmethod
    def only(positive: int) -> Average: ...

@final
class Formula:
    """How the counts of labels become a score."""

    MATTHEWS: ClassVar[Formula]
    @staticmethod
    def by_class(counted: _Counted, average: Average) -> Formula: ...
    @staticmethod
    def positive_ratio(positive: int) -> Formula: ...
    @staticmethod
    def negative_ratio(negative: int) -> Formula: ...

@final
class Summary:
    """How a regression's errors become a score, if not by a mean."""

    EXPLAINED_VARIANCE: ClassVar[Summary]
    MEDIAN: ClassVar[Summary]
    LARGEST: ClassVar[Summary]

@final
class Curve:
    ROC: ClassVar[Curve]
    PRECISION: ClassVar[Curve]

@type_check_only
class _LossTerm(Protocol):
    @property
    def loss(self) -> Loss: ...
    @property
    def channels(self) -> slice: ...
    @property
    def truth(self) -> _Floats: ...
    @property
    def constant(self) -> Sequence[float] | None: ...

@final
class Metric:
    """A score, bound to the true values and to the predictions for the untouched rows."""

    @staticmethod
    def of_losses(
        terms: Sequence[_LossTerm], mean: Mean, *, baseline: _Floats, weights: _Floats
    ) -> Metric: ...
    @staticmethod
    def of_labels(
        formula: Formula,
        *,
        first_channel: int,
        classes: _Indices,
        baseline: _Floats,
        weights: _Floats,
    ) -> Metric: ...
    @staticmethod
    def of_errors(
        summary: Summary,
        *,
        first_channel: int,
        truth: _Floats,
        baseline: _Floats,
        weights: _Floats,
        context: Context,
    ) -> Metric: ...
    @staticmethod
    def of_class_pairs(
        *,
        by_prevalence: bool,
        channels: slice,
        classes: _Indices,
        baseline: _Floats,
        weights: _Floats,
        context: Context,
    ) -> Metric: ...
    @staticmethod
    def of_queries(
        n_places: int,
        *,
        channel: int,
        queries: _Indices,
        gains: _Floats,
        baseline: _Floats,
        weights: _Floats,
    ) -> Metric:
        """NDCG over the first places of each query."""
    @staticmethod
    def of_survival(
        times: _Floats,
        events: NDArray[np.bool_],
        *,
        predicts_times: bool,
        channel: int,
        baseline: _Floats,
        weights: _Floats,
        context: Context,
    ) -> Metric:
        """Bind the concordance index. A high prediction is a high risk, unless it is a time."""
    @staticmethod
    def of_ranks(
        curve: Curve,
        *,
        by_prevalence: bool,
        channels: slice,
        classes: _Indices,
        baseline: _Floats,
        weights: _Floats,
        context: Context,
    ) -> Metric: ...
    @property
    def baseline_score(self) -> float: ...
    @property
    def is_linear(self) -> bool:
        """Whether the score falls in proportion to a sum of losses."""
    def row_losses(self) -> _Floats | None:
        """Return each row's loss, if the score is a constant less their weighted mean."""
    def of_each_output(self, baseline: _Floats) -> list[Metric]:
        """Return a metric for each output, or none unless this one is built on losses."""

# Runs and their errors

@final
class Sums:
    """What a run leaves for one metric. `Estimate` explains the arrays."""

    @staticmethod
    def of_influence(
        baseline_score: float, importances: _Floats, before: _Floats, after: _Floats
    ) -> Sums:
        """Take each bundle's influence on the score before and after the swaps."""
    @property
    def baseline_score(self) -> float: ...
    @property
    def baseline_bundles(self) -> _Floats: ...
    @property
    def importances(self) -> _Floats: ...
    @property
    def moments(self) -> _Floats: ...
    @property
    def ratio_moments(self) -> _Floats: ...
    @property
    def bundles(self) -> _Floats: ...
    @property
    def tables(self) -> _Floats | None: ...
    @property
    def baseline_labels(self) -> _Floats:
        """Each label's influence on the baseline score. Empty if the plan has no labels."""
    @property
    def labels(self) -> _Floats:
        """Each label's influence on each importance."""
    @property
    def row_squares(self) -> _Floats:
        """The sum of the rows' squared influence on each importance and on each log ratio."""

def run(
    plan: Plan,
    features: Sequence[Sequence[int]],
    metrics: Sequence[Metric],
    n_bundles: int,
    source: Native | Callback,
    observer: Callable[[int, int, _Floats], None] | None,
    context: Context,
) -> list[Sums]:
    """Run the plan. The observer is shown each feature's passes that differ from the baseline."""

@type_check_only
class _Teams(Protocol):
    @property
    def segments(self) -> list[tuple[_Indices, _Indices]]: ...
    @property
    def n_passes(self) -> int: ...
    @property
    def donor_weights(self) -> _Floats | None: ...
    @property
    def groups(self) -> _Indices | None: ...
    @property
    def cells(self) -> list[_Indices]: ...
    @property
    def n_cells(self) -> int: ...

def run_borrowing(
    teams: _Teams,
    features: Sequence[Sequence[int]],
    metrics: Sequence[Metric],
    source: Native | Callback,
    context: Context,
) -> list[list[tuple[_Floats, _Floats, _Floats, _Floats]]]:
    """Run one chunk of a stream. Return the swaps' part of `StreamSums`, by segment and metric."""

def bundle_sums(blocks: _Floats, n_bundles: int) -> _Floats:
    """Add up each row in at most this many runs of nearly equal length."""

def serial_scores(series: _Floats, breaks: Sequence[int], context: Context) -> _Floats:
    """Score how alike the neighbours in each column are, at each scale. Chance gives N(0, 1).

    Windows that reach across one of the ascending `breaks` are left out.
    """

def log_ratio_influence(
    baseline_score: float, before: _Floats, swapped_scores: Sequence[float], after: _Floats
) -> _Floats: ...
def bootstrap(
    bundles: _Floats, n_resamples: int, level: float, seed: int, context: Context
) -> tuple[_Floats, float]:
    """Return each feature's two margins, and a bound in standard errors for all at once."""

def rank_intervals(
    estimates: Sequence[float],
    bundles: _Floats,
    bound: float,
    share_bundles: bool,
    context: Context,
) -> NDArray[np.int64]: ...

# Shapley values, interactions, rows and segments

@type_check_only
class _Job(Protocol):
    @property
    def plan(self) -> Plan: ...
    @property
    def features(self) -> Sequence[list[int]]: ...
    @property
    def weights(self) -> _Floats: ...
    @property
    def n_bundles(self) -> int: ...
    @property
    def source(self) -> Native | Callback: ...
    @property
    def context(self) -> Context: ...

@final
class Totals:
    """Weighted sums of values of each swap. `totals.rs` explains them.

    There is one row for each value, and a last one for the weights.
    """

    @property
    def by_pass(self) -> _Floats: ...
    @property
    def by_bundle(self) -> _Floats: ...
    @property
    def by_label(self) -> _Floats: ...
    @property
    def row_products(self) -> _Floats: ...

def shapley(job: _Job, metric: Metric, *, is_sage: bool, n_drawn: int, seed: int) -> Totals:
    """Sum up each feature's rise of the loss, and then the sum of those rises."""

def interactions(
    job: _Job,
    pairs: Sequence[Sequence[int]],
    *,
    takes_log: bool = False,
    odds_margin: float | None = None,
) -> Totals:
    """Sum up each pair's index, of the predictions, their logarithms or their log odds."""

def row_changes(job: _Job, metric: Metric) -> _Floats:
    """Return each feature's change of each row's loss."""

def segment_changes(
    job: _Job, metric: Metric, segments: _Indices, n_segments: int, bundles: _Indices
) -> list[Totals]:
    """Sum up each feature's changes of loss, by the segment of the row that receives the swap."""

# Dependence among columns

@final
class Matcher:
    def __new__(
        cls,
        table: _Floats,
        is_nominal: NDArray[np.bool_],
        rows: NDArray[np.uint32],
        related: tuple[NDArray[np.uint32], bool] | None,
        n_matched: int,
        seed: int,
        context: Context,
    ) -> Matcher:
        """`related` has a code for each of the `rows`, and tells if those are times or groups."""
    def standardise(self, columns: Sequence[int], with_spread: bool) -> _Floats: ...
    def fit(
        self, requests: Sequence[tuple[_Floats, Sequence[int], Sequence[int] | None]]
    ) -> list[tuple[list[int], _Floats]]:
        """From targets, their own columns and any named candidates to partners and fits."""

def share_off_support(real: _Floats, shuffled: _Floats, context: Context) -> float: ...
def centred_ranks(values: _Floats, context: Context) -> NDArray[np.float32]: ...
def nominal_associations(
    codes: Sequence[tuple[int, NDArray[np.uint32]]], ranks: NDArray[np.float32], context: Context
) -> NDArray[np.float32]: ...
def components(
    strips: Iterable[NDArray[np.float32]], n_columns: int, height: float, largest: int
) -> list[int] | None:
    """For each column, return the index of the first column in its connected component.

    Return None as soon as a component grows beyond `largest` columns.
    """

def average_linkage(
    strips: Iterable[NDArray[np.float32]], n_columns: int, height: float, context: Context
) -> list[int]: ...

@type_check_only
class Basis(Protocol):
    """What the screening test multiplies effects with, beside the residuals."""

    @property
    def predictions(self) -> _Floats: ...
    @property
    def anchors(self) -> _Floats:
        """Their main effects, with the shape (outputs, rows, anchors)."""
    @property
    def scales(self) -> _Floats:
        """Each row's effects are first multiplied by this."""
    @property
    def groups(self) -> NDArray[np.uint32]: ...
    @property
    def n_groups(self) -> int: ...

@final
class EffectSums:
    """The sums of one kind of effect, for each feature. `products.rs` explains them."""

    with_itself: _Floats
    with_predictions: _Floats
    with_residuals: _Floats
    variance: _Floats
    third_cumulant: _Floats
    own_variance: _Floats
    with_anchors: _Floats
    with_scales: _Floats
    by_group: _Floats

@final
class Products:
    main: EffectSums
    joint: EffectSums
    main_with_joint: _Floats

@final
class Swaps:
    """Swaps of some features in one set of blocks of eight rows, and the channels to read.

    Each method predicts all passes of the plan, and returns one row for each feature.
    """

    def __new__(
        cls,
        plan: Plan,
        features: Sequence[list[int]],
        source: Native | Callback,
        first_channel: int,
        n_outputs: int,
        context: Context,
    ) -> Swaps: ...
    def squared_changes(self) -> _Floats: ...
    def first_changes(self) -> _Floats: ...
    def look(self, residuals: _Floats) -> _Floats:
        """Return the moments of a test on the first pass or the first three."""
    def effects(self) -> tuple[_Floats, _Floats]:
        """Return the main and the joint effect on all rows of one output after another."""
    def products(self, residuals: _Floats, basis: Basis) -> Products: ...

def products_of_effects(
    plan: Plan, main: _Floats, joint: _Floats, residuals: _Floats, basis: Basis, context: Context
) -> Products:
    """Like `Swaps.products` for known effects, where each feature has residuals of its own."""
