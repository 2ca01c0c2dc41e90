"""What held-out rows show about each cluster, in a form that adds up, and its p-values.

Each cluster has two tests, of its main and of its joint effect. See `screening_moments` for them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from .intervals import Floats, Spread, ratio_or_zero
from .p_values import gamma_tail

# The two tests split the level, by Bonferroni's bound. Most real clusters have a main effect.
_SHARES_OF_LEVEL = np.array([0.8, 0.2])
# Centring in a block of eight leaves a row this share of its own value.
_KEPT_BY_CENTRING = 7 / 8
# Two folds that train on each other's rows can at worst repeat the same statistic.
_MOST_INFLATION = 2.0
_MOST_SERIAL_CORRELATION = 0.8


@dataclass(frozen=True, eq=False)
class GroupSums:
    """Each independent group's part of the statistics. The groups lie along the last axis."""

    sums: Floats
    """With the shape (clusters, 2, groups), for the main and the joint effect."""
    guards: Floats
    """What is to be taken from each total, with the shape (clusters, 2)."""
    leverages: Floats
    """With the shape (clusters, groups)."""
    sizes: Floats
    fold_counts: Floats
    """How many groups each group's fold has."""
    are_stretches: bool = False
    """Whether the groups follow one another in time, in one hold-out."""

    @classmethod
    def of_one_fold(
        cls, sums: Floats, guards: Floats, sizes: Floats, leverages: Floats, *, are_stretches: bool
    ) -> "GroupSums":
        by_cluster = np.broadcast_to(leverages, (len(sums), len(sizes)))
        return cls(
            sums, guards, by_cluster, sizes, np.full(len(sizes), float(len(sizes))), are_stretches
        )

    @property
    def degrees(self) -> float:
        """Kish's effective number of groups, less one for each fold whose mean is taken away."""
        n_means = (1 / self.fold_counts)[self.fold_counts > 1].sum()
        return float(self.sizes.sum() ** 2 / (self.sizes**2).sum() - n_means)

    def p_values(self, row_variances: Floats, inflation: Floats, reuse: float) -> Floats:
        """Run a t test over the groups, for each cluster and effect.

        The variance is the cluster-robust one, with the correction for leverage of Bell and
        McCaffrey (2002, Survey Methodology 28). Random blocks mix the groups, which needs two more
        steps. With k = 7/8, the total keeps k of what the rows of a group share, but the group's
        own sum keeps only k², so the squares are divided by k². That overstates the part that
        comes from single rows by a seventh of its variance, which is taken away again.
        """
        totals, counts = self.sums.sum(axis=-1), self.fold_counts
        factors = np.sqrt(counts / (counts - 1).clip(1) / (1 - self.leverages))[:, np.newaxis]
        deviations = (
            self.sums - np.multiply.outer(totals, self.sizes / self.sizes.sum())
        ) * factors
        squares, kept = (deviations**2).sum(axis=-1), _KEPT_BY_CENTRING
        variances = np.maximum(squares / kept**2 - row_variances / 7, squares / kept) * inflation
        deviations -= deviations.mean(axis=-1, keepdims=True)
        if self.are_stretches:
            variances *= _serial_inflation(deviations)
        skewness = ratio_or_zero(
            np.einsum("...g,...g,...g", deviations, deviations, deviations),
            np.einsum("...g,...g", deviations, deviations) ** 1.5,
        )
        # A `Spread` multiplies its sum of squares by (degrees + 1) / degrees, which is done here.
        degrees = max(1.0, self.degrees / reuse)
        squares = variances.ravel() * degrees / (degrees + 1)
        moments = np.column_stack([squares, skewness.ravel() * squares**1.5])
        spread = Spread((totals - self.guards).ravel(), moments, np.full(len(squares), degrees))
        found = np.maximum(spread.t_test(), spread.t_test(corrects_skewness=True))
        return np.where(squares > 0, found, 1.0).reshape(totals.shape)


def _serial_inflation(deviations: Floats) -> Floats:
    """Return, for each effect, how much the total's variance grows as neighbouring sums are alike.

    The stretches of a short, slow series are not independent. If neighbours have the correlation r,
    the factor is (1 + r) / (1 - r). A dozen sums tell little about r, so all clusters share one.
    Centring lowers it by one over the number of stretches, which is added again.
    """
    squares = (deviations**2).sum(axis=-1)
    own = ratio_or_zero((deviations[..., 1:] * deviations[..., :-1]).sum(axis=-1), squares)
    shared = ratio_or_zero(own.sum(axis=0), (squares > 0).sum(axis=0)) + 1 / deviations.shape[-1]
    correlation = shared.clip(0, _MOST_SERIAL_CORRELATION)
    return (1 + correlation) / (1 - correlation)


@dataclass(frozen=True, eq=False)
class Evidence:
    moments: Floats
    """With the shape (clusters, 2, 3): for the main and the joint effect, the statistic and the
    variance and third cumulant that it has by chance. All are zero where there is no effect."""
    groups: GroupSums | None
    """Set for rows that are weighted or depend on each other."""

    @staticmethod
    def of_clusters(parts: Sequence[tuple[list[int], "Evidence"]], count: int) -> "Evidence":
        """Join the evidence on some of `count` clusters. The others get none."""

        def join(arrays: list[Floats]) -> Floats:
            joined = np.zeros((count, *arrays[0].shape[1:]))
            for (clusters, _), array in zip(parts, arrays, strict=True):
                joined[clusters] = array
            return joined

        moments = join([part.moments for _, part in parts])
        if not (groups := [part.groups for _, part in parts if part.groups]):
            return Evidence(moments, None)
        joined_groups = replace(
            groups[0],
            sums=join([each.sums for each in groups]),
            guards=join([each.guards for each in groups]),
            leverages=join([each.leverages for each in groups]),
        )
        return Evidence(moments, joined_groups)

    @staticmethod
    def of_folds(parts: Sequence["Evidence"]) -> "Evidence":
        """Add up the evidence of different rows, which lie in different groups."""
        moments = np.sum([part.moments for part in parts], axis=0)
        if not (groups := [part.groups for part in parts if part.groups]):
            return Evidence(moments, None)
        side_by_side = GroupSums(
            np.concatenate([each.sums for each in groups], axis=-1),
            np.sum([each.guards for each in groups], axis=0),
            np.hstack([each.leverages for each in groups]),
            np.concatenate([each.sizes for each in groups]),
            np.concatenate([each.fold_counts for each in groups]),
        )
        return Evidence(moments, side_by_side)

    @staticmethod
    def of_samples(parts: Sequence["Evidence"]) -> "Evidence":
        """Add up the evidence of different rows from the same groups."""
        moments = np.sum([part.moments for part in parts], axis=0)
        if not (groups := [part.groups for part in parts if part.groups]):
            return Evidence(moments, None)
        summed = replace(
            groups[0],
            sums=np.sum([each.sums for each in groups], axis=0),
            guards=np.sum([each.guards for each in groups], axis=0),
            leverages=np.mean([each.leverages for each in groups], axis=0),
            sizes=np.sum([each.sizes for each in groups], axis=0),
        )
        return Evidence(moments, summed)

    def p_values(self, inflation: Floats | float = 1.0, reuse: float = 1.0) -> Floats:
        """Return each cluster's p-value.

        `inflation` multiplies each variance, for folds that train on each other. Rows that were
        tested `reuse` times count once.
        """
        factors = np.broadcast_to(inflation * reuse, len(self.moments))[:, np.newaxis]
        moments = self.moments.copy()
        moments[..., 0] /= np.sqrt(factors)
        by_effect = gamma_tail(moments.reshape(-1, 3)).reshape(-1, 2)
        if self.groups:
            by_effect = np.maximum(by_effect, self.groups.p_values(moments[..., 1], factors, reuse))
        return (by_effect / _SHARES_OF_LEVEL).min(axis=1).clip(max=1)


def fold_inflation(changes: Sequence[Floats]) -> Floats | float:
    """Return how much training on each other's rows may raise the variance of the folds' total.

    `changes` holds how each fold's model reacts to the same swaps of each cluster. The more the
    models differ, the more each has learnt from the noise in the other folds' rows, on which those
    are tested. With K folds and the share d of the changes' squares that lies between the models,
    the factor is 1 + 2Kd, and at most two. It is a measured bound, not a theorem.
    """
    count = len(changes)
    if count == 1:
        return 1.0
    # A fold's model has fewer outputs if its rows lacked a class.
    if count == 2 or len({each.shape for each in changes}) > 1:
        return _MOST_INFLATION
    mean = sum(changes[1:], changes[0]) / count
    total = np.sum([(each**2).sum(axis=1) for each in changes], axis=0)
    shared = ratio_or_zero(count * (mean**2).sum(axis=1), total)
    return (1 + 2 * count * (1 - shared).clip(0)).clip(max=_MOST_INFLATION)
