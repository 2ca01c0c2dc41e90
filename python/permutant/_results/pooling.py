"""Joins the findings of several fits, and adds the variation of training to their error."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .findings import MOST_GROUPS, Findings, Floats
from .statistics import ratio_or_zero

_MOST_SKEWNESS = 0.2


def pool_folds(parts: Sequence[Findings], reuse: float) -> Findings:
    """Return the mean over folds, with one column of importances a fold.

    Rows that are scored `reuse` times count once.
    """
    count, n_features = len(parts), len(parts[0].importances)
    # Each fold is centred on its own mean, which costs it one degree of freedom.
    degrees = [np.maximum(part.n_blocks - 1, 0) for part in parts]
    n_blocks = 1 + np.sum(degrees, axis=0) / reuse
    scale = np.array([reuse / count**2, reuse**2 / count**3])

    def pool(moments: list[Floats]) -> Floats:
        pairs = zip(moments, degrees, strict=True)
        total = sum(each * ((own + 1) / own.clip(1))[:, np.newaxis] for each, own in pairs)
        return total * scale * ((n_blocks - 1) / n_blocks)[:, np.newaxis]

    def side_by_side(groups: list[Floats]) -> Floats:
        width = max(MOST_GROUPS // count, 1)
        narrow = [regroup(each, min(width, each.shape[1])) for each in groups]
        rows = [np.broadcast_to(each, (n_features, each.shape[1])) for each in narrow]
        return np.hstack(rows) * np.sqrt(scale[0])

    tables = [part.tables for part in parts if part.tables is not None]
    # A fold whose model reads no feature has no tables, and adds nothing.
    has_tables = tables and all(part.tables is not None or not part.moments.any() for part in parts)
    return Findings(
        baseline_score=float(np.mean([part.baseline_score for part in parts])),
        baseline_groups=side_by_side([part.baseline_groups for part in parts]),
        importances=np.column_stack([part.importances.mean(axis=1) for part in parts]),
        moments=pool([part.moments for part in parts]),
        ratio_moments=pool([part.ratio_moments for part in parts]),
        groups=side_by_side([part.groups for part in parts]),
        tables=np.sum(tables, axis=0) / reuse if has_tables else None,
        n_blocks=n_blocks,
        shares_blocks=all(part.shares_blocks for part in parts),
        no_interval=next((part.no_interval for part in parts if part.no_interval), None),
    )


def regroup(groups: Floats, count: int) -> Floats:
    """Add up the last axis in `count` runs of nearly equal length, as the core does with blocks."""
    if count in (0, groups.shape[-1]):
        return groups[..., :count]
    return np.add.reduceat(groups, np.arange(count) * groups.shape[-1] // count, axis=-1)


def row_variance(findings: Findings) -> Floats:
    degrees = np.where(findings.n_blocks > 1, findings.n_blocks - 1, np.inf)
    return findings.moments[:, 0] * findings.n_blocks / degrees


def add_variation(findings: Findings, variance: Floats, fits: Floats) -> Findings:
    """Add a variance that was estimated from the spread of `fits`, one column for each.

    The fits join the groups of blocks, and `n_blocks` becomes Welch's degrees of freedom plus
    one, so intervals, tests and resampling all allow for them.
    """
    of_rows, degrees = row_variance(findings), (findings.n_blocks - 1).clip(1)
    total = of_rows + variance
    share = ratio_or_zero(variance, total)
    welch = 1 / ((1 - share) ** 2 / degrees + share**2 / (fits.shape[1] - 1))
    n_blocks = 1 + welch
    shrink = (n_blocks - 1) / n_blocks
    means = findings.importances.mean(axis=1)
    # An importance is about the square of a fitted effect, so a low one also varies too little.
    skew = np.divide(1.5 * np.sqrt(variance), means, out=np.zeros_like(total), where=means > 0)
    cubes = findings.moments[:, 1] + skew.clip(max=_MOST_SKEWNESS) * (variance * shrink) ** 1.5
    swapped = findings.baseline_score - means
    of_ratio = row_variance(replace(findings, moments=findings.ratio_moments))
    of_ratio += ratio_or_zero(variance, swapped**2)
    deviations = fits - fits.mean(axis=1, keepdims=True)
    squares = (deviations**2).sum(axis=1)
    scale = np.sqrt(ratio_or_zero(variance, squares))
    return replace(
        findings,
        baseline_groups=np.pad(findings.baseline_groups, [(0, 0), (0, fits.shape[1])]),
        moments=np.column_stack([total * shrink, cubes]),
        ratio_moments=np.column_stack([of_ratio * shrink, findings.ratio_moments[:, 1]]),
        groups=np.hstack([findings.groups, deviations * scale[:, np.newaxis]]),
        # The permutation test takes the model as fixed.
        tables=None,
        n_blocks=n_blocks,
    )
