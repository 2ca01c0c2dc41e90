"""The keyword arguments of the public functions, for the overloads that type checkers read.

A function returns one result for one metric and a dict for several. Its two overloads differ only
in `scoring`, and take all other keywords from here.
"""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict

from .._evaluate.progress import Progress
from .._inputs.arguments import Seed
from .._inputs.features import FeatureSpec
from .._procedures.relearning import Removal
from .._procedures.screening import Given
from .._procedures.shapley import Game

Partners = str | Sequence[Any] | Mapping[Any, Any]


class Options(TypedDict, total=False):
    features: FeatureSpec
    sample_weight: Any
    random_state: Seed
    n_jobs: int | None
    engine: str
    progress: Progress


class RowOptions(Options, total=False):
    groups: Any
    time: Any


class RepeatOptions(RowOptions, total=False):
    n_repeats: int


class DropInOptions(Options, total=False):
    n_repeats: int
    max_samples: float


class ImportanceOptions(RepeatOptions, total=False):
    max_samples: float | None


class ShapleyOptions(RowOptions, total=False):
    game: Game
    n_orders: int
    max_samples: float | None


class ConditionalOptions(ImportanceOptions, total=False):
    given: Partners
    n_bins: int | None
    train: Any


class ScreenOptions(RowOptions, total=False):
    fdr: float
    given: Given
    adjust: Literal["bh", "by"]
    racing: bool
    max_samples: float | None


class CrossValidationOptions(ImportanceOptions, total=False):
    cv: Any
    params: Mapping[str, Any] | None


class RefitOptions(RowOptions, total=False):
    method: Removal
    max_samples: float | None
    cv: Any
    given: Partners
    n_bins: int | None
    params: Mapping[str, Any] | None


class LearnerOptions(ImportanceOptions, total=False):
    n_refits: int
    resample: bool
    train_weight: Any
    train_groups: Any
    train_time: Any
    params: Mapping[str, Any] | None


class RelianceOptions(Options, total=False):
    n_repeats: int
    max_samples: float | None
    tolerance: float
    train: Any
    n_refits: int
    params: Mapping[str, Any] | None
