"""Pools the measurements of folds into one result."""

from dataclasses import replace

import numpy as np

from .._inputs.folds import Fold, count_reuse
from .._results.findings import Floats, Measurement
from .._results.pooling import add_variation, pool_folds, row_variance
from .._results.refit import RefitImportance, Refits
from .._results.subject import Subject


def spread_of(fits: Floats) -> Floats:
    """Return each feature's variance over the fits, or zero for one fit."""
    return fits.var(axis=1, ddof=int(fits.shape[1] > 1))


def share_held_out(folds: list[Fold]) -> float:
    """Return the test rows over the training rows."""
    return sum(len(fold.test) for fold in folds) / sum(len(fold.train) for fold in folds)


def pool_measurements(parts: list[Measurement], folds: list[Fold]) -> Measurement:
    findings = pool_folds([part.findings for part in parts], count_reuse(folds))
    slowest = next((part for part in parts if part.engine == "callback"), parts[0])
    return replace(slowest, findings=findings, model_hash=None)


def result_of_folds(
    parts: list[Measurement],
    folds: list[Fold],
    subject: Subject,
    question: str,
    training: Floats,
    fits: Floats,
    correlation: float,
) -> RefitImportance:
    """Pool the folds, and add the `training` error that the spread of `fits` gave."""
    pooled, count = pool_measurements(parts, folds), len(folds)
    findings, by_fold = pooled.findings, pooled.findings.importances
    # Rows that depend on one another, as in groups, show only between the folds.
    of_rows = row_variance(findings)
    sampling = np.sqrt(np.maximum(of_rows, spread_of(by_fold) / count))
    if count == 1:
        findings = replace(findings, no_interval="one fold shows no variation in training")
    else:
        total = sampling**2 + training**2 + 2 * correlation * sampling * training
        findings = add_variation(findings, (total - of_rows).clip(0), fits)
    passes = [part.findings.importances for part in parts]
    n_passes = min(each.shape[1] for each in passes)
    shuffle = np.sqrt(sum(spread_of(each) / each.shape[1] for each in passes)) / count
    refits = Refits(
        by_fold,
        sampling,
        training if count > 1 else np.full(len(training), np.nan),
        shuffle if n_passes > 1 else np.full(len(training), np.nan),
        n_passes,
        f"The mean of {count} folds. Intervals allow for training, and are approximate.",
    )
    return RefitImportance(replace(pooled, findings=findings), subject, question, _refits=refits)
