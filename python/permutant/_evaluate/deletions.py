"""A jackknife for scores that Python computes, where swaps have weights or rows have labels.

Deleting a label takes its rows out of the score. The swaps to which it lent are undone: those rows
keep their own prediction, as do rows whose donor is in their own group. The fall of the score is
then divided by the share of swaps that are left. So no row ever leaves its group or its place, and
a metric by query sees whole queries.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn import config_context

from .. import _core
from .._inputs.targets import Part, Targets
from .._stats.intervals import Floats
from .._stats.jackknife import influence_of_deletions, influence_of_swap_deletions
from .scores import Evaluate, ScoreReader, why_order_matters

Mask = NDArray[np.bool_]
Labels = NDArray[np.integer[Any]]


class Influences(NamedTuple):
    """The last axis of the first three counts the scorer's own keys."""

    importances: Floats
    """For each feature and pass."""
    on_baseline: Floats
    """For each feature and label, as are the next two."""
    on_falls: Floats
    swap_shares: Floats
    row_shares: Floats


@dataclass(frozen=True)
class _Swaps:
    """The swaps of one pass. Arrays have an entry for each row."""

    labels: Labels
    donor_labels: Labels
    weights: Floats
    """The recipient's times the donor's, or zero for a row that is not scored."""
    is_dropped: Mask

    def totals(self, count: int) -> tuple[Floats, Floats]:
        """Return the weight of the rows, and of the swaps, left without no label and each one."""
        kept = self.weights * ~self.is_dropped
        lent = kept * (self.labels != self.donor_labels)
        of_rows = np.bincount(self.labels, self.weights, count)
        of_swaps = np.bincount(self.labels, kept, count) + np.bincount(
            self.donor_labels, lent, count
        )
        return self.weights.sum() - np.r_[0, of_rows], kept.sum() - np.r_[0, of_swaps]


class Deletions:
    """Collects one scorer's passes. A pass that is never added counts as the baseline."""

    def __init__(
        self,
        reader: ScoreReader,
        plan: _core.Plan,
        n_features: int,
        labels_of: Callable[[int], Labels],
        whole: Part,
        baseline: Evaluate,
    ) -> None:
        self._reader, self._plan, self._labels_of, self._whole = reader, plan, labels_of, whole
        self._groups, self._donor_weights = plan.groups, plan.donor_weights
        labels = labels_of(0)
        self._count = int(labels.max()) + 1
        self._rows = np.arange(len(labels)) if whole.rows is None else whole.rows
        self._weights = np.zeros(len(labels))
        self._weights[self._rows] = 1.0 if whole.targets.weights is None else whole.targets.weights
        self.no_interval: str | None = None
        distinct = range(1 if plan.is_shared else n_features)
        try:
            self._before = np.array([self._baselines(labels_of(at), baseline) for at in distinct])
        except Exception as error:
            # It has just scored all rows, so it is tied to them, as by an array of its own.
            self.no_interval = f"the scorer fails on a part of the rows ({type(error).__name__})"
            self._count, self._before = 0, np.tile(reader.baseline, (len(distinct), 1, 1))
        self._weighted_baselines: dict[int, Floats] = {}
        # By feature, pass, deleted label after none, and key.
        self._falls = np.zeros((n_features, plan.n_passes, *self._before.shape[1:]))

    def why_order_matters(self, baseline: Evaluate) -> str | None:
        return why_order_matters(self._reader, self._whole, baseline, self._before[0, 1:])

    def add(self, feature: int, pass_index: int, evaluate: Evaluate) -> None:
        swaps = self._swaps(feature, pass_index)
        targets, labels = self._targets_of(swaps), swaps.labels
        if self._donor_weights is None:
            before = self._before[0 if self._plan.is_shared else feature]
        elif self._plan.is_shared and pass_index in self._weighted_baselines:
            before = self._weighted_baselines[pass_index]
        else:
            before = self._baselines(labels, evaluate, targets)
            self._weighted_baselines[pass_index] = before
        undone = (swaps.is_dropped | (swaps.donor_labels == label) for label in self._deleted)
        self._falls[feature, pass_index] = before - self._scores(labels, targets, evaluate, undone)

    def influences(self) -> Influences:
        """Pool the passes, each with the weight of its swaps."""
        distinct, passes = range(len(self._before)), range(self._plan.n_passes)
        totals = np.array([[self._totals(at, each) for each in passes] for at in distinct])
        of_rows, of_swaps = totals[:, :, 0], totals[:, :, 1].sum(axis=1)
        if not of_swaps[:, 0].all():
            raise ValueError("No scored row has a donor from another group. Give more groups.")
        scale = of_rows / np.where(of_swaps > 0, of_swaps, np.inf)[:, np.newaxis]
        falls = self._falls * scale[..., np.newaxis]
        means, swap_shares = falls.sum(axis=1), 1 - of_swaps[:, 1:] / of_swaps[:, :1]
        row_shares = np.array([self._row_shares(at) for at in distinct])
        pairs = zip(self._before, row_shares[..., np.newaxis], strict=True)
        on_baseline = [influence_of_deletions(each[0], each[1:], shares) for each, shares in pairs]
        on_falls = influence_of_swap_deletions(means[:, :1], means[:, 1:], swap_shares)
        importances = falls[:, :, 0] * len(passes)
        return Influences(importances, np.array(on_baseline), on_falls, swap_shares, row_shares)

    @property
    def _deleted(self) -> range:
        """The labels to delete, after one that no row has."""
        return range(-1, self._count)

    def _row_shares(self, feature: int) -> Floats:
        weights = np.bincount(self._labels_of(feature), self._weights, self._count)
        return weights[: self._count] / weights.sum()

    def _totals(self, feature: int, pass_index: int) -> Floats:
        return np.array(self._swaps(feature, pass_index).totals(self._count))[:, : self._count + 1]

    def _swaps(self, feature: int, pass_index: int) -> _Swaps:
        donors, groups = self._plan.donors(feature, pass_index), self._groups
        labels = self._labels_of(0 if self._plan.is_shared else feature).astype(np.intp)
        factors = 1.0 if self._donor_weights is None else self._donor_weights[donors]
        is_dropped = np.zeros(len(donors), bool) if groups is None else groups == groups[donors]
        return _Swaps(labels, labels[donors], self._weights * factors, is_dropped)

    def _targets_of(self, swaps: _Swaps) -> Targets:
        if self._donor_weights is None or not swaps.weights.any():
            return self._whole.targets
        # A score that is a sum must keep its scale.
        weights = swaps.weights * (self._weights.sum() / swaps.weights.sum())
        return Targets(self._whole.targets.y, weights[self._rows])

    def _baselines(self, labels: Labels, evaluate: Evaluate, targets: Any = None) -> Floats:
        undone = (np.ones(len(labels), bool) for _ in self._deleted)
        return self._scores(labels, targets or self._whole.targets, evaluate, undone)

    def _scores(
        self, labels: Labels, targets: Targets, evaluate: Evaluate, undone: Iterator[Mask]
    ) -> Floats:
        """Score the rows without each label, with the marked swaps undone."""
        scores, of_scored = [], labels[self._rows]
        for label, is_undone in zip(self._deleted, undone, strict=True):
            kept = np.flatnonzero(of_scored != label)
            # The first part has all rows, and is checked for the others.
            with config_context(assume_finite=label >= 0 or None):
                found = evaluate(Part(self._rows[kept], targets.take(kept)), is_undone)
            scores.append(self._reader.numbers(found))
        return np.array(scores)
