"""Runs each chunk of a lazy frame with its window of donors, and adds up the sums."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ... import _core
from ..._evaluate.donors import MOST_REPEATS_IN_A_TILE
from ..._evaluate.evaluation import Evaluations
from ..._evaluate.evaluator import Evaluator, Execution
from ..._evaluate.progress import Advance, ProgressBar
from ..._evaluate.teams import Teams, assign_donors, window_of
from ..._evaluate.workers import for_dask, opened
from ..._inputs.data import Data
from ..._inputs.lazy.roles import Roles
from ..._inputs.lazy.sampling import KeyedRows, Sample, with_keys
from ..._inputs.lazy.sources import DaskSource, Frame, Source
from ..._inputs.row_dependence import INDEPENDENT, Codes, check_dependence
from ..._inputs.tables import as_documents, as_table
from ..._inputs.tables.base import Rows, value_codes
from ..._inputs.targets import check_targets
from ..._metrics.scorers import MetricKey
from ..._models.classes import takes_documents
from ..._models.model import Model
from ..._stats.intervals import Floats
from ..._stats.streams import StreamSums
from ..rare_classes import without_unsafe_intervals
from .cells import Cells
from .metrics import StreamedMetric

_MOST_CLASSES = 1000

Cut = Callable[[Frame], dict[Hashable, Rows]]
"""Returns the rows of each segment in a chunk."""


@dataclass(frozen=True)
class Stream:
    """A lazy frame, with the sample that lends to all its rows."""

    source: Source
    roles: Roles
    sample: Sample


@dataclass(frozen=True, eq=False)
class Streamed:
    """The outcome for one segment."""

    evaluations: Evaluations
    n_rows: int
    weights: Floats
    """Of its rows, in each bundle."""


def in_one_segment(frame: Frame) -> dict[Hashable, Rows]:
    return {None: np.arange(len(frame), dtype=np.uint32)}


def stream_marginal(
    stream: Stream,
    evaluator: Evaluator,
    column_sets: Sequence[list[int]],
    n_repeats: int,
    cut: Cut = in_one_segment,
) -> dict[Hashable, Streamed]:
    """Return what each segment gave. The evaluator holds the sample."""
    roles, sample, data = stream.roles, stream.sample.rows, evaluator.data
    cells = Cells.of(sample, evaluator.dependence, roles.column_of(evaluator.dependence.rule))
    choice, of_rows = evaluator.choose(column_sets), cells.of_rows(sample, data.groups)
    bound = evaluator.metrics_in_rust(choice.routes[0].predictor)
    metrics = {
        key: StreamedMetric.of(scorer, bound[key], data, cells, of_rows)
        for key, scorer in evaluator.metric_scorers.items()
    }
    job = _Job(
        model=evaluator.model,
        metrics=metrics,
        execution=evaluator.execution.quiet,
        column_sets=list(column_sets),
        n_passes=min(n_repeats, MOST_REPEATS_IN_A_TILE),
        roles=roles,
        cut=cut,
        cells=cells,
        sample=stream.sample._replace(rows=sample.take(np.argsort(sample.keys))),
        n_rows=stream.source.n_rows,
        one_of_each_class=sample.take(_one_of_each_class(data)),
    )
    with ProgressBar(evaluator.execution.progress, job.n_rows) as bar:
        if isinstance(stream.source, DaskSource):
            shared = for_dask(replace(job, execution=job.execution.as_worker))
        else:
            shared = replace(job, advance=bar.advance)
        totals = stream.source.add_up(_sum_up_part, shared)

    def outcome(segment: Hashable) -> Streamed:
        sums = {key: totals.sums[segment, key] for key in metrics}
        found = {key: metrics[key].evaluation(sums[key], cells, choice.engine) for key in metrics}
        weights = next(iter(sums.values())).bundle_weights
        return Streamed(without_unsafe_intervals(found, evaluator), totals.n_rows[segment], weights)

    return {segment: outcome(segment) for segment in totals.n_rows}


def _one_of_each_class(data: Data) -> NDArray[np.intp]:
    """Return rows that join every chunk. Metrics count the classes, and a chunk may lack some."""
    if data.targets.y is None:
        return np.arange(0)
    codes = value_codes(np.ascontiguousarray(data.targets.values[:, 0]))
    firsts = np.unique(codes, return_index=True)[1] if codes is not None else np.arange(0)
    return firsts if len(firsts) <= _MOST_CLASSES else firsts[:0]


@dataclass(frozen=True)
class _Totals:
    sums: dict[tuple[Hashable, MetricKey], StreamSums]
    n_rows: dict[Hashable, int]
    """Of each segment."""

    def __add__(self, other: "_Totals") -> "_Totals":
        return _Totals(_added(self.sums, other.sums), _added(self.n_rows, other.n_rows))


def _added(first: dict[Any, Any], second: dict[Any, Any]) -> dict[Any, Any]:
    return first | {
        key: first[key] + each if key in first else each for key, each in second.items()
    }


def _sum_up_part(shared: Any, part: int, chunks: Iterator[Frame]) -> _Totals:
    job: _Job = opened(shared)
    totals, checked_metrics = _Totals({}, {}), set[Hashable]()
    for rows in with_keys(chunks, job.sample.seed, part, job.sample.starts[part]):
        job.roles.check_complete(rows.frame, rows.positions)
        if len(weighty := rows.without_weightless(job.roles.sample_weight)):
            with job.execution.threads.for_python():
                totals += job.sum_up(weighty, checked_metrics)
        if job.advance:
            job.advance(len(rows))
    return totals


@dataclass(frozen=True, kw_only=True)
class _Job:
    """What all chunks share."""

    model: Model
    metrics: dict[MetricKey, StreamedMetric]
    execution: Execution
    column_sets: list[list[int]]
    n_passes: int
    roles: Roles
    cut: Cut
    cells: Cells
    sample: Sample
    """With its rows in random order."""
    n_rows: int
    one_of_each_class: KeyedRows
    advance: Advance | None = None

    def sum_up(self, chunk: KeyedRows, checked_metrics: set[Hashable]) -> _Totals:
        sample, count = self.sample.rows, len(chunk)
        window = window_of(int(chunk.positions[0]), count, len(sample), self.n_rows)
        rows = KeyedRows.join([chunk, sample.take(window), self.one_of_each_class])
        data, groups = self._data_of(rows.frame)
        scorers = {key: metric.scorer for key, metric in self.metrics.items()}
        evaluator = Evaluator(self.model, data, scorers, self.execution, checked_metrics)
        segments = self.cut(chunk.frame)
        declines_weights = any(scorer.declines_weights for scorer in scorers.values())
        teams = Teams(
            assign_donors([*segments.values()], range(count, count + len(window)), self.n_passes),
            self.n_passes,
            None if declines_weights else data.targets.weights,
            groups,
            self.cells.of_rows(rows, groups),
            self.cells.count,
        )
        sums = self._run(evaluator, teams)
        return _Totals(
            {(label, key): sums[key][at] for key in sums for at, label in enumerate(segments)},
            {label: len(members) for label, members in segments.items()},
        )

    def _data_of(self, frame: Frame) -> tuple[Data, Codes | None]:
        """Return the rows, whose order needs no check of its own, and their groups."""
        given = self.roles.split(frame)
        table = as_table(given["X"])
        table = as_documents(table) if takes_documents(self.model.given) else table
        targets = check_targets(given["y"], given["sample_weight"], table.n_rows)
        dependence = check_dependence(given["groups"], given["time"], table.n_rows)
        return Data(table, targets, dependence=INDEPENDENT), (dependence or INDEPENDENT).groups

    def _run(self, evaluator: Evaluator, teams: Teams) -> dict[MetricKey, list[StreamSums]]:
        """Return each metric's sums for each segment."""
        routes, by_route = evaluator.choose(self.column_sets).routes, []
        for route in routes:
            bound = evaluator.metrics_in_rust(route.predictor)
            metrics = [bound[key].metric for key in self.metrics]
            source, context = route.predictor.source, self.execution.threads.for_rust()
            by_route.append(_core.run_borrowing(teams, route.column_sets, metrics, source, context))
        # Every route ends with the weights of the swaps. The last route's are kept.
        places = [place for route in routes for place in (*route.features, -1)]
        order = [*np.argsort(places)[len(routes) :], -1]
        sums: dict[MetricKey, list[StreamSums]] = {}
        for index, (key, metric) in enumerate(self.metrics.items()):
            values, slopes = metric.of_rows(bound[key], evaluator.data)
            sums[key] = []
            for segment, (members, _) in enumerate(teams.segments):
                parts = zip(*(found[segment][index] for found in by_route), strict=True)
                by_pass, by_cell, squares, of_fit = (np.concatenate(each)[order] for each in parts)
                of_rows = self.cells.sums(
                    [each[members] for each in teams.cells], values[:, members]
                )
                own = slopes[:, members].sum(axis=1)
                sums[key].append(StreamSums(of_rows, by_pass, by_cell, squares, of_fit, own))
        return sums
