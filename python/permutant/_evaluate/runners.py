"""Runs one plan for some features, and returns an estimate for each metric."""

import math
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import numpy as np

from .. import _core
from .._inputs.data import Data
from .._inputs.targets import Part
from .._metrics.scorers import MetricKey, MetricScorer, targets_for
from .._models.engines import Route
from .._models.outputs import Channels, Layout, non_finite_error
from .._stats.estimate import Estimate
from .._threads import Threads
from .donors import Donors
from .jackknife import Jackknife
from .opaque import OpaqueScoring
from .progress import Advance

Estimates = dict[tuple[MetricKey, str | None], Estimate]
"""By the scorer's key, and by a key of its own if it returns a dict."""


@dataclass(frozen=True)
class RunSettings:
    """What all plans of one run share."""

    data: Data
    n_bundles: int
    threads: Threads
    advance: Advance
    """Counts predicted rows."""


class Runner(Protocol):
    @property
    def features(self) -> list[int]:
        """The features that it serves."""

    @property
    def settings(self) -> RunSettings: ...

    def run(self, features: list[int], plan: _core.Plan) -> Estimates: ...


Schedule = Callable[[Runner, Donors], list[tuple[list[int], Estimates]]]
"""Decides which passes run for which features. It returns sets of features with their estimates."""


def all_passes(runner: Runner, donors: Donors) -> list[tuple[list[int], Estimates]]:
    """Run every pass for every feature."""
    parts = []
    for features in donors.partition(runner.features):
        runs = [runner.run(features, plan) for plan in donors.select(features).plans()]
        joined = {key: Estimate.join_passes([run[key] for run in runs]) for key in runs[0]}
        parts.append((features, joined))
    return parts


def join_features(parts: list[tuple[list[int], Estimates]]) -> Estimates:
    order = np.argsort(np.concatenate([features for features, _ in parts]))
    return {
        key: Estimate.join_features([part[key] for _, part in parts], order) for key in parts[0][1]
    }


@dataclass(frozen=True)
class PythonMetric:
    """A metric that Python computes from an engine's predictions."""

    scorer: MetricScorer
    layout: Layout

    def scored_part(self, data: Data) -> Part:
        targets = targets_for(self.scorer, data.targets)
        if data.is_scored is None:
            return Part(None, targets)
        rows = np.flatnonzero(data.is_scored)
        return Part(rows, targets.take(rows))

    def scorer_of(self, channels: Channels) -> Callable[[Part], Any]:
        """Return what scores any part of these predictions."""
        return partial(self._score, self.layout.restore(channels))

    def _score(self, predictions: Any, part: Part) -> Any:
        rows, targets = part
        if rows is not None and isinstance(predictions, list):
            predictions = [output.take(rows, axis=0) for output in predictions]
        elif rows is not None:
            predictions = predictions.take(rows, axis=0)
        return self.scorer(targets.y, predictions, **targets.keywords)


class EngineRunner:
    """Scores an engine's predictions, so that all metrics share them."""

    def __init__(
        self,
        route: Route,
        in_rust: Mapping[MetricKey, _core.Metric],
        in_python: Mapping[MetricKey, PythonMetric],
        settings: RunSettings,
    ) -> None:
        self.predictor, self.features, self.settings = route.predictor, route.features, settings
        self.columns_of = dict(zip(route.features, route.column_sets, strict=True))
        """Each feature's columns, as the predictor counts them."""
        self._in_rust, self._in_python = in_rust, in_python

    def run(self, features: list[int], plan: _core.Plan) -> Estimates:
        calls_python = self._in_python or isinstance(self.predictor.source, _core.Callback)
        with self.settings.threads.for_python() if calls_python else nullcontext():
            return self._run([self.columns_of[feature] for feature in features], plan)

    def _run(self, column_sets: list[list[int]], plan: _core.Plan) -> Estimates:
        settings = self.settings
        jackknives = {
            key: Jackknife(
                metric.scorer.name,
                plan,
                len(column_sets),
                settings.n_bundles,
                metric.scored_part(settings.data),
                metric.scorer_of(self.predictor.baseline),
            )
            for key, metric in self._in_python.items()
        }

        def observe(feature: int, pass_index: int, channels: Channels) -> None:
            for key, jackknife in jackknives.items():
                jackknife.add(feature, pass_index, self._in_python[key].scorer_of(channels))

        all_sums = _core.run(
            plan,
            column_sets,
            list(self._in_rust.values()),
            settings.n_bundles,
            self.predictor.source,
            observe if jackknives else None,
            settings.threads.for_rust(settings.advance),
        )
        n_blocks, estimates = plan.n_blocks(len(column_sets)), Estimates()
        for key, sums in zip(self._in_rust, all_sums, strict=True):
            if math.isfinite(sums.baseline_score) and not np.isfinite(sums.importances).all():
                raise non_finite_error("predict")
            estimates[key, None] = Estimate.of_sums(sums, n_blocks, shares_blocks=plan.is_shared)
        for key, jackknife in jackknives.items():
            estimates |= {(key, own): each for own, each in jackknife.estimates().items()}
        return estimates


@dataclass(frozen=True)
class OpaqueRunner:
    """Runs a scorer that calls the model itself."""

    key: MetricKey
    scoring: OpaqueScoring
    column_sets: list[list[int]]
    settings: RunSettings

    @property
    def features(self) -> list[int]:
        return list(range(len(self.column_sets)))

    def run(self, features: list[int], plan: _core.Plan) -> Estimates:
        settings, column_sets = self.settings, [self.column_sets[at] for at in features]
        with settings.threads.for_python():
            found = self.scoring.run(column_sets, plan, settings.n_bundles, settings.advance)
        return {(self.key, own): estimate for own, estimate in found.items()}
