"""Screens one fitted model on one set of held-out rows: the test, and the importances beside it."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._dependence.partners import Similarity
from .._evaluate.donors import Donors
from .._evaluate.evaluator import Evaluator
from .._evaluate.progress import Progress, ProgressBar
from .._inputs.tables.base import Rows
from .._stats.screening_evidence import Evidence
from .._stats.screening_moments import HeldOut
from .._stats.screening_targets import on_scale_of
from .screening_comparison import Comparison, Predicted, choose_response, compare
from .screening_groups import label_groups
from .screening_importances import Measured, measure, measure_all
from .screening_swaps import N_PASSES, Swapper, screening_donors
from .screening_test import N_ANCHORS, Tested, run_test

# Smaller samples would leave the ridge regression too few rows.
_FEWEST_IN_SAMPLE = 512


@dataclass(frozen=True, eq=False)
class RowTest:
    """The test of all clusters on one set of rows."""

    predicted: Predicted
    tested: Tested


@dataclass(frozen=True, eq=False)
class HoldOut:
    """A model with the rows that it is tested on."""

    evaluator: Evaluator
    column_sets: list[list[int]]
    similarities: list[Similarity] | None
    seed: int
    n_folds: int = 1
    progress: Progress = False
    """For the test. The evaluator's own setting is for the importances."""

    @property
    def donors(self) -> Donors:
        return screening_donors(self.evaluator.data.n_rows, self.similarities, self.seed)

    def swapper(self) -> Swapper | None:
        """Return what reads the model for the test, unless it has no output to read."""
        evaluator = self.evaluator
        scorers = evaluator.metric_scorers.values()
        response = choose_response(evaluator.model, evaluator.data.targets, scorers)
        if response is None:
            return None
        return Swapper(evaluator, response, self.column_sets, self.similarities, self.seed)

    def test(self, *, races: bool, measures: bool = True) -> RowTest | None:
        """Return None if the model's output cannot be held against y.

        With `measures`, a callback's importances are measured on the way, from the same passes.
        """
        swapper = self.swapper()
        comparison = compare(swapper) if swapper else None
        if swapper is None or comparison is None:
            return None
        rows, execution = self._held_out(swapper, comparison), self.evaluator.execution
        samples = self._samples(len(rows.target))
        total = len(self.column_sets) * N_PASSES * sum(map(len, samples))
        with ProgressBar(self.progress, total) as bar, execution.threads.for_python():
            if len(samples[0]) == swapper.n_rows:
                on_the_way = _measure if measures and swapper.shares_predictions else None
                tested = run_test(swapper, rows, on_the_way, bar.advance, races=races)
                return RowTest(comparison.predicted, tested)
            # A sample alone has too few of the rows to drop a cluster.
            run = partial(
                run_test, measure=None, advance=bar.advance, races=races and len(samples) == 1
            )
            parts = [run(swapper.on_rows(each), rows.take(each)) for each in samples]
        evidence = Evidence.of_samples([part.evidence for part in parts])
        return RowTest(comparison.predicted, Tested(evidence, parts[0].is_dropped, []))

    def measured(self, test: RowTest | None) -> list[Measured]:
        """Return each metric's importances, from the swaps that the test made."""
        if test and test.tested.measured:
            return test.tested.measured
        is_dropped = test.tested.is_dropped if test else np.zeros(len(self.column_sets), bool)
        return measure_all(self.evaluator, self.column_sets, self.donors, is_dropped)

    def _held_out(self, swapper: Swapper, comparison: Comparison) -> HeldOut:
        data, target = self.evaluator.data, comparison.target
        weights = data.targets.weights
        if weights is not None and np.ptp(weights[weights > 0]) == 0:
            weights = None
        groups = label_groups(
            self.evaluator.dependence,
            data.n_rows,
            self.n_folds,
            len(self.column_sets),
            is_weighted=weights is not None,
        )
        n_groups = 0 if groups is None else int(groups.max()) + 1
        if not comparison.is_on_scale:
            target = on_scale_of(target, swapper.predictions, n_groups or data.n_rows)
        free = comparison.n_free_outputs
        are_stretches = self.evaluator.dependence.rule not in (None, "groups")
        return HeldOut(target, swapper.predictions, free, weights, groups, n_groups, are_stretches)

    def _samples(self, n_outputs: int) -> list[Rows]:
        """Cut the rows that have any weight into random samples whose anchors fit in memory."""
        data = self.evaluator.data
        rows, weights = data.table.all_rows, data.targets.weights
        if weights is not None and np.count_nonzero(weights) > 1:
            rows = rows[weights > 0]
        row_bytes = 8 * n_outputs * min(N_ANCHORS, len(self.column_sets))
        size = max(_FEWEST_IN_SAMPLE, _core.Budget.ANCHOR_EFFECTS // row_bytes)
        if len(rows) <= size:
            return [rows]
        shuffled = np.random.default_rng(self.seed).permutation(rows)
        return [np.sort(each) for each in np.array_split(shuffled, -(-len(rows) // size))]


def _measure(
    swapper: Swapper, clusters: list[int], is_dropped: NDArray[np.bool_]
) -> list[Measured]:
    return measure(swapper.evaluator, swapper.column_sets, swapper.donors, clusters, is_dropped)
