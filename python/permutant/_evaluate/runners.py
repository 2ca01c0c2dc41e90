"""Runs one plan for some features, and returns an estimate for each metric."""

import math
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._inputs.data import Data
from .._inputs.row_dependence import RowDependence
from .._inputs.targets import Part, Targets
from .._metrics.scorers import MetricKey, MetricScorer, targets_for
from .._models.engines import Route
from .._models.outputs import Channels, Layout
from .._stats.estimate import Estimate
from .._threads import Threads
from .collectors import start_collecting
from .counting import estimate_of_sums
from .donors import Donors
from .opaque import OpaqueScoring
from .progress import Advance
from .scores import Evaluate, Recording

Estimates = dict[tuple[MetricKey, str | None], Estimate]
"""By the scorer's key, and by a key of its own if it returns a dict."""


@dataclass(frozen=True)
class RunSettings:
    """What all plans of one run share."""

    data: Data
    dependence: RowDependence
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
        targets = targets_for(self.scorer, data.targets.writable)
        if data.is_scored is None:
            return Part(None, targets)
        rows = np.flatnonzero(data.is_scored)
        return Part(rows, targets.take(rows))

    def scorer_of(self, channels: Channels, baseline: Channels) -> Evaluate:
        """Return what scores any part of these predictions."""
        return _PredictedPass(self, channels, baseline)

    def arrays_of(self, channels: Channels) -> list[NDArray[Any]]:
        predictions = self.layout.restore(channels)
        return predictions if self.layout.list_widths else [predictions]

    def score(self, arrays: list[NDArray[Any]], targets: Targets) -> Any:
        predictions = arrays if self.layout.list_widths else arrays[0]
        return self.scorer(targets.y, predictions, **targets.keywords)


class _PredictedPass:
    def __init__(self, metric: PythonMetric, channels: Channels, baseline: Channels) -> None:
        self._metric, self._channels, self._baseline = metric, channels, baseline
        self._arrays = metric.arrays_of(channels)

    def __call__(self, part: Part, is_undone: NDArray[np.bool_] | None = None, /) -> Any:
        arrays, (rows, targets) = self._arrays, part
        if is_undone is not None:
            arrays = self._metric.arrays_of(np.where(is_undone, self._baseline, self._channels))
        if rows is not None:
            arrays = [each.take(rows, axis=0) for each in arrays]
        return self._metric.score(arrays, targets)

    def recording(self) -> Recording:
        return Recording(self._arrays, self._metric.score)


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
        settings, baseline = self.settings, self.predictor.baseline
        collectors = {
            key: start_collecting(
                metric.scorer.name,
                plan,
                len(column_sets),
                settings.n_bundles,
                settings.dependence,
                metric.scored_part(settings.data),
                metric.scorer_of(baseline, baseline),
            )
            for key, metric in self._in_python.items()
        }

        def observe(feature: int, pass_index: int, channels: Channels) -> None:
            for key, collector in collectors.items():
                collector.add(
                    feature, pass_index, self._in_python[key].scorer_of(channels, baseline)
                )

        all_sums = _core.run(
            plan,
            column_sets,
            list(self._in_rust.values()),
            settings.n_bundles,
            self.predictor.source,
            observe if collectors else None,
            settings.threads.for_rust(settings.advance),
        )
        estimates = Estimates()
        for key, sums in zip(self._in_rust, all_sums, strict=True):
            if math.isfinite(sums.baseline_score) and not np.isfinite(sums.importances).all():
                raise ValueError(
                    "For rows with swapped values, the model returned non-finite predictions (NaN "
                    "or infinity), or ones that the metric does not take, such as zero or less for "
                    "a deviance."
                )
            estimates[key, None] = estimate_of_sums(sums, plan, settings.data, settings.dependence)
        for key, collector in collectors.items():
            estimates |= {(key, own): each for own, each in collector.estimates().items()}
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
            found = self.scoring.run(
                column_sets, plan, settings.n_bundles, settings.dependence, settings.advance
            )
        return {(self.key, own): estimate for own, estimate in found.items()}
