"""Joins the estimates of several fits, and adds the variation of training to their error.

References
----------
Molnar et al. (2023). Relating the partial dependence plot and permutation feature importance to
the data generating process. Explainable Artificial Intelligence.
Nadeau and Bengio (2003). Inference for the generalization error. Machine Learning 52.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from .changes import welch_degrees
from .estimate import MOST_BUNDLES, Estimate, rebundle
from .intervals import Floats, Spread, ratio_or_zero, shuffle_errors
from .members import mean_of_labels

_MOST_SKEWNESS = 0.2


@dataclass(frozen=True, eq=False)
class ErrorParts:
    """Each source of error in an estimate from several fits, alone."""

    fit_importances: Floats
    """One column for each fold or refit."""
    sampling: Floats
    training: Floats
    shuffle: Floats
    n_passes: int


@dataclass(frozen=True, eq=False)
class TrainingVariation:
    """The error from having fitted these models and not others."""

    errors: Floats
    fits: Floats
    """The importances whose spread gave the errors, with one column for each fit."""
    correlation: float = 0.0
    """With the error from the scored rows."""
    is_first_order: bool = False
    """Whether the errors vanish with the fitted effect, as those of a jackknife do."""

    @classmethod
    def of_refits(cls, fits: Floats) -> "TrainingVariation":
        """Take the spread of the refits, as each is another training run (Molnar et al.)."""
        return cls(fits.std(axis=1, ddof=1), fits)

    @classmethod
    def of_fold_models(cls, fits: Floats, share_held_out: float) -> "TrainingVariation":
        """Take a jackknife of the folds' models, each measured on the same rows and donors.

        The same rows train and score, so the two errors may point the same way.
        """
        count = fits.shape[1]
        errors = np.sqrt(_variances(fits) * (count - 1) / count / share_held_out)
        return cls(errors, fits, correlation=1.0, is_first_order=True)

    @classmethod
    def of_fold_scores(cls, fits: Floats, share_held_out: float) -> "TrainingVariation":
        """Take Nadeau and Bengio's allowance for folds that share their training rows."""
        return cls(np.sqrt(_variances(fits) * share_held_out), fits)

    def with_second_order(self, sampling: Floats) -> "TrainingVariation":
        """Allow for an effect that was fitted near zero by chance.

        An importance is about the square of an effect. So its variance over the importance itself
        is what an effect of one standard error would have, however small the fitted one is.
        """
        if not self.is_first_order:
            return self
        by_chance = ratio_or_zero(self.errors**2, np.abs(self.fits.mean(axis=1)))
        return replace(self, errors=np.hypot(self.errors, np.minimum(by_chance, 2 * sampling)))


def mean_of_folds(parts: Sequence[Estimate], reuse: float) -> Estimate:
    """Return the mean over folds, with one column of importances a fold.

    Folds score different rows, so their variances add up. Rows that are scored `reuse` times count
    once.
    """
    if labelled := [part.by_label for part in parts if part.by_label]:
        independent = mean_of_folds([estimate for estimate, _ in labelled], reuse)
        return independent.with_labels(mean_of_labels(labelled, independent))
    count, n_features = len(parts), parts[0].n_features
    # Each fold is centred on its own mean, which costs it one degree of freedom.
    degrees = np.sum([part.degrees for part in parts], axis=0) / reuse
    scale = np.array([reuse / count**2, reuse**2 / count**3])

    def pool(moments: list[Floats]) -> Floats:
        factors = ((part.degrees + 1) / part.degrees.clip(1) for part in parts)
        total = sum(each * own[:, np.newaxis] for each, own in zip(moments, factors, strict=True))
        return total * scale * (degrees / (degrees + 1))[:, np.newaxis]

    def side_by_side(bundles: list[Floats]) -> Floats:
        width = max(MOST_BUNDLES // count, 1)
        narrow = [rebundle(each, min(width, each.shape[1])) for each in bundles]
        rows = [np.broadcast_to(each, (n_features, each.shape[1])) for each in narrow]
        return np.hstack(rows) * np.sqrt(scale[0])

    tables = [part.tables for part in parts if part.tables is not None]
    # A fold whose model reads no feature has no tables, and adds nothing.
    has_tables = tables and all(part.tables is not None or not part.moments.any() for part in parts)
    return Estimate(
        baseline_score=float(np.mean([part.baseline_score for part in parts])),
        baseline_bundles=side_by_side([part.baseline_bundles for part in parts]),
        importances=np.column_stack([part.means for part in parts]),
        moments=pool([part.moments for part in parts]),
        ratio_moments=pool([part.ratio_moments for part in parts]),
        bundles=side_by_side([part.bundles for part in parts]),
        tables=np.sum(tables, axis=0) / reuse if has_tables else None,
        degrees=degrees,
        shares_blocks=all(part.shares_blocks for part in parts),
        no_interval=next((part.no_interval for part in parts if part.no_interval), None),
    )


def mean_score(parts: Sequence[Estimate], reuse: float) -> tuple[Estimate, float]:
    """Return the mean over folds, with the standard error of its baseline score.

    That is the error from the scored rows, or from the spread of the folds if that is larger.
    """
    pooled, scores = mean_of_folds(parts, reuse), np.array([[p.baseline_score for p in parts]])
    of_rows = pooled.baseline.spread.variances[0] if pooled.has_errors else 0.0
    return pooled, float(np.sqrt(np.fmax(of_rows, _variances(scores)[0] / len(parts))))


def across_folds(
    parts: Sequence[Estimate], reuse: float, training: TrainingVariation
) -> tuple[Estimate, ErrorParts]:
    """Return the mean over folds, with an error that allows for training too."""
    pooled, count = mean_of_folds(parts, reuse), len(parts)
    by_fold, of_rows, as_measured = pooled.importances, pooled.spread.variances, training
    if pooled.rule:
        training = _widened_like(training, pooled) if _share_stretches(parts) else training
        training = training.with_second_order(pooled.spread.errors)
    # Rows that depend on one another show also between the folds.
    sampling = np.sqrt(np.maximum(of_rows, _variances(by_fold) / count))
    unknown = np.full(pooled.n_features, np.nan)
    if count == 1:
        pooled = replace(pooled, no_interval="one fold shows no variation in training")
    else:
        joint = 2 * training.correlation * sampling * training.errors
        total = sampling**2 + training.errors**2 + joint
        pooled = _add_variance(pooled, (total - of_rows).clip(0), training.fits)
    shuffle = np.sqrt(sum(shuffle_errors(part.importances) ** 2 for part in parts)) / count
    n_passes = min(part.importances.shape[1] for part in parts)
    of_training = training.errors if count > 1 else unknown
    if independent := _unwidened(parts):
        pooled = _beside(pooled, across_folds(independent, reuse, as_measured)[0])
    return pooled, ErrorParts(by_fold, sampling, of_training, shuffle, n_passes)


def across_refits(original: Estimate, training: TrainingVariation) -> tuple[Estimate, ErrorParts]:
    """Keep the original fit's importances, and add the variation of refits to their error."""
    unknown = np.full(original.n_features, np.nan)
    sampling = original.spread.errors if original.has_errors else unknown
    passes = original.importances
    parts = ErrorParts(
        training.fits, sampling, training.errors, shuffle_errors(passes), passes.shape[1]
    )
    widened = _add_variance(original, training.errors**2, training.fits)
    if independent := _unwidened([original]):
        widened = _beside(widened, across_refits(independent[0], training)[0])
    return widened, parts


def _share_stretches(parts: Sequence[Estimate]) -> bool:
    """Tell whether the folds were drawn across an order that the order check then found."""
    sums = [part.by_label[1] for part in parts if part.by_label]
    is_spread = np.mean([(each.row_shares > 0).mean() for each in sums]) > 0.5
    return bool(is_spread and _unwidened(parts))


def _widened_like(training: TrainingVariation, pooled: Estimate) -> TrainingVariation:
    """Such folds differ as if rows were independent, so their spread needs the same widening."""
    assert pooled.independent_errors is not None
    factors = ratio_or_zero(pooled.spread.errors, pooled.independent_errors[:, 0])
    return replace(training, errors=training.errors * factors.clip(1))


def _unwidened(parts: Sequence[Estimate]) -> list[Estimate]:
    """Return the estimates for independent rows, if the order check has widened these."""
    return [
        part.by_label[0] for part in parts if part.by_label and part.independent_errors is not None
    ]


def _beside(widened: Estimate, independent: Estimate) -> Estimate:
    of_ratio = Spread(independent.means, independent.ratio_moments, independent.degrees)
    errors = np.column_stack([independent.spread.errors, of_ratio.errors])
    return replace(widened, independent_errors=errors)


def _variances(fits: Floats) -> Floats:
    """Return each feature's variance over the fits, or zero for one fit."""
    return fits.var(axis=1, ddof=int(fits.shape[1] > 1))


def _add_variance(estimate: Estimate, variance: Floats, fits: Floats) -> Estimate:
    """Add a variance that was estimated from the spread of `fits`, one column for each.

    The fits join the bundles, and the degrees of freedom become Welch's, so intervals, tests and
    resampling all allow for them.
    """
    means, n_fits = estimate.means, fits.shape[1]
    total = estimate.spread.variances + variance
    share = ratio_or_zero(variance, total)
    own_degrees = np.column_stack([estimate.degrees.clip(1), np.full(len(means), n_fits - 1)])
    # A file holds the degrees plus one, so they are rounded to what it will give back.
    degrees = (welch_degrees(np.column_stack([1 - share, share]), own_degrees) + 1) - 1
    shrink = degrees / (degrees + 1)
    # An importance is about the square of a fitted effect, so a low one also varies too little.
    skew = np.divide(1.5 * np.sqrt(variance), means, out=np.zeros_like(total), where=means > 0)
    cubes = estimate.moments[:, 1] + skew.clip(max=_MOST_SKEWNESS) * (variance * shrink) ** 1.5
    if estimate.rule:
        # A few groups or stretches leave most effects weak, and then the whole error is skewed.
        errors = 1.5 * np.sqrt(total)
        skew = ratio_or_zero(errors, np.maximum(means, errors / _MOST_SKEWNESS))
        # With fewer than five folds, Hall's interval would grow beyond all use.
        skew *= (degrees / 4).clip(max=1)
        cubes = np.maximum(cubes, skew * (total * shrink) ** 1.5)
    of_ratio = Spread(means, estimate.ratio_moments, estimate.degrees).variances
    of_ratio += ratio_or_zero(variance, (estimate.baseline_score - means) ** 2)
    deviations = fits - fits.mean(axis=1, keepdims=True)
    scale = np.sqrt(ratio_or_zero(variance, (deviations**2).sum(axis=1)))
    return replace(
        estimate,
        baseline_bundles=np.pad(estimate.baseline_bundles, [(0, 0), (0, n_fits)]),
        moments=np.column_stack([total * shrink, cubes]),
        ratio_moments=np.column_stack([of_ratio * shrink, estimate.ratio_moments[:, 1]]),
        bundles=np.hstack([estimate.bundles, deviations * scale[:, np.newaxis]]),
        # The permutation test takes the model as fixed.
        tables=None,
        degrees=degrees,
        by_label=None,
    )
