"""The arguments that all methods share, checked."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from .._inputs.arguments import MAX_REPEATS, check_choice, check_count, count_samples, count_threads
from .._inputs.features import Features, FeatureSpec, resolve_features
from .._inputs.scoring import (
    MetricScorer,
    Scorer,
    ScoringSpec,
    check_takes_weights,
    is_several,
    parse_scoring,
)
from .._inputs.tables import Table, as_table
from .._inputs.targets import check_targets
from .._models.column_order import check_column_order
from .._models.default_scorers import models_own_scorer, recommended_scorer
from .._models.engines import ENGINES
from .._models.model import Model, check_model

Engine = Literal["auto", "callback", "trees", "linear"]
Progress = bool | Literal["auto"]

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

    def take(self, rows: NDArray[np.integer[Any]]) -> "Study":
        targets = self.model.targets.take(rows)
        if targets.weights is not None and not targets.weights.any():
            raise ValueError("sample_weight is zero for every row that max_samples drew.")
        return replace(self, model=Model(self.model.given, targets), table=self.table.take(rows))


def check_study(
    model: Any,
    X: Any,
    y: Any,
    *,
    is_drop_in: bool,
    scoring: ScoringSpec,
    features: FeatureSpec,
    sample_weight: Any,
    n_repeats: int,
    max_samples: float | None,
    n_jobs: int | None,
    engine: Engine,
    progress: Progress,
) -> Study:
    n_repeats = check_count("n_repeats", n_repeats, 1, MAX_REPEATS)
    check_choice("engine", engine, ENGINES)
    check_choice("progress", progress, ("auto", True, False))
    threads = count_threads(n_jobs)
    table = as_table(X)
    n_samples = count_samples(max_samples, table.n_rows)
    check_model(model, "estimator" if is_drop_in else "model")
    wrapped = Model(model, check_targets(y, sample_weight, table.n_rows))
    resolved = resolve_features(features, table)
    if n_repeats * len(resolved.names) > _MAX_IMPORTANCES:
        raise ValueError(
            f"n_repeats={n_repeats} on {len(resolved.names)} features gives more than "
            f"{_MAX_IMPORTANCES:,} importances. Use fewer repeats."
        )
    default = models_own_scorer if is_drop_in else recommended_scorer
    scorers = parse_scoring(scoring, lambda: default(wrapped))
    for scorer in scorers.values():
        if sample_weight is not None:
            check_takes_weights(scorer)
        if y is None and isinstance(scorer, MetricScorer):
            raise ValueError(f"y is None, but the metric {scorer.name!r} needs true values.")
    check_column_order(wrapped, table)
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
    )
