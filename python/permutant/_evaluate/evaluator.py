"""`Evaluator`: a model, rows and metrics, ready to run any donor plan on any sets of columns."""

import copy
import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import ndcg_score

from .. import _core
from .._compat import cached_property
from .._inputs.data import Data
from .._inputs.row_dependence import INDEPENDENT, RowDependence, draw_groups
from .._metrics.binding import bind_metric
from .._metrics.default_brier import RustMetric
from .._metrics.responses import needs_of
from .._metrics.scorers import MetricKey, MetricScorer, OpaqueScorer, Scorer
from .._metrics.table import KNOWN_METRICS
from .._models.engines import Choice, Engines, EngineUsed, Route
from .._models.model import Model
from .._models.predictor import Predictor
from .._stats.estimate import MOST_BUNDLES
from .._threads import ONE_THREAD, Threads
from .counting import CountedDonors
from .donors import Donors, RandomBlocks
from .evaluation import Evaluation, Evaluations, MetricUsed
from .opaque import OpaqueScoring
from .order_check import checked_dependence
from .progress import Advance, Progress, ProgressBar
from .runners import (
    EngineRunner,
    Estimates,
    OpaqueRunner,
    PythonMetric,
    Runner,
    RunSettings,
    all_passes,
    join_features,
)
from .workers import share_out

# A shorter run would lose more by sending the model and the data than it gains.
_WORTH_SHARING_SECONDS = 0.2
_MOST_KEPT_INFLUENCES = 4_000_000
_CALLED_BY_SCORER = EngineUsed("callback", "the scorer calls the model itself, once for each pass.")


@dataclass(frozen=True)
class Execution:
    """How a call runs. None of it changes a number."""

    engine: str
    threads: Threads
    progress: Progress

    @property
    def quiet(self) -> "Execution":
        return replace(self, progress=False)

    @property
    def as_worker(self) -> "Execution":
        """The same, for one of several workers that share the cores."""
        return Execution(self.engine, ONE_THREAD, progress=False)


@dataclass(frozen=True, eq=False)
class Evaluator:
    """Reads and checks the model when that is first needed, and only once.

    `dataclasses.replace` gives an evaluator for another model, other rows or other metrics.
    """

    model: Model
    data: Data
    scorers: Mapping[MetricKey, Scorer]
    execution: Execution
    checked_metrics: set[Hashable] | None = None
    """The cases in which Rust has matched scikit-learn, if evaluators share these targets."""

    def __reduce__(self) -> tuple[Any, ...]:
        # What has been prepared lives in Rust, and stays behind.
        return Evaluator, tuple(getattr(self, field.name) for field in fields(self))

    def run(
        self,
        column_sets: Sequence[list[int]],
        donors: Donors,
        *,
        most_bundles: int = MOST_BUNDLES,
    ) -> Evaluations:
        """Estimate how far each metric falls when each set of columns comes from the donors."""
        n_runners = len(self._opaque_scorers) + bool(self.metric_scorers)
        total = n_runners * len(column_sets) * donors.n_passes * self.data.n_rows
        n_bundles = min(most_bundles, count_bundles(len(column_sets), donors))
        with ProgressBar(self.execution.progress, total) as bar:
            settings = self.settings(donors, n_bundles, bar.advance)
            counted = self.counted(donors, len(column_sets))
            estimates, choice = _Run(self, list(column_sets), counted).estimate(settings)
        return self.describe(estimates, choice)

    def score(self, seed: int) -> Evaluations:
        """Score the rows as they are. Each estimate's `baseline` has the score with its error."""
        donors, settings = self._for_a_score(seed)
        return self.describe(*_Run(self, [[]], donors).estimate(settings))

    @cached_property
    def dependence(self) -> RowDependence:
        """How the rows depend on one another: as the user declared, or as their order shows."""
        return checked_dependence(self.data)

    def with_checked_order(self) -> "Evaluator":
        """Return a copy that hands its `dependence` on to those made from it, with any columns."""
        return replace(self, data=replace(self.data, dependence=self.dependence))

    def counted(self, donors: Donors, n_features: int) -> Donors:
        """Let donors count by their weights, and know which rows belong together."""
        if not donors.fewest_blocks:
            return donors
        declines = any(each.declines_weights for each in self.scorers.values())
        weights = None if declines else self.data.lending_weights
        return CountedDonors.of(donors, weights, self.dependence, n_features)

    def settings(self, donors: Donors, n_bundles: int, advance: Advance) -> RunSettings:
        # Without blocks there are no errors, so the order is not checked.
        dependence = self.dependence if donors.fewest_blocks else INDEPENDENT
        return RunSettings(self.data, dependence, n_bundles, self.execution.threads, advance)

    def _for_a_score(self, seed: int) -> tuple[Donors, RunSettings]:
        """No value is swapped for a score, so the donors need no weights."""
        donors = RandomBlocks.of(self.data.n_rows, 1, seed)
        settings = self.settings(donors, count_bundles(1, donors), _ignore)
        return CountedDonors.of(donors, None, self.dependence, 1), settings

    def scoring_only(self, is_scored: Any) -> "Evaluator":
        """Return a copy that scores only the marked rows, and shares this one's engines."""
        data = replace(self.data, is_scored=is_scored, dependence=self.dependence)
        scoring = replace(self, data=data, checked_metrics=None)
        if self.metric_scorers:
            vars(scoring)["engines"] = self.engines
        return scoring

    def on_rows(self, rows: Any) -> "Evaluator":
        return replace(self, data=self.data.take(rows), checked_metrics=None)

    def subsample(self, count: int, seed: int) -> "Evaluator":
        """Keep the `sampled_rows`, or all rows if there are no more than this."""
        return self if count >= self.data.n_rows else self.on_rows(self.sampled_rows(count, seed))

    def sampled_rows(self, count: int, seed: int) -> NDArray[np.intp]:
        """Draw this many random rows, in their order, or whole groups if a metric may read them."""
        if (groups := self.data.groups) is not None and self.may_read_groups:
            kept = draw_groups(np.bincount(groups), count, seed)
            return np.flatnonzero(np.isin(groups, kept))
        return np.sort(np.random.RandomState(seed).permutation(self.data.n_rows)[:count])

    @property
    def may_read_groups(self) -> bool:
        """Whether a metric may need all rows of a group."""
        return any(map(_may_read_groups, self.scorers.values()))

    def for_own_thread(self) -> "Evaluator":
        """Return a copy that shares no buffer with this evaluator."""
        return replace(self, data=self.data.with_table(copy.copy(self.data.table)))

    @cached_property
    def metric_scorers(self) -> dict[MetricKey, MetricScorer]:
        """The scorers that need only predictions, so that any engine can serve them."""
        return {key: each for key, each in self.scorers.items() if isinstance(each, MetricScorer)}

    @cached_property
    def engines(self) -> Engines:
        needs = needs_of(self.metric_scorers.values(), self.model, self.data.targets)
        execution = self.execution
        return Engines(self.model, self.data.table, needs, execution.engine, execution.threads)

    def choose(self, column_sets: Sequence[list[int]]) -> Choice:
        with self.execution.threads.for_python():
            return self.engines.choose(column_sets)

    def metrics_in_rust(self, predictor: Predictor) -> dict[MetricKey, RustMetric]:
        """Return those of the metrics that Rust knows, bound to this predictor's baseline."""
        if predictor not in self._bound:
            bound = {
                key: bind_metric(
                    each.scorer,
                    self.model,
                    self.with_checked_order().data
                    if each.scorer.undoes_shifted_odds
                    else self.data,
                    each.layout,
                    predictor.baseline,
                    self.checked_metrics,
                )
                for key, each in self._metrics_in_python().items()
            }
            self._bound[predictor] = {key: each for key, each in bound.items() if each}
        return self._bound[predictor]

    def unread(self, column_sets: Sequence[list[int]]) -> set[int]:
        """Return the features on which a native engine knows that the model cannot depend."""
        route = None if self._opaque_scorers else self.choose(column_sets).routes[0]
        if route is None or not isinstance(route.predictor.source, _core.Native):
            return set()
        read = set(route.predictor.source.read_columns())
        pairs = zip(route.features, route.column_sets, strict=True)
        return {feature for feature, columns in pairs if read.isdisjoint(columns)}

    def runner(self, route: Route, settings: RunSettings) -> EngineRunner:
        in_rust = {key: each.metric for key, each in self.metrics_in_rust(route.predictor).items()}
        others = {
            key: each for key, each in self._metrics_in_python().items() if key not in in_rust
        }
        return EngineRunner(route, in_rust, others, settings)

    @cached_property
    def _opaque_scorers(self) -> dict[MetricKey, OpaqueScorer]:
        return {key: each for key, each in self.scorers.items() if isinstance(each, OpaqueScorer)}

    @cached_property
    def _bound(self) -> dict[Predictor, dict[MetricKey, RustMetric]]:
        return {}

    def _metrics_in_python(self) -> dict[MetricKey, PythonMetric]:
        engines = self.engines
        pairs = zip(self.metric_scorers.items(), engines.needs.responses, strict=True)
        return {
            key: PythonMetric(scorer, engines.outputs.layouts[response])
            for (key, scorer), response in pairs
        }

    def describe(self, estimates: Estimates, choice: Choice | None) -> Evaluations:
        """Give each estimate its key, its metric and its engine, in the order of the scorers."""
        evaluations, order = Evaluations(), list(self.scorers)
        for key, own_key in sorted(estimates, key=lambda keys: order.index(keys[0])):
            estimate, metric = estimates[key, own_key], MetricUsed.of(self.scorers[key])
            name = "_".join(each for each in (key, own_key) if each is not None) if own_key else key
            if not math.isfinite(estimate.baseline_score):
                raise ValueError(
                    f"scoring {name or metric.name!r} is not finite for the model on X and y as "
                    "they are."
                )
            known = (
                KNOWN_METRICS.get(self.scorers[key].function)
                if key in self.metric_scorers
                else None
            )
            if known and known.no_interval:
                estimate = estimate.without_interval(known.no_interval)
            engine = _CALLED_BY_SCORER
            if choice and key in self.metric_scorers:
                engine, metric = choice.engine, self._with_odds(metric, key, choice)
            metric = metric if own_key is None else replace(metric, name=own_key)
            evaluations[name] = Evaluation(estimate, metric, engine)
        return evaluations

    def _with_odds(self, metric: MetricUsed, key: MetricKey, choice: Choice) -> MetricUsed:
        predictor = choice.routes[0].predictor
        bound = self.metrics_in_rust(predictor).get(key)
        if bound is None or bound.odds is None or bound.unadjusted is None:
            return replace(metric, odds=bound.odds if bound else None)
        donors, settings = self._for_a_score(0)
        runner = EngineRunner(Route(predictor, [0], [[]]), {key: bound.unadjusted}, {}, settings)
        plain = join_features(all_passes(runner, donors))[key, None].baseline
        error = float(plain.spread.errors[0])
        odds = replace(bound.odds, unadjusted_score=plain.value, unadjusted_error=error)
        return replace(metric, odds=odds)


def _may_read_groups(scorer: Scorer) -> bool:
    function = scorer.function if isinstance(scorer, MetricScorer) else None
    return function is ndcg_score or function not in KNOWN_METRICS


def count_bundles(n_features: int, donors: Donors) -> int:
    """Return how many bundles of blocks an estimate keeps."""
    return min(MOST_BUNDLES, max(32, _MOST_KEPT_INFLUENCES // n_features), donors.fewest_blocks)


@dataclass(frozen=True)
class _Run:
    """One call of `Evaluator.run`, or a worker's share of it."""

    evaluator: Evaluator
    column_sets: list[list[int]]
    donors: Donors

    def estimate(self, settings: RunSettings) -> tuple[Estimates, Choice | None]:
        evaluator, estimates, choice = self.evaluator, Estimates(), None
        if scorers := evaluator.metric_scorers:
            choice, parts = evaluator.choose(self.column_sets), []
            for route in choice.routes:
                runner = evaluator.runner(route, settings)
                parts += self._run_here_or_shared(
                    runner, scorers, route.predictor.pass_seconds, route.predictor.engine_in_workers
                )
            estimates |= join_features(parts)
        elif evaluator.execution.engine not in ("auto", "callback") and any(self.column_sets):
            raise ValueError(
                f"engine={evaluator.execution.engine!r} cannot serve a scorer that calls the model "
                "itself. Wrap a metric in sklearn.metrics.make_scorer instead."
            )
        for key, scorer in evaluator.scorers.items():
            if isinstance(scorer, OpaqueScorer):
                scoring = OpaqueScoring(scorer, evaluator.model.given, evaluator.data)
                seconds = scoring.seconds_of_pass() if self._may_share_out else 0.0
                opaque = OpaqueRunner(key, scoring, self.column_sets, settings)
                estimates |= join_features(self._run_here_or_shared(opaque, {key: scorer}, seconds))
        return estimates, choice

    @property
    def _may_share_out(self) -> bool:
        return len(self.column_sets) > 1 and self.evaluator.execution.threads.n_workers > 1

    def _run_here_or_shared(
        self,
        runner: Runner,
        scorers: Mapping[MetricKey, Scorer],
        pass_seconds: float,
        engine: str = "callback",
    ) -> list[tuple[list[int], Estimates]]:
        """Share a slow model's features among joblib's workers."""
        features, settings = runner.features, runner.settings
        n_passes = len(features) * self.donors.n_passes
        if pass_seconds * n_passes < _WORTH_SHARING_SECONDS or not self._may_share_out:
            return all_passes(runner, self.donors)
        n_workers = settings.threads.n_workers
        # Each share repeats the baseline, so only long runs get more than one a worker.
        n_shares = min(len(features), n_workers * min(8, max(1, n_passes // (64 * n_workers))))
        shares = [share.tolist() for share in np.array_split(features, n_shares)]
        execution = replace(self.evaluator.execution.as_worker, engine=engine)
        data = replace(self.evaluator.data, dependence=settings.dependence)
        for_workers = replace(self.evaluator, data=data, scorers=scorers, execution=execution)
        tasks = [(share, settings.n_bundles) for share in shares]
        returned = share_out(
            _Run._estimate_share,
            replace(self, evaluator=for_workers),
            tasks,
            settings.threads.n_jobs,
        )
        parts = []
        for share, estimates in zip(shares, returned, strict=True):
            parts.append((share, estimates))
            settings.advance(len(share) * self.donors.n_passes * settings.data.n_rows)
        return parts

    def _estimate_share(self, task: tuple[list[int], int]) -> Estimates:
        features, n_bundles = task
        evaluator = self.evaluator.for_own_thread()
        column_sets = [self.column_sets[at] for at in features]
        share = _Run(evaluator, column_sets, self.donors.select(features))
        return share.estimate(evaluator.settings(self.donors, n_bundles, _ignore))[0]


def _ignore(_: int) -> None:
    pass
