"""The run that all methods share: from a study and its donors to each metric's findings."""

import copy
import math
import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

import numpy as np

from .. import _core
from .._inputs.arguments import core_context
from .._inputs.scoring import MetricScorer, OpaqueScorer, targets_for
from .._inputs.tables import Batch
from .._inputs.targets import Part
from .._models.engines import Choice, Request, Route, choose_engine
from .._models.outputs import Channels, Layout, non_finite_error
from .._results.findings import MOST_GROUPS, Findings, Measurement
from .donors import Advance, Donors, Found, RandomBlocks, RunPlan
from .jackknife import Jackknife
from .metrics import bind_metric, response_of, sees_tails, sees_ties
from .opaque import score_opaquely
from .progress import ProgressBar
from .racing import race
from .study import Study
from .workers import count_workers, spread

# A shorter run would lose more by sending the model and the data than it gains.
_WORTH_SPREADING_SECONDS = 0.2
_KEPT_GROUP_SUMS = 4_000_000

Measured = dict[tuple[str, str | None], Measurement]
ByMetric = Measurement | dict[str, Measurement]
"""A dict if the user asked for several metrics."""


def measure(
    study: Study, donors: Donors, *, most_groups: int = MOST_GROUPS, races: bool = False
) -> ByMetric:
    """If the run `races`, a feature that is dropped has NaN for the passes that it missed."""
    n_features = len(study.features.names)
    n_opaque = sum(isinstance(each, OpaqueScorer) for each in study.scorers.values())
    n_runs = n_opaque + (n_opaque < len(study.scorers))
    total = n_runs * n_features * donors.n_passes * study.table.n_rows
    n_groups = min(most_groups, count_kept_groups(n_features, donors))
    with ProgressBar(study.progress, total) as bar, study.bounded_threads():
        measured = _Run(study, donors, n_groups, races, bar.advance).measure()
    named = {}
    for (key, own_key), measurement in measured.items():
        name = key if own_key is None else f"{key}_{own_key}" if study.is_several else own_key
        if not math.isfinite(measurement.findings.baseline_score):
            raise ValueError(
                f"scoring {name!r} is not finite for the model on X and y as they are."
            )
        named[name] = measurement if own_key is None else replace(measurement, scoring=own_key)
    is_single = not study.is_several and next(iter(measured))[1] is None
    return next(iter(named.values())) if is_single else named


def measure_marginally(study: Study) -> ByMetric:
    return measure(study, RandomBlocks.of(study.table.n_rows, study.n_repeats, study.seed))


def unread_features(study: Study) -> set[int]:
    """Return the features on which a native engine knows that the model cannot depend."""
    scorers = study.metrics.values()
    if len(scorers) < len(study.scorers):
        return set()
    route = choose_for(study, scorers, core_context(study.threads)).routes[0]
    if not isinstance(route.source, _core.Native):
        return set()
    read, pairs = set(route.source.read_columns()), zip(route.features, route.columns, strict=True)
    return {feature for feature, columns in pairs if read.isdisjoint(columns)}


def choose_for(
    study: Study,
    scorers: Collection[MetricScorer],
    context: _core.Context,
    *,
    keep_ties: bool = False,
) -> Choice:
    responses = [response_of(scorer, study.model) for scorer in scorers]
    keep_ties = keep_ties or any(map(sees_ties, scorers))
    in_tails = any(map(sees_tails, scorers))
    asked = (study.features.columns, responses, study.engine, keep_ties, in_tails, context)
    return choose_engine(Request(study.model, study.table, *asked))


def bind_for(
    study: Study, scorers: dict[str, MetricScorer], choice: Choice, route: Route
) -> dict[str, _core.Metric]:
    """Return those of the metrics that Rust knows."""
    bound = {
        key: bind_metric(scorers[key], study.model, layout, route.baseline, study.matched)
        for key, layout in _layouts(study, scorers, choice).items()
    }
    return {key: metric for key, metric in bound.items() if metric}


def _layouts(study: Study, scorers: dict[str, MetricScorer], choice: Choice) -> dict[str, Layout]:
    layouts = choice.outputs.layouts
    return {key: layouts[response_of(scorer, study.model)] for key, scorer in scorers.items()}


def count_kept_groups(n_features: int, donors: Donors) -> int:
    """Return how many groups of blocks a result keeps for resampling."""
    return min(MOST_GROUPS, max(32, _KEPT_GROUP_SUMS // n_features), donors.fewest_blocks)


def for_each_metric(result: Callable[..., Any], *runs: ByMetric) -> Any:
    """Make a result from each metric's measurements in the runs."""
    if not isinstance(runs[0], dict):
        return result(*runs)
    several = cast(Sequence[dict[str, Measurement]], runs)
    return {name: result(*(run[name] for run in several)) for name in runs[0]}


@dataclass(frozen=True)
class _Run:
    study: Study
    donors: Donors
    n_groups: int
    races: bool
    advance: Advance

    def measure(self) -> Measured:
        scorers = self.study.scorers
        measured: Measured = {}
        if metrics := self.study.metrics:
            measured |= self._measure_metrics(metrics)
        elif self.study.engine not in ("auto", "callback"):
            raise ValueError(
                f"engine={self.study.engine!r} cannot serve a scorer that calls the model itself. "
                "Wrap a metric in sklearn.metrics.make_scorer instead."
            )
        for key, scorer in scorers.items():
            if isinstance(scorer, OpaqueScorer):
                measured |= self._measure_opaque(key, scorer)
        return dict(sorted(measured.items(), key=lambda item: list(scorers).index(item[0][0])))

    def _measure_metrics(self, scorers: dict[str, MetricScorer]) -> Measured:
        study = self.study
        context = core_context(study.threads, self.advance)
        choice = choose_for(study, scorers.values(), context)
        parts = [
            self._spread(scorers, route.features, route.pass_seconds)
            or [(route.features, self._run_route(scorers, choice, route, context))]
            for route in choice.routes
        ]
        return {
            key: Measurement(
                findings,
                scorers[key[0]].name,
                choice.engine,
                choice.reason,
                scorers[key[0]].sign,
                choice.fingerprint,
            )
            for key, findings in _join_features([each for part in parts for each in part]).items()
        }

    def _run_route(
        self,
        scorers: dict[str, MetricScorer],
        choice: Choice,
        route: Route,
        context: _core.Context,
    ) -> Found:
        model, layouts = self.study.model, _layouts(self.study, scorers, choice)
        in_rust = bind_for(self.study, scorers, choice, route)

        def evaluator(key: str, channels: Channels) -> Any:
            return partial(_evaluate, scorers[key], layouts[key].restore(channels))

        columns_of = dict(zip(route.features, route.columns, strict=True))

        def run(features: list[int], plan: _core.Plan) -> Found:
            columns = [columns_of[feature] for feature in features]
            in_python = {
                key: Jackknife(
                    scorers[key].name,
                    plan,
                    len(columns),
                    self.n_groups,
                    scorers[key].part or Part(None, targets_for(scorers[key], model.targets)),
                    evaluator(key, route.baseline),
                )
                for key in scorers.keys() - in_rust
            }

            def observe(feature: int, pass_index: int, channels: Channels) -> None:
                for key, jackknife in in_python.items():
                    jackknife.add(feature, pass_index, evaluator(key, channels))

            observer = observe if in_python else None
            arrays = _core.run(
                plan,
                columns,
                [*in_rust.values()],
                self.n_groups,
                route.source,
                observer,
                context,
            )
            if any(
                not np.isfinite(each["importances"]).all() and math.isfinite(each["baseline_score"])
                for each in arrays
            ):
                raise non_finite_error("predict")
            n_blocks = np.array(plan.n_blocks(len(columns)))
            found: Found = {
                (key, None): Findings(**each, n_blocks=n_blocks, shares_blocks=plan.is_shared)
                for key, each in zip(in_rust, arrays, strict=True)
            }
            for key, jackknife in in_python.items():
                found |= _keyed(key, jackknife.findings())
            return found

        return self._in_waves(route.features, run, route)

    def _in_waves(self, features: list[int], run: RunPlan, route: Route | None = None) -> Found:
        parts = []
        for wave in self.donors.waves(features):
            if self.races:
                parts += race(wave, self.donors, run, route, self._advance_passes)
            else:
                plans = self.donors.select(wave).plans()
                parts.append((wave, _join_passes([run(wave, plan) for plan in plans])))
        return _join_features(parts)

    def _measure_opaque(self, key: str, scorer: OpaqueScorer) -> Measured:
        study, seconds = self.study, 0.0
        if self._may_spread:
            targets, started = targets_for(scorer, study.model.targets), time.perf_counter()
            X = study.table.build(Batch.untouched(study.table.all_rows))
            scorer.function(study.model.given, X, targets.y, **targets.keywords)
            seconds = time.perf_counter() - started

        def run(features: list[int], plan: _core.Plan) -> Found:
            chosen = replace(study, features=study.features.take(features))
            return _keyed(key, score_opaquely(chosen, scorer, plan, self.n_groups, self.advance))

        features = list(range(len(study.features.names)))
        parts = self._spread({key: scorer}, features, seconds)
        found = _join_features(parts) if parts else self._in_waves(features, run)
        reason = "the scorer calls the model itself, once for each pass."
        return {
            name: Measurement(each, scorer.name, "callback", reason) for name, each in found.items()
        }

    @property
    def _may_spread(self) -> bool:
        return len(self.study.features.names) > 1 and count_workers(self.study.n_jobs) > 1

    def _spread(
        self, scorers: Any, features: list[int], pass_seconds: float
    ) -> list[tuple[list[int], Found]]:
        """Share a slow callback's features among joblib's workers. Return nothing if it is fast."""
        study, n_passes = self.study, len(features) * self.donors.n_passes
        if pass_seconds * n_passes < _WORTH_SPREADING_SECONDS or not self._may_spread:
            return []
        n_workers = count_workers(study.n_jobs)
        # Each share repeats the baseline, so only long runs get more than one a worker.
        n_shares = min(len(features), n_workers * min(8, max(1, n_passes // (64 * n_workers))))
        shares = [share.tolist() for share in np.array_split(features, n_shares)]
        alone = replace(study.alone(), scorers=scorers, engine="callback")
        quiet = replace(self, study=alone, advance=_ignore)
        parts = []
        for share, found in zip(
            shares, spread(_Run.find, quiet, shares, study.n_jobs), strict=True
        ):
            parts.append((share, found))
            self._advance_passes(len(share) * self.donors.n_passes)
        return parts

    def _advance_passes(self, count: int) -> None:
        self.advance(count * self.study.table.n_rows)

    def find(self, features: list[int]) -> Found:
        """Run one worker's share."""
        # A table's buffer is not to be shared among threads.
        table, chosen = copy.copy(self.study.table), self.study.features.take(features)
        study = replace(self.study, table=table, features=chosen)
        with study.bounded_threads():
            measured = replace(self, study=study, donors=self.donors.select(features)).measure()
        return {key: measurement.findings for key, measurement in measured.items()}


def _evaluate(scorer: MetricScorer, predictions: Any, part: Part) -> Any:
    rows, targets = part
    if rows is not None and isinstance(predictions, list):
        predictions = [output.take(rows, axis=0) for output in predictions]
    elif rows is not None:
        predictions = predictions.take(rows, axis=0)
    return scorer(targets.y, predictions, **targets.keywords)


def _keyed(key: str, found: dict[str | None, Findings]) -> Found:
    return {(key, own_key): findings for own_key, findings in found.items()}


def _join_passes(parts: list[Found]) -> Found:
    return {key: Findings.join_passes([part[key] for part in parts]) for key in parts[0]}


def _join_features(parts: list[tuple[list[int], Found]]) -> Found:
    order = np.argsort(np.concatenate([features for features, _ in parts]))
    return {
        key: Findings.join_features([part[key] for _, part in parts], order) for key in parts[0][1]
    }


def _ignore(_: int) -> None:
    pass
