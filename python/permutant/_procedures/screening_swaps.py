"""The swaps of the screening test: which engine answers them, in which blocks, and where."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._compat import cached_property
from .._dependence.partners import Similarity
from .._evaluate.donors import Donors, RandomBlocks, SimilarRows
from .._evaluate.evaluator import Evaluator
from .._evaluate.progress import Advance
from .._evaluate.workers import share_out
from .._inputs.tables.base import Rows
from .._models.engines import Choice, Engines, Needs, Route
from .._models.outputs import Channels, Layout, Response

BLOCK_SIZE = 8
N_PASSES = BLOCK_SIZE - 1
# A shorter run would lose more by sending the model and the data than it gains.
_WORTH_SHARING_SECONDS = 0.5
# Each cluster of a round holds its products with all anchors.
_MOST_IN_ROUND = 4096

Returned = TypeVar("Returned")


@dataclass(frozen=True, eq=False)
class Swapper:
    """Reads one `response` of a model while clusters are swapped inside blocks of eight rows."""

    evaluator: Evaluator
    response: Response
    column_sets: list[list[int]]
    similarities: list[Similarity] | None
    """What the rows of a block are alike in, for each cluster. Without them, blocks are random."""
    seed: int

    def __reduce__(self) -> tuple[Any, ...]:
        # What has been prepared lives in Rust, and stays behind.
        return Swapper, tuple(getattr(self, field.name) for field in fields(self))

    @property
    def n_rows(self) -> int:
        return self.evaluator.data.n_rows

    @cached_property
    def donors(self) -> Donors:
        return screening_donors(self.n_rows, self.similarities, self.seed)

    @cached_property
    def choice(self) -> Choice:
        with self.evaluator.execution.threads.for_python():
            return self._engines.choose(self.column_sets)

    @cached_property
    def layout(self) -> Layout:
        # The model's first prediction, which choosing an engine makes, shows the layout.
        assert self.choice.routes
        return self._engines.outputs.layouts[self.response]

    @property
    def predictions(self) -> Channels:
        return self.choice.routes[0].predictor.baseline[self.layout.channels]

    @property
    def shares_predictions(self) -> bool:
        """Whether the metrics can reuse the passes that a callback remembers from the test."""
        evaluator, routes = self.evaluator, self.choice.routes
        is_callback = len(routes) == 1 and isinstance(routes[0].predictor.source, _core.Callback)
        has_only_metrics = len(evaluator.metric_scorers) == len(evaluator.scorers)
        return is_callback and has_only_metrics and self._engines is evaluator.engines

    def on_rows(self, rows: Rows) -> "Swapper":
        similarities = self.similarities
        if similarities:
            distinct = {id(each): each for each in similarities}
            taken = {key: _similarity_of_rows(each, rows) for key, each in distinct.items()}
            similarities = [taken[id(each)] for each in similarities]
        return replace(self, evaluator=self.evaluator.on_rows(rows), similarities=similarities)

    def batches(self, clusters: list[int]) -> Iterator["Batch"]:
        """Cut the clusters into sets that share their engine and their blocks."""
        for route, columns_of in zip(self.choice.routes, self._columns_by_route, strict=True):
            if served := list(filter(columns_of.__contains__, clusters)):
                donors = self.donors
                for members in (
                    donors.alike(served) if isinstance(donors, SimilarRows) else [served]
                ):
                    yield Batch(self, route, columns_of, members)

    def rounds(self, clusters: list[int]) -> Iterator[list[int]]:
        """Cut the clusters into as many as a callback can remember, so that no pass runs twice."""
        callbacks, size = self._callbacks
        size = min(size, _MOST_IN_ROUND)
        for first in range(0, len(clusters), size):
            # If all clusters fit, their first passes stay from one stage to the next.
            for callback in callbacks if size < len(self.column_sets) else ():
                callback.remember(N_PASSES)
            yield clusters[first : first + size]

    def in_shares(
        self,
        work: Callable[["Swapper", list[int], Advance | None], list[Returned]],
        clusters: list[int],
        n_passes: int,
        advance: Advance | None,
    ) -> list[Returned]:
        """Run `work` on the clusters, which joblib's workers share if the model is slow."""
        threads, seconds = self.evaluator.execution.threads, np.zeros(len(self.column_sets))
        for route in self.choice.routes:
            seconds[route.features] = route.predictor.pass_seconds * n_passes
        slow = [cluster for cluster in clusters if seconds[cluster] > 0]
        if len(slow) < 2 or seconds[slow].sum() < _WORTH_SHARING_SECONDS or threads.n_workers == 1:
            return work(self, clusters, advance)
        quick = [cluster for cluster in clusters if seconds[cluster] == 0]
        returned = work(self, quick, advance) if quick else []
        engine = self.choice.routes[-1].predictor.engine_in_workers
        execution = replace(self.evaluator.execution.as_worker, engine=engine)
        for_workers = replace(self, evaluator=replace(self.evaluator, execution=execution))
        shares = [each.tolist() for each in np.array_split(slow, min(len(slow), threads.n_workers))]
        done = share_out(_work_on_share, (for_workers, work), shares, threads.n_jobs)
        for share, parts in zip(shares, done, strict=True):
            returned += parts
            if advance:
                advance(len(share) * n_passes * self.n_rows)
        return returned

    @cached_property
    def _engines(self) -> Engines:
        evaluator = self.evaluator
        if self.response in evaluator.engines.needs.responses:
            return evaluator.engines
        needs, execution = Needs([self.response], False, False), evaluator.execution
        return Engines(
            evaluator.model, evaluator.data.table, needs, execution.engine, execution.threads
        )

    @cached_property
    def _columns_by_route(self) -> list[dict[int, list[int]]]:
        routes = self.choice.routes
        return [dict(zip(each.features, each.column_sets, strict=True)) for each in routes]

    @cached_property
    def _callbacks(self) -> tuple[list[_core.Callback], int]:
        """Set the callbacks to remember, and return them with how many clusters they can hold."""
        callbacks, n_bytes = [], 0
        for route in self.choice.routes:
            if isinstance(source := route.predictor.source, _core.Callback):
                source.remember(N_PASSES)
                callbacks.append(source)
                n_bytes += N_PASSES * route.predictor.baseline.nbytes
        return callbacks, max(1, _core.Budget.REMEMBERED_PASSES // max(1, n_bytes))


@dataclass(frozen=True, eq=False)
class Batch:
    """Clusters that share their engine and their blocks."""

    swapper: Swapper
    route: Route
    columns_of: dict[int, list[int]]
    clusters: list[int]

    @cached_property
    def blocks(self) -> NDArray[np.uint32]:
        """Return the block of each row."""
        blocks = self.plan(1).block_of_rows(0)
        assert blocks is not None
        return blocks

    def plan(self, n_passes: int) -> _core.Plan:
        (plan,) = self.swapper.donors.select(self.clusters[:1]).first_passes(n_passes).plans()
        return plan

    def swaps(self, clusters: list[int], n_passes: int, advance: Advance | None) -> _core.Swaps:
        channels = self.swapper.layout.channels
        return _core.Swaps(
            self.plan(n_passes),
            [self.columns_of[cluster] for cluster in clusters],
            self.route.predictor.source,
            channels.start,
            channels.stop - channels.start,
            self.swapper.evaluator.execution.threads.for_rust(advance),
        )


def screening_donors(n_rows: int, similarities: list[Similarity] | None, seed: int) -> Donors:
    blocks = RandomBlocks(n_rows, BLOCK_SIZE, N_PASSES, seed)
    return SimilarRows(similarities, blocks) if similarities else blocks


def _similarity_of_rows(similarity: Similarity, rows: Rows) -> Similarity:
    levels, keys = similarity.levels, similarity.keys
    if levels is not None:
        levels = np.unique(levels[rows], return_inverse=True)[1].astype(np.uint32)
    return replace(similarity, levels=levels, keys=None if keys is None else keys[rows])


def _work_on_share(
    shared: tuple[Swapper, Callable[..., list[Returned]]], clusters: list[int]
) -> list[Returned]:
    swapper, work = shared
    swapper = replace(swapper, evaluator=swapper.evaluator.for_own_thread())
    with swapper.evaluator.execution.threads.for_python():
        return work(swapper, clusters, None)
