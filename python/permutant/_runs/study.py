"""The arguments that all methods share, checked."""

from collections.abc import Hashable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from .._dependence.clusters import DEFAULT_THRESHOLD, find_clusters
from .._inputs.arguments import (
    MAX_REPEATS,
    Seed,
    check_choice,
    check_count,
    count_samples,
    count_threads,
    draw_seed,
)
from .._inputs.features import Features, FeatureSpec, resolve_features
from .._inputs.scoring import (
    MetricScorer,
    Scorer,
    ScoringSpec,
    check_takes_weights,
    is_several,
    parse_scoring,
)
from .._inputs.tables import Table, as_documents, as_table
from .._inputs.targets import check_targets
from .._models.boosters import query_column
from .._models.classes import takes_documents
from .._models.column_order import check_column_order
from .._models.default_scorers import drop_in_scorer, fitting_scorer
from .._models.engines import ENGINES
from .._models.learner import check_learner
from .._models.model import Model, check_model
from .._models.threads import limit_model_threads
from .._results.subject import Subject

Engine = Literal["auto", "callback", "trees", "linear"]
Progress = bool | Literal["auto"]

DEFAULT_REPEATS = 7
_MAX_IMPORTANCES = 100_000_000


@dataclass(frozen=True)
class Study:
    model: Model
    table: Table
    features: Features
    scorers: dict[str, Scorer]
    is_several: bool
    n_repeats: int
    n_samples: int
    """How many rows are to be used."""
    engine: str
    threads: int
    n_jobs: int | None
    progress: Progress
    seed: int
    random_state: int | None
    """The integer that repeats the run, if the user gave one."""
    matched: set[Hashable] | None = None
    """The cases in which a metric has matched scikit-learn, if runs share these targets."""

    @property
    def metrics(self) -> dict[str, MetricScorer]:
        """The scorers that need only predictions."""
        return {key: each for key, each in self.scorers.items() if isinstance(each, MetricScorer)}

    def alone(self) -> "Study":
        """Return the study as one of several workers runs it."""
        return replace(self, threads=1, n_jobs=1, progress=False)

    def take(self, rows: NDArray[np.integer[Any]]) -> "Study":
        targets = self.model.targets.take(rows)
        if targets.weights is not None and not targets.weights.any():
            raise ValueError("sample_weight is zero for every row that max_samples drew.")
        model = Model(self.model.given, targets, self.model.is_refit)
        return replace(self, model=model, table=self.table.draw(rows), matched=None)

    def subsample(self) -> "Study":
        """Keep `n_samples` random rows, in their order."""
        if self.n_samples == self.table.n_rows:
            return self
        rows = np.random.RandomState(self.seed).permutation(self.table.n_rows)[: self.n_samples]
        return self.take(np.sort(rows))

    def subject(self) -> Subject:
        names, columns = tuple(self.features.names), tuple(map(tuple, self.features.columns))
        return Subject(names, columns, self.table.n_rows, self.table.profile(), self.random_state)

    def bounded_threads(self) -> AbstractContextManager[Any]:
        """Hold BLAS and OpenMP to an explicit `n_jobs`."""
        return limit_model_threads(self.threads, "blas", "openmp") if self.n_jobs else nullcontext()


def check_features(features: FeatureSpec, table: Table, threads: int) -> Features:
    if isinstance(features, str) and features == "clusters":
        return find_clusters(table, DEFAULT_THRESHOLD, threads)
    return resolve_features(features, table)


def check_study(
    model: Any,
    X: Any,
    y: Any,
    *,
    role: Literal["model", "drop-in", "learner"] = "model",
    scoring: ScoringSpec,
    features: FeatureSpec,
    sample_weight: Any,
    n_repeats: int = DEFAULT_REPEATS,
    max_samples: float | None = None,
    random_state: Seed,
    n_jobs: int | None,
    engine: Engine,
    progress: Progress,
) -> Study:
    """Check a fitted model's study, or for the role of "learner" that of one to be fitted."""
    n_repeats = check_count("n_repeats", n_repeats, 1, MAX_REPEATS)
    check_choice("engine", engine, ENGINES)
    check_choice("progress", progress, ("auto", True, False))
    threads = count_threads(n_jobs)
    table = as_documents(as_table(X)) if takes_documents(model) else as_table(X)
    n_samples = count_samples(max_samples, table.n_rows)
    check = check_learner if role == "learner" else check_model
    check(model, "model" if role == "model" else "estimator")
    wrapped = Model(model, check_targets(y, sample_weight, table.n_rows))
    seed = draw_seed(random_state)
    resolved = check_features(features, table, threads)
    if (query := query_column(model, table)) is not None:
        resolved = resolved.without(query, keep_empty=role == "drop-in")
    if n_repeats * len(resolved.names) > _MAX_IMPORTANCES:
        raise ValueError(
            f"n_repeats={n_repeats} on {len(resolved.names)} features gives more than "
            f"{_MAX_IMPORTANCES:,} importances. Use fewer repeats."
        )
    if role != "learner":
        check_column_order(wrapped, table)

    def default() -> Scorer:
        if role == "drop-in":
            return drop_in_scorer(wrapped, table)
        return fitting_scorer(wrapped, None if role == "learner" else table)

    scorers = parse_scoring(scoring, default)
    if role == "drop-in" and not is_several(scoring):
        # scikit-learn hands a single scorer the weights without asking the routing.
        scorers = {key: replace(each, declines_weights=False) for key, each in scorers.items()}
    for scorer in scorers.values():
        if sample_weight is not None:
            check_takes_weights(scorer)
        if y is None and isinstance(scorer, MetricScorer):
            raise ValueError(f"y is None, but the metric {scorer.name!r} needs true values.")
    return Study(
        wrapped,
        table,
        resolved,
        scorers,
        is_several(scoring),
        n_repeats,
        n_samples,
        engine,
        threads,
        n_jobs,
        progress,
        seed,
        int(random_state) if isinstance(random_state, Integral) else None,
    )
