"""Finds and undoes a shift of a classifier's odds, as class weights and resampling cause.

Under such a shift the plain Brier score rewards anything that lowers the inflated probabilities,
so real features can come out negative. Dividing each class's odds by one factor ω restores the
shares of the labels. This is the correction for changed priors of Saerens, Latinne and
Decaestecker (2002), with the factors fitted to the labels.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import gen_batches

from .. import _core
from .._inputs.row_dependence import FEWEST_LABELS, Codes, RowDependence
from .changes import Changes
from .intervals import Floats

# A shift counts if the odds differ by this factor and by this many standard errors.
_SMALLEST_SHIFT, _SURE = 1.25, 4.0
_LEVEL_OF_A_CHANGE = 0.005
# The errors of the gaps may come from no more than these stretches of time.
_STRETCHES = 32
_MOST_STEPS = 60
# Beyond this logarithm of a factor, the probabilities are too near zero and one to be moved.
_LARGEST_LOG_FACTOR = 20.0


@dataclass(frozen=True)
class OddsFit:
    """The odds of one output, with an entry for each of its columns of probabilities."""

    gaps: Floats
    """The log odds of the mean probability, less those of the labels. NaN for an absent class."""
    gap_errors: Floats
    chance: Floats
    """The errors by which a shift is judged."""
    factors: Floats
    """What multiplies the probabilities before they are scaled to sum to one: 1 / ω."""
    sensitivity: Floats
    """Turns weighted sums of residuals into changes of the logarithms of the factors."""

    @property
    def is_shifted(self) -> bool:
        return bool((self.factors != 1).any())


@dataclass(frozen=True, eq=False)
class Correction:
    """A fit, applied to some rows. Arrays have a row for each column of probabilities."""

    fit: OddsFit
    probabilities: Floats
    classes: Floats

    def influence(self) -> Floats:
        """Return how a unit of each row's weight moves the logarithms of the factors."""
        return self.fit.sensitivity.T @ self._corrected_and_residuals()[1]

    def slopes(self) -> Floats:
        """Return the derivatives of each row's Brier score in those logarithms."""
        corrected, residuals = self._corrected_and_residuals()
        return 2 * corrected * ((corrected * residuals).sum(axis=0) - residuals)

    def _corrected_and_residuals(self) -> tuple[Floats, Floats]:
        corrected, width = _corrected(self.probabilities, self.fit.factors), len(self.fit.factors)
        return corrected, np.equal.outer(
            range(width) if width > 1 else [1], self.classes
        ) - corrected


@dataclass(frozen=True, eq=False)
class OddsShift:
    """What a result remembers of the odds, with an entry for each column of probabilities."""

    omegas: Floats
    """What the odds were divided by. All are one if no shift was found."""
    gaps: Floats
    gap_errors: Floats
    unadjusted_score: float = np.nan
    """The Brier score of the model's own probabilities, if they were adjusted."""
    unadjusted_error: float = np.nan
    chance: Floats = field(default_factory=lambda: np.empty(0))
    """The errors by which the shift was judged. They are not saved."""

    @classmethod
    def of(cls, fits: Sequence[OddsFit]) -> "OddsShift":
        return cls(
            1 / np.concatenate([fit.factors for fit in fits]),
            np.concatenate([fit.gaps for fit in fits]),
            np.concatenate([fit.gap_errors for fit in fits]),
            chance=np.concatenate([fit.chance for fit in fits]),
        )

    @property
    def is_shifted(self) -> bool:
        return bool((self.omegas != 1).any())


def mean_shift(
    shifts: Sequence[OddsShift | None], scores: Sequence[float], errors: Sequence[float]
) -> OddsShift | None:
    """Return the mean over folds. Their scores and errors serve where a fold was not adjusted."""
    known = [shift for shift in shifts if shift]
    if len(known) < len(shifts) or len({len(shift.omegas) for shift in known}) > 1:
        return None
    count = len(known)
    mean = OddsShift(
        np.exp(np.mean([np.log(shift.omegas) for shift in known], axis=0)),
        np.mean([shift.gaps for shift in known], axis=0),
        np.linalg.norm([shift.gap_errors for shift in known], axis=0) / count,
    )
    if not mean.is_shifted:
        return mean
    plain = np.array([scores, errors])
    for at, shift in enumerate(known):
        if shift.is_shifted:
            plain[:, at] = shift.unadjusted_score, shift.unadjusted_error
    score, error = plain[0].mean(), np.linalg.norm(plain[1]) / count
    return replace(mean, unadjusted_score=float(score), unadjusted_error=float(error))


def has_shift_changed(before: OddsShift | None, after: OddsShift | None) -> bool:
    """Tell if the odds were adjusted differently, beyond chance. None stands for no adjustment."""
    if not any(shift and shift.is_shifted for shift in (before, after)):
        return False
    if before is None or after is None or len(before.gaps) != len(after.gaps):
        return True
    gaps = np.column_stack([before.gaps, after.gaps])
    errors = np.column_stack([before.gap_errors, after.gap_errors])
    p_values = Changes(gaps, errors, np.full(gaps.shape, _STRETCHES - 1.0)).p_values()
    return bool((p_values < _LEVEL_OF_A_CHANGE / len(gaps)).any())


def fit_odds(
    probabilities: Floats,
    classes: NDArray[np.intp],
    weights: Floats,
    dependence: RowDependence,
    is_shifted: bool | None,
) -> OddsFit:
    """Take a row of probabilities for each class, or a single row for class one of two.

    Unless `is_shifted` says so already, these rows decide whether there is a shift.
    """
    width, shares = len(probabilities), weights / weights.sum()
    own = slice(1, 2) if width == 1 else slice(0, width)
    predicted = probabilities @ shares
    if width > 1:
        # In single precision, or one against the rest, probabilities need not sum to one.
        predicted /= predicted.sum() or 1
    observed = np.bincount(classes, shares, width + 1)[own].astype(np.float64)
    is_usable = (np.minimum(predicted, observed) > 0) & (
        np.maximum(predicted, observed) < 1 - 1e-12
    )
    if width > 1 and is_usable.any():
        # A class without labels keeps its share of the probability, and the others share the rest.
        wanted = observed * predicted[is_usable].sum() / observed[is_usable].sum()
        observed = np.where(is_usable, wanted, predicted)
    gaps, of_rows, errors = np.full((3, width), np.nan)
    for at in np.flatnonzero(is_usable):
        mean, share = predicted[at], observed[at]
        gaps[at] = np.log(mean / (1 - mean) * (1 - share) / share)
        influence = (probabilities[at] - mean) / (mean * (1 - mean))
        influence -= ((classes == own.start + at) - share) / (share * (1 - share))
        of_rows[at] = np.linalg.norm(shares * influence)
        errors[at] = max(of_rows[at], _error_by_label(shares * influence, shares, dependence))
    # The order check must not move an estimate.
    chance = errors if dependence.is_declared else of_rows
    unshifted = OddsFit(gaps, errors, chance, np.ones(width), np.zeros((width, width)))
    if not (_shows_shift(gaps, chance) if is_shifted is None else is_shifted):
        return unshifted
    if (solved := _solve(probabilities, shares, observed)) is None:
        return unshifted
    return OddsFit(gaps, errors, chance, solved[0], solved[1] / weights.sum())


def folds_show_shift(shifts: Sequence[OddsShift]) -> bool:
    """Judge the held-out rows of all folds together."""
    # A fold's model may lack a class.
    width = max(len(shift.gaps) for shift in shifts)
    whole = [shift for shift in shifts if len(shift.gaps) == width]
    gaps = np.array([shift.gaps for shift in whole])
    counts = np.isfinite(gaps).sum(axis=0).clip(1)
    errors = np.sqrt(np.nansum(np.square([shift.chance for shift in whole]), axis=0))
    return _shows_shift(np.nansum(gaps, axis=0) / counts, errors / counts)


def _shows_shift(gaps: Floats, errors: Floats) -> bool:
    return bool((np.abs(gaps) > np.maximum(np.log(_SMALLEST_SHIFT), _SURE * errors)).any())


def count_labels(weights: Floats, dependence: RowDependence) -> int:
    """Count the groups, or the stretches of time, that have any weight."""
    labels = _labels(dependence)
    return int(np.count_nonzero(weights if labels is None else np.bincount(labels, weights)))


def _labels(dependence: RowDependence) -> Codes | None:
    return dependence.groups if dependence.rule == "groups" else dependence.labels(_STRETCHES)


def _error_by_label(influence: Floats, shares: Floats, dependence: RowDependence) -> float:
    """Return the error over groups or stretches of time, or zero if it cannot be known."""
    labels = _labels(dependence)
    if labels is None or (count := count_labels(shares, dependence)) < FEWEST_LABELS:
        return 0.0
    return float(np.linalg.norm(np.bincount(labels, influence)) * np.sqrt(count / (count - 1)))


def _corrected(probabilities: Floats, factors: Floats) -> Floats:
    rest = 1 - probabilities[0] if len(probabilities) == 1 else 0.0
    scaled = probabilities * factors[:, np.newaxis]
    return scaled / np.maximum(rest + scaled.sum(axis=0), np.finfo(np.float64).tiny)


def _solve(probabilities: Floats, shares: Floats, wanted: Floats) -> tuple[Floats, Floats] | None:
    """Find the factors by Newton's method. Return them with the inverse of the last Jacobian."""
    logs = np.zeros(len(probabilities))
    for count in range(_MOST_STEPS):
        means, products = _corrected_moments(probabilities, shares, np.exp(logs))
        jacobian = np.diag(means) - products
        inverse = np.linalg.pinv(jacobian, 1e-10, hermitian=True).astype(np.float64)
        if (np.abs(means - wanted) <= 1e-11 * wanted).all():
            return np.exp(logs), inverse
        step = inverse @ (wanted - means)
        # A full step can overshoot. A limit that shrinks also ends any swinging between two points.
        logs += step / max(1.0, np.abs(step).max() * (1 + count / 8) / 2)
        if np.abs(logs).max() > _LARGEST_LOG_FACTOR:
            break
    return None


def _corrected_moments(
    probabilities: Floats, shares: Floats, factors: Floats
) -> tuple[Floats, Floats]:
    """Return the means of the corrected probabilities and of their products, chunk by chunk."""
    width = len(factors)
    means, products = np.zeros(width), np.zeros((width, width))
    for rows in gen_batches(len(shares), max(1, _core.Budget.ODDS_CHUNK // factors.nbytes)):
        corrected = _corrected(probabilities[:, rows], factors)
        means += corrected @ shares[rows]
        products += (corrected * shares[rows]) @ corrected.T
    return means, products
