"""Conditional importance: a row borrows only from rows whose partner columns are alike."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from .._dependence.between_groups import between_groups, is_constant_in_groups
from .._dependence.partners import Partners, Similarity
from .._evaluate.donors import Draws, SimilarRows
from .._evaluate.evaluation import Evaluation, for_each_metric
from .._evaluate.evaluator import Evaluator
from .._evaluate.order_check import dependence_of_rows
from .._inputs.row_dependence import INDEPENDENT, RowDependence
from .._inputs.tables import Table
from .._metrics.scorers import MetricKey
from .._stats.intervals import Floats
from .rare_classes import without_unsafe_intervals

SORTED_BLOCK = 4
"""Rows that are sorted on their partners swap in blocks of this size."""


@dataclass(frozen=True, eq=False)
class Conditioning:
    """What each feature was given, and what that left of its swaps."""

    partners: tuple[tuple[str, ...], ...]
    marginal_importances: Floats
    swapped_shares: Floats
    n_bins: int | None
    is_fitted: bool
    """Whether any rows were matched on a fit to the partners, and not on their values."""


def find_similarities(
    evaluator: Evaluator,
    column_sets: Sequence[list[int]],
    named: Sequence[list[int] | None],
    seed: int,
    train: Table | None = None,
) -> list[Similarity]:
    """Return what makes rows similar for each feature, from its partners where they are named."""
    table, threads = evaluator.data.table, evaluator.execution.threads
    needed: set[int] = set()
    if None in named:
        # y would be the best partner of every feature that matters, and would hide its effect.
        targets = set(evaluator.data.target_columns)
        needed = set(range(table.n_columns)) - targets
        column_sets = [[at for at in each if at not in targets] for each in column_sets]
        named = [each if own else [] for own, each in zip(column_sets, named, strict=True)]
    for columns, partners in zip(column_sets, named, strict=True):
        needed.update([*columns, *partners] if partners and len(partners) > 1 else partners or ())
    dependence = evaluator.dependence if train is None else _dependence_of_train(evaluator, train)
    finder = Partners(table, train, dependence, sorted(needed), seed)
    with threads.for_python():
        similarities = finder.similarities(column_sets, named, threads.for_rust())
    if (groups := evaluator.data.groups) is not None and table.n_axes == 2:
        rng = np.random.default_rng(seed)
        for at, (columns, similarity) in enumerate(zip(column_sets, similarities, strict=True)):
            if similarity.partners and all(
                is_constant_in_groups(table, each, groups) for each in columns
            ):
                similarities[at] = between_groups(similarity, groups, SORTED_BLOCK, rng)
    return similarities


def _dependence_of_train(evaluator: Evaluator, train: Table) -> RowDependence:
    """Find the groups of other rows from the columns that are constant in each group of X."""
    table, groups = evaluator.data.table, evaluator.data.groups
    if groups is not None and table.n_axes == 2:
        columns = range(table.n_columns)
        keys = [train.codes(at) for at in columns if is_constant_in_groups(table, at, groups)]
        if keys := [each for each in keys if each is not None]:
            found = np.unique(np.transpose(keys), axis=0, return_inverse=True)[1]
            return RowDependence("groups", found.ravel().astype(np.uint32))
    return dependence_of_rows(
        train, INDEPENDENT if evaluator.data.dependence is INDEPENDENT else None
    )


def conditional(
    evaluator: Evaluator,
    column_sets: Sequence[list[int]],
    similarities: list[Similarity],
    draws: Draws,
    n_bins: int | None = None,
) -> dict[MetricKey, tuple[Evaluation, Conditioning]]:
    table, count = evaluator.data.table, len(similarities)
    # Features with partners run a second time without them, for their marginal importance.
    again = [at for at, similarity in enumerate(similarities) if similarity.partners]
    if not n_bins:
        draws = replace(draws, n_repeats=min(draws.n_repeats, SORTED_BLOCK - 1))
    blocks = draws.random_blocks(table.n_rows)
    donors = SimilarRows([*similarities, *[Similarity([])] * len(again)], blocks, n_bins)
    evaluations = evaluator.run([*column_sets, *(column_sets[at] for at in again)], donors)
    is_fitted = any(each.is_fitted and each.partners for each in similarities)
    partners = tuple(tuple(table.names[at] for at in each.partners) for each in similarities)
    shares = _swapped_shares(table, column_sets, donors)

    def split(both: Evaluation) -> tuple[Evaluation, Conditioning]:
        means = both.estimate.means
        marginal = means[:count].copy()
        marginal[again] = means[count:]
        conditioning = Conditioning(partners, marginal, shares, n_bins, is_fitted)
        return both.take(list(range(count))), conditioning

    return for_each_metric(split, without_unsafe_intervals(evaluations, evaluator))


def _swapped_shares(table: Table, column_sets: Sequence[list[int]], donors: SimilarRows) -> Floats:
    """Return the share of rows that some pass gives another value of each feature."""

    def codes(column: int) -> NDArray[np.uint64]:
        known = table.codes(column)
        return table.all_rows.astype(np.uint64) if known is None else known

    shares = np.empty(len(column_sets))
    for features in donors.partition(list(range(len(shares)))):
        (plan,) = donors.select(features).plans()
        for at, feature in enumerate(features):
            shares[feature] = plan.swapped_share(at, map(codes, column_sets[feature]))
    return shares
