"""A jackknife for scores that Python computes, over groups or stretches of time.

Deleting a label takes its rows out of the score. The swaps to which it lent are undone: those rows
keep their own prediction, as do rows whose donor is in their own group. The fall of the score is
then divided by the share of swaps that are left. So no row ever leaves its group or its place, and
a metric by query sees whole queries.

Where `mixtures.py` gives the same for the untouched rows, it takes the place of the deletions in
the passes, at a small part of the calls.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn import config_context

from .. import _core
from .._inputs.targets import Part, Targets
from .._stats.intervals import Floats
from .._stats.jackknife import (
    influence_of_deletions,
    influence_of_sums,
    influence_of_swap_deletions,
)
from .mixtures import Mixtures, Swaps
from .scores import Evaluate, Recording, ScoreReader, with_weights_of_swaps

Mask = NDArray[np.bool_]
Labels = NDArray[np.integer[Any]]


class Influences(NamedTuple):
    """The last axis of the first three counts the scorer's own keys. `LabelSums` explains them."""

    importances: Floats
    on_baseline: Floats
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

    def totals(self) -> tuple[Floats, Floats]:
        """Return the weight of the rows, and of the swaps, left without no label and each one."""
        kept = self.weights * ~self.is_dropped
        lent = kept * (self.labels != self.donor_labels)
        of_rows = np.bincount(self.labels, self.weights)
        of_swaps = np.bincount(self.labels, kept) + np.bincount(self.donor_labels, lent)
        return self.weights.sum() - np.r_[0, of_rows], kept.sum() - np.r_[0, of_swaps]


class Deletions:
    """Collects one scorer's passes. A pass that is never added counts as the baseline."""

    def __init__(
        self,
        reader: ScoreReader,
        plan: _core.Plan,
        n_features: int,
        labels: Labels,
        whole: Part,
        baseline: Evaluate,
    ) -> None:
        self._reader, self._plan, self._whole = reader, plan, whole
        self._groups, self._donor_weights = plan.groups, plan.donor_weights
        self._labels, self._count = labels.astype(np.intp), int(labels.max()) + 1
        self._rows = np.arange(len(labels)) if whole.rows is None else whole.rows
        self._weights = np.zeros(len(labels))
        self._weights[self._rows] = 1.0 if whole.targets.weights is None else whole.targets.weights
        self.no_interval: str | None = None
        self._mixtures: Mixtures | None = None
        try:
            self._before = self._baselines(whole.targets, baseline)
        except Exception as error:
            # It has just scored all rows, so it is tied to them, as by an array of its own.
            self.no_interval = f"the scorer fails on a part of the rows ({type(error).__name__})"
            self._count, self._before = 0, reader.baseline[np.newaxis]
        self._weighted_before: dict[int, Floats] = {}
        """By pass. Where donors have weights, all features have the same ones."""
        self._mixtures = self._fitting_mixtures(baseline)
        self._waiting: tuple[int, range, dict[int, Recording]] = 0, range(0), {}
        """A feature, the passes that are mixed together, and those of them that have come."""
        self._mixed = np.zeros((n_features, self._count, len(reader.keys)))
        self._falls = np.zeros((n_features, plan.n_passes, len(self._deleted), len(reader.keys)))
        """By feature, by pass, without no label and then each one, and by key."""

    def add(self, feature: int, pass_index: int, evaluate: Evaluate) -> None:
        swaps, targets, before = self._swaps(feature, pass_index), self._whole.targets, self._before
        if self._donor_weights is not None:
            targets = with_weights_of_swaps(targets, swaps.weights[self._rows])
            if pass_index not in self._weighted_before:
                self._weighted_before[pass_index] = self._baselines(targets, evaluate)
            before = self._weighted_before[pass_index]
        if self._mixtures and not swaps.is_dropped.any():
            after = np.array(self._reader.numbers(evaluate(Part(self._whole.rows, targets))))
        else:
            undone = (swaps.is_dropped | (swaps.donor_labels == label) for label in self._deleted)
            after = self._scores(targets, evaluate, undone)
        self._falls[feature, pass_index] = before[: len(self._deleted)] - after
        if self._mixtures and (recording := evaluate.recording()):
            first = pass_index - pass_index % self._mixtures.n_together
            together = range(first, min(first + self._mixtures.n_together, self._plan.n_passes))
            if self._waiting[:2] != (feature, together):
                self._mix_waiting()
                self._waiting = feature, together, {}
            self._waiting[2][pass_index] = recording

    @property
    def is_mixing(self) -> bool:
        return self._mixtures is not None

    def _fitting_mixtures(self, baseline: Evaluate) -> Mixtures | None:
        # Features with plans of their own could not share the mixtures of the untouched rows.
        if self.no_interval or not self._plan.is_shared or not (recording := baseline.recording()):
            return None

        def scored_swaps(pass_index: int) -> Swaps:
            swaps, rows = self._swaps(0, pass_index), self._rows
            weights = swaps.weights * ~swaps.is_dropped
            return Swaps(swaps.labels[rows], swaps.donor_labels[rows], weights[rows])

        mixtures = Mixtures(self._reader, recording, self._whole, self._count, scored_swaps)
        return mixtures if mixtures.fits(self._plan.n_passes, self._on_baseline) else None

    def _mix_waiting(self) -> None:
        feature, together, recordings = self._waiting
        if self._mixtures and recordings:
            self._mixed[feature] += self._mixtures.falls(together, recordings)
            recordings.clear()

    def influences(self) -> Influences:
        """Pool the passes, each with the weight of its swaps."""
        passes, count = range(self._plan.n_passes), self._count
        distinct = range(1 if self._plan.is_shared else len(self._falls))
        totals = np.array([[self._swaps(at, each).totals() for each in passes] for at in distinct])
        of_rows, of_swaps = totals[:, :, 0, : count + 1], totals[:, :, 1, : count + 1].sum(axis=1)
        if not of_swaps[:, 0].all():
            raise ValueError("No scored row has a donor from another group. Give more groups.")
        scale = of_rows / np.where(of_swaps > 0, of_swaps, np.inf)[:, np.newaxis]
        falls = self._falls * scale[:, :, : len(self._deleted), np.newaxis]
        means, swap_shares = falls.sum(axis=1), 1 - of_swaps[:, 1:] / of_swaps[:, :1]
        if self._mixtures:
            self._mix_waiting()
            on_falls = influence_of_sums(self._mixed / of_swaps[0, 0], means[:, :1], swap_shares)
        else:
            on_falls = influence_of_swap_deletions(means[:, :1], means[:, 1:], swap_shares)
        return Influences(
            falls[:, :, 0] * len(passes),
            self._on_baseline,
            on_falls,
            swap_shares,
            self._row_shares,
        )

    @property
    def _row_shares(self) -> Floats:
        return np.bincount(self._labels, self._weights)[: self._count] / self._weights.sum()

    @property
    def _on_baseline(self) -> Floats:
        shares = self._row_shares[:, np.newaxis]
        return influence_of_deletions(self._before[0], self._before[1:], shares)

    @property
    def _deleted(self) -> range:
        """The labels to delete, after one that no row has. Mixtures need none of them."""
        return range(-1, 0 if self._mixtures else self._count)

    def _swaps(self, feature: int, pass_index: int) -> _Swaps:
        donors, groups = self._plan.donors(feature, pass_index), self._groups
        factors = 1.0 if self._donor_weights is None else self._donor_weights[donors]
        is_dropped = np.zeros(len(donors), bool) if groups is None else groups == groups[donors]
        return _Swaps(self._labels, self._labels[donors], self._weights * factors, is_dropped)

    def _baselines(self, targets: Targets, evaluate: Evaluate) -> Floats:
        every_row = np.ones(len(self._labels), bool)
        return self._scores(targets, evaluate, (every_row for _ in self._deleted))

    def _scores(self, targets: Targets, evaluate: Evaluate, undone: Iterator[Mask]) -> Floats:
        """Score the rows without each label, with the marked swaps undone."""
        scores, labels = list[list[float]](), self._labels[self._rows]
        for label, is_undone in zip(self._deleted, undone, strict=True):
            kept = np.flatnonzero(labels != label)
            if not self._weights[self._rows[kept]].any():
                # A fold may score one label alone, which then has no influence within the fold.
                scores.append(scores[0])
                continue
            # The first part has all rows, and is checked for the others.
            with config_context(assume_finite=label >= 0 or None):
                found = evaluate(Part(self._rows[kept], targets.take(kept)), is_undone)
            scores.append(self._reader.numbers(found))
        return np.array(scores)
