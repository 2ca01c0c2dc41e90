"""`Call`: the arguments that the public functions share, checked."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from typing import Any, TypeVar

import numpy as np

from .._dependence.clusters import DEFAULT_THRESHOLD, find_clusters, name_clusters
from .._evaluate.donors import MOST_REPEATS_IN_A_TILE, Draws
from .._evaluate.evaluation import Evaluations
from .._evaluate.evaluator import Evaluator, Execution
from .._evaluate.progress import Progress
from .._inputs.arguments import (
    MAX_REPEATS,
    Seed,
    check_choice,
    check_count,
    count_samples,
    draw_seed,
)
from .._inputs.data import Data
from .._inputs.features import Features, FeatureSpec, resolve_features
from .._inputs.lazy.roles import Roles
from .._inputs.lazy.sources import source_of
from .._inputs.row_dependence import check_dependence
from .._inputs.segments import Split, check_split
from .._inputs.tables import Table, as_documents, as_table
from .._inputs.targets import check_targets
from .._metrics.class_scores import reading_class_scores
from .._metrics.defaults import drop_in_scorer, fitting_scorer
from .._metrics.scorers import (
    MetricKey,
    MetricScorer,
    Scorer,
    ScoringSpec,
    check_takes_weights,
    declines_weights,
    is_several,
    parse_scoring,
    squared_change,
)
from .._models.boosters import query_column
from .._models.classes import takes_documents
from .._models.column_order import check_column_order
from .._models.learner import check_learner, with_known_task
from .._models.model import Model, check_model
from .._models.outputs import Response
from .._models.readers import ENGINES
from .._procedures.label_order import check_label_order
from .._procedures.marginal import marginal
from .._procedures.refits import Refitter
from .._procedures.streaming.metrics import check_streamable, with_all_classes
from .._procedures.streaming.stream import Stream, stream_marginal
from .._results.scope import Scope
from .._threads import Threads
from .lazy import LazyRows

T = TypeVar("T")

DEFAULT_REPEATS = 7
_MOST_IMPORTANCES = 100_000_000


@dataclass(frozen=True)
class Call:
    evaluator: Evaluator
    features: Features
    draws: Draws
    n_samples: int
    """How many rows `max_samples` asks for."""
    random_state: int | None
    """The integer that repeats the run, if the user gave one."""
    split: Split | None = None
    """The segments that `by` makes."""
    stream: Stream | None = None
    """Set if X is a lazy frame that is to be streamed. The evaluator then holds a sample of it."""

    @property
    def table(self) -> Table:
        return self.evaluator.data.table

    def subsampled(self) -> "Call":
        if self.n_samples >= self.table.n_rows:
            return self
        rows = self.evaluator.sampled_rows(self.n_samples, self.draws.seed)
        split = self.split and self.split.take(rows)
        return replace(self, evaluator=self.evaluator.on_rows(rows), split=split)

    def scope(self) -> Scope:
        return Scope.of(self.features, self.table, self.random_state)

    def marginal(self) -> tuple[Evaluations, Scope]:
        """Measure marginal importance, on the rows in memory or else on the stream."""
        evaluator, columns = self.evaluator, self.features.columns
        if self.stream is None:
            return marginal(evaluator, columns, self.draws), self.scope()
        found = stream_marginal(self.stream, evaluator, columns, self.draws.n_repeats)[None]
        return found.evaluations, replace(self.scope(), n_streamed=found.n_rows)

    def refitter(self, train: Data | None = None) -> Refitter:
        """Return what fits on the rows of `train`, or else on the call's own."""
        return Refitter(self.evaluator, self.features, self.draws, train or self.evaluator.data)


@dataclass(frozen=True, kw_only=True)
class Arguments:
    """The shared arguments as the user gave them. Each method checks them for one kind of model."""

    X: Any
    y: Any
    scoring: ScoringSpec
    features: FeatureSpec
    sample_weight: Any
    groups: Any = None
    time: Any = None
    by: Any = None
    n_repeats: int = DEFAULT_REPEATS
    max_samples: float | None = None
    random_state: Seed
    n_jobs: int | None
    engine: str
    progress: Progress

    def for_model(self, model: Any, argument: str = "model") -> Call:
        """Check them for a fitted model. Rows of weight zero are left out."""
        check_model(model, argument)
        default_scorer, has_weights = (
            partial(fitting_scorer, is_fitted=True),
            not declines_weights(self.scoring),
        )
        call = self._check(Model(model), default_scorer, drops_weightless=has_weights)
        check_label_order(call.evaluator, call.draws.seed)
        return call

    def for_losses_of_swaps(self, model: Any) -> Call:
        """Check them for a fitted model and one metric, whose losses are kept apart by row."""
        if is_several(self.scoring):
            raise TypeError("scoring must be one metric here. Make one call for each.")
        check_count("n_repeats", self.n_repeats, 1, MOST_REPEATS_IN_A_TILE)
        return self.for_model(model)

    def for_output(self, model: Any, output_of: Callable[[Model], Response]) -> Call:
        """Check them for a fitted model, one of whose outputs is compared with itself and no y."""
        check_model(model, "model")
        return self._check(
            Model(model), lambda model, _: squared_change(output_of(model)), drops_weightless=True
        )

    def streaming(self, check: Callable[["Arguments", Any], Call], model: Any) -> Call:
        """Apply one of the checks above, for a method that can stream a lazy frame."""
        if self.max_samples is not None or not (lazy := self._lazy_rows(model)):
            return check(self, model).subsampled()
        check_model(model, "model")
        drawn, stream = lazy.donors()
        call = check(replace(self, **drawn), model)
        call = replace(call, evaluator=with_all_classes(call.evaluator))
        check_streamable(call.evaluator, call.features.columns)
        return call if stream.source.fits_in_one_chunk else replace(call, stream=stream)

    def for_forest(self, forest: Any) -> Call:
        """Check them for a fitted forest, whose bags count every one of its training rows."""
        check_model(forest, "model")
        return self._check_in_memory(Model(forest), partial(fitting_scorer, is_fitted=True))

    def for_drop_in(self, estimator: Any) -> Call:
        """Check them as scikit-learn means them, with a result for every column."""
        check_model(estimator, "estimator")
        call = self._check(Model(estimator), drop_in_scorer, keeps_query_column=True)
        if None not in (scorers := call.evaluator.scorers):
            return call
        # scikit-learn hands a single scorer the weights without asking the routing.
        single: dict[MetricKey, Scorer] = {None: replace(scorers[None], declines_weights=False)}
        return replace(call, evaluator=replace(call.evaluator, scorers=single))

    def for_learner(self, estimator: Any) -> Call:
        """Check them for an estimator that is still to be fitted."""
        check_learner(estimator, "estimator")
        model = Model(with_known_task(estimator))
        return self._check(model, partial(fitting_scorer, is_fitted=False), is_fitted=False)

    def for_folds(self, estimator: Any, cv: Any) -> tuple[Call, Any]:
        """Like `for_learner`, on `max_samples` rows. Also return their groups, for a splitter."""
        if self.max_samples is None:
            return self.for_learner(estimator), self.groups
        if isinstance(cv, Iterable):
            raise ValueError("With max_samples, cv must be a number of folds or a splitter.")
        call = self.for_learner(estimator).subsampled()
        return call, call.evaluator.data.groups

    def _lazy_rows(self, model: Any) -> LazyRows | None:
        if (source := source_of(self.X)) is None:
            return None
        roles = Roles(self.y, self.sample_weight, self.groups, self.time, self.by)
        return LazyRows.of(source, roles, model, draw_seed(self.random_state))

    def _check(
        self, model: Model, default_scorer: Callable[[Model, Data], Scorer], **options: bool
    ) -> Call:
        """Draw `max_samples` rows of a lazy frame first."""
        if not (lazy := self._lazy_rows(model.given)):
            return self._check_in_memory(model, default_scorer, **options)

        def check(drawn: dict[str, Any]) -> Call:
            in_memory = replace(self, **drawn, max_samples=None)
            return in_memory._check_in_memory(model, default_scorer, **options)

        call = check(lazy.rows(self.max_samples))
        if call.evaluator.data.groups is not None and call.evaluator.may_read_groups:
            return check(lazy.whole_groups(self.max_samples))
        return call

    def _check_in_memory(
        self,
        model: Model,
        default_scorer: Callable[[Model, Data], Scorer],
        *,
        is_fitted: bool = True,
        keeps_query_column: bool = False,
        drops_weightless: bool = False,
    ) -> Call:
        n_repeats = check_count("n_repeats", self.n_repeats, 1, MAX_REPEATS)
        check_choice("engine", self.engine, ENGINES)
        check_choice("progress", self.progress, ("auto", True, False))
        execution = Execution(self.engine, Threads.of(self.n_jobs), self.progress)
        table = as_table(self.X)
        table = as_documents(table) if takes_documents(model.given) else table
        n_samples = count_samples(self.max_samples, table.n_rows)
        targets = check_targets(self.y, self.sample_weight, table.n_rows)
        query, groups = query_column(model.given, table), self.groups
        if query is not None and groups is None and self.time is None and not keeps_query_column:
            groups = table.cells(query)
        data = Data(table, targets, dependence=check_dependence(groups, self.time, table.n_rows))
        if drops_weightless:
            data = data.without_weightless()
            table, n_samples = data.table, min(n_samples, data.n_rows)
        draws = Draws(draw_seed(self.random_state), n_repeats)
        features = check_features(self.features, table, execution.threads)
        if isinstance(self.features, str) and data.target_columns:
            features = _clusters_without(data.target_columns, table, execution.threads)
        if query is not None:
            features = features.without(query, keep_empty=keeps_query_column)
        if n_repeats * len(features.names) > _MOST_IMPORTANCES:
            raise ValueError(
                f"n_repeats={n_repeats} on {len(features.names)} features gives more than "
                f"{_MOST_IMPORTANCES:,} importances. Use fewer repeats."
            )
        with execution.threads.for_python():
            if is_fitted:
                check_column_order(model, table)
            scorers = parse_scoring(self.scoring, lambda: default_scorer(model, data))
            scorers = reading_class_scores(scorers, model, data)
        for scorer in scorers.values():
            if self.sample_weight is not None:
                check_takes_weights(scorer)
            needs_y = isinstance(scorer, MetricScorer) and not scorer.compared_with_itself
            if self.y is None and needs_y:
                raise ValueError(f"y is None, but the metric {scorer.name!r} needs true values.")
        seed = int(self.random_state) if isinstance(self.random_state, Integral) else None
        split = None if self.by is None else check_split(self.by, data, self.sample_weight)
        evaluator = Evaluator(model, data, scorers, execution)
        return Call(evaluator, features, draws, n_samples, seed, split)


def check_features(features: FeatureSpec, table: Table, threads: Threads) -> Features:
    if isinstance(features, str) and features == "clusters":
        return find_clusters(table, DEFAULT_THRESHOLD, threads)
    return resolve_features(features, table)


def _clusters_without(apart: list[int], table: Table, threads: Threads) -> Features:
    """Leave these columns alone. y would join the columns that drive it, and link them."""
    others = np.delete(np.arange(table.n_columns), apart)
    sets = [[column] for column in apart]
    if len(others):
        clusters = find_clusters(table.without(apart), DEFAULT_THRESHOLD, threads)
        sets += [others[each].tolist() for each in clusters.columns]
    return name_clusters(sorted(sets), table)


def one_or_several(results: dict[MetricKey, T]) -> T | dict[str, T]:
    """Return the result of a single scorer as it is, and those of several by their keys."""
    named = {key: result for key, result in results.items() if key is not None}
    return results.get(None, named)
