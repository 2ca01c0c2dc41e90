"""Runs the screening test on one set of rows: first the anchors, then all other clusters.

The ridge regression runs on one thread, as BLAS would let the number of threads move its last bits.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._evaluate.progress import Advance
from .._models.outputs import non_finite_error
from .._stats.intervals import Floats
from .._stats.screening_evidence import Evidence
from .._stats.screening_moments import Adjustment, HeldOut
from .._threads import ONE_THREAD
from .racing import race
from .screening_importances import Measured
from .screening_swaps import N_PASSES, Batch, Swapper

N_ANCHORS = 64

Measure = Callable[[Swapper, list[int], NDArray[np.bool_]], list[Measured]]
"""Measures the importance of some clusters, of which the marked ones lost the race."""


@dataclass(frozen=True, eq=False)
class Tested:
    evidence: Evidence
    is_dropped: NDArray[np.bool_]
    measured: list[Measured]


def run_test(
    swapper: Swapper, rows: HeldOut, measure: Measure | None, advance: Advance, *, races: bool
) -> Tested:
    """Test every cluster. `measure` is called for each round while its passes are remembered."""
    count = len(swapper.column_sets)
    chosen = _choose_anchors(swapper)
    rounds = swapper.in_shares(partial(_find_effects, measure), chosen, N_PASSES, advance)
    anchors = _Anchors.join([effects for effects, _ in rounds])
    measured = [part for _, parts in rounds for part in parts]
    with ONE_THREAD.for_python():
        parts = [_test_anchors(batch, rows, anchors) for batch in swapper.batches(chosen)]

    others = np.setdiff1d(np.arange(count), chosen).tolist()
    work = partial(_test_others, rows, anchors.main, measure, races)
    for finished, each in swapper.in_shares(work, others, N_PASSES, advance):
        parts += finished
        measured += each
    is_dropped = np.ones(count, bool)
    for clusters, _ in parts:
        is_dropped[clusters] = False
    evidence = Evidence.of_clusters(parts, count)
    _check_finite(evidence.moments)
    return Tested(evidence, is_dropped, measured)


def first_changes(swapper: Swapper) -> Floats:
    """Return how the first pass changes the predictions, with one row for each cluster."""
    changes = np.zeros((len(swapper.column_sets), swapper.predictions.size))
    for batch in swapper.batches(list(range(len(changes)))):
        changes[batch.clusters] = batch.swaps(batch.clusters, 1, None).first_changes()
    return changes


def _choose_anchors(swapper: Swapper) -> list[int]:
    """Return the clusters that move the predictions most. Choosing by y would void the test."""
    clusters = list(range(len(swapper.column_sets)))
    if len(clusters) <= N_ANCHORS:
        return clusters
    sizes = np.zeros(len(clusters))
    for members, found in swapper.in_shares(_find_sizes, clusters, 1, None):
        sizes[members] = found
    _check_finite(sizes)
    # Rounding lets sizes that are equal but for their last bits tie, whatever the engine.
    order = np.argsort(-(sizes / (sizes.max() or 1)).astype(np.float32), kind="stable")
    return np.sort(order[:N_ANCHORS]).tolist()


def _find_sizes(
    swapper: Swapper, clusters: list[int], advance: Advance | None
) -> list[tuple[list[int], Floats]]:
    return [
        (batch.clusters, batch.swaps(batch.clusters, 1, advance).squared_changes())
        for members in swapper.rounds(clusters)
        for batch in swapper.batches(members)
    ]


@dataclass(frozen=True, eq=False)
class _Anchors:
    """The anchors' effects, each with the shape (anchors, outputs, rows)."""

    clusters: list[int]
    main: Floats
    joint: Floats

    @classmethod
    def join(cls, parts: list["_Anchors"]) -> "_Anchors":
        """Put the anchors in the order of the clusters, however they were cut into parts."""
        clusters = sorted(cluster for part in parts for cluster in part.clusters)
        if parts[0].clusters == clusters:
            return parts[0]
        main, joint = np.empty((2, len(clusters), *parts[0].main.shape[1:]))
        for part in parts:
            places = np.searchsorted(clusters, part.clusters)
            main[places], joint[places] = part.main, part.joint
        return cls(clusters, main, joint)


def _find_effects(
    measure: Measure | None, swapper: Swapper, clusters: list[int], advance: Advance | None
) -> list[tuple[_Anchors, list[Measured]]]:
    found, shape = [], (-1, *swapper.predictions.shape)
    for members in swapper.rounds(clusters):
        parts = []
        for batch in swapper.batches(members):
            main, joint = batch.swaps(batch.clusters, N_PASSES, advance).effects()
            _check_finite(main)
            parts.append(_Anchors(batch.clusters, main.reshape(shape), joint.reshape(shape)))
        measured = measure(swapper, members, np.zeros(len(members), bool)) if measure else []
        found.append((_Anchors.join(parts), measured))
    return found


def _test_anchors(batch: Batch, rows: HeldOut, anchors: _Anchors) -> tuple[list[int], Evidence]:
    adjustment = Adjustment(rows, batch.blocks, anchors.main)
    places = np.searchsorted(anchors.clusters, batch.clusters)
    residuals = adjustment.residuals(places)
    taken = slice(None) if batch.clusters == anchors.clusters else places
    main, joint, flat_residuals = (
        each.reshape(len(places), -1)
        for each in (anchors.main[taken], anchors.joint[taken], residuals)
    )
    context = batch.swapper.evaluator.execution.threads.for_rust()
    sums = _core.products_of_effects(
        batch.plan(1), main, joint, flat_residuals, adjustment, context
    )
    return batch.clusters, adjustment.evidence(sums, residuals, places)


def _test_others(
    rows: HeldOut,
    anchor_effects: Floats,
    measure: Measure | None,
    races: bool,
    swapper: Swapper,
    clusters: list[int],
    advance: Advance | None,
) -> list[tuple[list[tuple[list[int], Evidence]], list[Measured]]]:
    found = []
    for members in swapper.rounds(clusters):
        parts = []
        for batch in swapper.batches(members):
            with ONE_THREAD.for_python():
                adjustment = Adjustment(rows, batch.blocks, anchor_effects)
                residuals, alive = adjustment.residuals(), batch.clusters
            if races:
                alive = race(batch, alive, residuals[0] * adjustment.scales, advance)
            if alive:
                sums = batch.swaps(alive, N_PASSES, advance).products(residuals[0], adjustment)
                with ONE_THREAD.for_python():
                    parts.append((alive, adjustment.evidence(sums, residuals)))
        is_dropped = ~np.isin(members, [cluster for alive, _ in parts for cluster in alive])
        found.append((parts, measure(swapper, members, is_dropped) if measure else []))
    return found


def _check_finite(values: Floats) -> None:
    if not np.isfinite(values).all():
        raise non_finite_error("predict")
