"""The Rust core. Predictions have one row for each channel and one column for each row of X."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias, final

import numpy as np
from numpy.typing import NDArray

from ._inputs.tables import Batch
from ._models.native import Setup

_Floats: TypeAlias = NDArray[np.float64]
_Indices: TypeAlias = NDArray[np.uint32]
_Basis: TypeAlias = tuple[_Floats, _Floats]  # The baseline predictions and the weights.

VERSION: str
DEBUG_BUILD: bool

@final
class Context:
    def __new__(
        cls, threads: int, simd: str, progress: Callable[[int], None] | None
    ) -> Context: ...

@final
class Plan:
    @staticmethod
    def permutations(donors: _Indices) -> Plan: ...
    @staticmethod
    def random_blocks(n_rows: int, size: int, n_passes: int, seed: int) -> Plan: ...
    @staticmethod
    def similar_rows(
        likenesses: Iterable[tuple[_Indices | None, _Floats, int | None, int]],
        size: int,
        n_passes: int,
        context: Context,
    ) -> Plan: ...
    @property
    def is_shared(self) -> bool: ...
    @property
    def n_passes(self) -> int: ...
    def swapped_share(self, feature: int, codes: Iterable[NDArray[np.uint64]]) -> float:
        """Return the share of rows that some pass gives another code in one of the columns."""
    def n_blocks(self, n_features: int) -> list[int]: ...
    def block_of_rows(self, feature: int) -> _Indices | None: ...
    def donors(self, feature: int, pass_index: int, /) -> _Indices: ...

@final
class Ensemble:
    @staticmethod
    def from_arrays(
        parts: Iterable[Any],
        n_columns: int,
        intercepts: Sequence[float],
        width: int,
        float32: bool,
        size: tuple[int, int],
    ) -> Ensemble: ...
    @staticmethod
    def from_lightgbm(text: str, float32: bool) -> Ensemble: ...
    @staticmethod
    def from_xgboost(
        json: bytes,
        n_columns: int,
        intercepts: Sequence[float],
        n_rounds: int | None,
        missing: float,
    ) -> tuple[Ensemble, str | None]: ...
    @staticmethod
    def from_catboost(saved: bytes, columns: Sequence[int], n_columns: int) -> Ensemble: ...
    @property
    def n_outputs(self) -> int: ...

@final
class Native:
    @staticmethod
    def trees(ensemble: Ensemble, setup: Setup) -> Native: ...
    @staticmethod
    def out_of_bag(
        ensemble: Ensemble, left_out: NDArray[np.uint8], metrics: Sequence[Metric], setup: Setup
    ) -> tuple[Native, list[Metric]] | None: ...
    @staticmethod
    def linear(
        coefficients: _Floats, intercepts: Sequence[float], float32: bool, setup: Setup
    ) -> Native: ...
    def baseline(self) -> _Floats: ...
    def sample(self, rows: _Indices, donors: _Indices, columns: Sequence[int]) -> _Floats: ...
    def read_columns(self) -> list[int]: ...
    def unusual_rows(self, most: int) -> list[int]: ...
    def fingerprint(self) -> int: ...

@final
class Callback:
    def __new__(
        cls,
        predict: Callable[..., _Floats],
        codes: Callable[[int], NDArray[np.uint64] | None],
        baseline: _Floats,
        stacking: tuple[int, int] | None,  # The rows of a batch, and of a piece of a long pass.
        rounding: float,
    ) -> Callback: ...
    def remember(self, n_passes: int) -> None:
        """Forget all passes, then keep this many of each feature for later runs."""

@final
class Stack:
    def fill(
        self, source: NDArray[Any], buffer: NDArray[Any], batch: Batch, intact: bool
    ) -> None: ...

@final
class Metric:
    @staticmethod
    def of_losses(
        loss: str,
        mean: str,
        terms: Sequence[tuple[int, int, _Floats]],
        basis: _Basis,
        margin: float = 0.0,
        levels: Sequence[float] = (),
        odds: Sequence[tuple[list[float], list[float]]] = (),
    ) -> Metric: ...
    @staticmethod
    def of_labels(
        counted: tuple[float, float],
        average: str,
        positive: int,
        channel: int,
        classes: _Indices,
        basis: _Basis,
    ) -> Metric: ...
    @staticmethod
    def of_ranks(
        curve: str,
        by_prevalence: bool,
        channels: tuple[int, int],
        classes: _Indices,
        basis: _Basis,
        context: Context,
    ) -> Metric: ...
    @property
    def baseline_score(self) -> float: ...
    @property
    def is_linear(self) -> bool: ...

def swap_entries(
    starts: NDArray[np.int64], columns: _Indices, n_columns: int, batch: Batch
) -> tuple[NDArray[np.int64], NDArray[np.int64]]: ...
def run(
    plan: Plan,
    features: Sequence[Sequence[int]],
    metrics: Sequence[Metric],
    n_groups: int,
    source: Native | Callback,
    observer: Callable[[int, int, _Floats], None] | None,
    context: Context,
) -> list[dict[str, Any]]: ...
def findings_of_influence(
    baseline_score: float, importances: _Floats, before: _Floats, after: _Floats
) -> dict[str, Any]: ...
def bootstrap(
    groups: _Floats, n_resamples: int, level: float, seed: int, context: Context
) -> tuple[_Floats, float]: ...
def rank_intervals(
    estimates: Sequence[float], groups: _Floats, bound: float, share_groups: bool, context: Context
) -> NDArray[np.int64]: ...

class Matcher:
    def __new__(
        cls,
        table: _Floats,
        is_nominal: NDArray[np.bool_],
        rows: NDArray[np.uint32],
        n_matched: int,
        seed: int,
        context: Context,
    ) -> Matcher: ...
    def standardise(self, columns: Sequence[int], with_spread: bool) -> _Floats: ...
    def fit(
        self, requests: Sequence[tuple[_Floats, NDArray[np.uint32]]]
    ) -> list[tuple[list[int], _Floats]]:
        """From targets and candidates to partners and fitted values."""

def share_off_support(real: _Floats, shuffled: _Floats, context: Context) -> float: ...
def centred_ranks(values: _Floats, context: Context) -> NDArray[np.float32]: ...
def nominal_associations(
    codes: Sequence[tuple[int, NDArray[np.uint32]]], ranks: NDArray[np.float32], context: Context
) -> NDArray[np.float32]: ...
def components(
    strips: Iterable[NDArray[np.float32]], n_columns: int, height: float, largest: int
) -> list[int] | None:
    """Return each column's first in its set, or None as soon as a set grows beyond `largest`."""

def average_linkage(
    strips: Iterable[NDArray[np.float32]], n_columns: int, height: float, context: Context
) -> list[int]: ...
