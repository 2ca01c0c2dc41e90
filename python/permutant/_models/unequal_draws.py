"""Corrects out-of-bag scores where some rows were more likely to be drawn than others.

Recent scikit-learn draws each member's rows in proportion to their sample and class weights. Heavy
rows are then seldom out of bag, and the rows that are left are unlike new rows. Dividing each row's
weight by its probability of being left out undoes that (Horvitz and Thompson, 1952).
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .bags import Bags

Floats = NDArray[np.float64]

# A row that is left out less often than this is all but unseen.
_LEAST_PROBABILITY = 0.01
# The largest share of all rows, of a class, or of the variance of y that may be unseen.
_MOST_UNSEEN = 0.03
# Each member's score is a ratio, which is biased if it rests on fewer rows of a class.
_FEWEST_OF_A_CLASS = 5


def weights_for_new_rows(bags: Bags, y: NDArray[Any], given: Floats | None) -> Floats | None:
    """Return weights under which out-of-bag rows stand for new rows, or None if they do as is."""
    if bags.draw_weights is None:
        return None
    left_out = _probabilities_of_being_left_out(bags, bags.draw_weights / bags.draw_weights.sum())
    weights = np.ones(bags.n_rows) if given is None else given
    _check_coverage(bags, y, weights, left_out)
    return weights / np.maximum(left_out, _LEAST_PROBABILITY)


def _probabilities_of_being_left_out(bags: Bags, shares: Floats) -> Floats:
    from scipy.optimize import brentq

    if bags.forest.bootstrap:
        return (1 - shares) ** bags.n_draws
    if bags.n_draws >= np.count_nonzero(shares):
        return (shares == 0).astype(np.float64)

    # Drawing without replacement is like drawing with it until enough distinct rows have come up.
    def surplus(n_tries: float) -> float:
        return float(-np.expm1(-n_tries * shares).sum() - bags.n_draws)

    return np.exp(-shares * brentq(surplus, 0, 50 / shares[shares > 0].min()))


def _check_coverage(bags: Bags, y: NDArray[Any], weights: Floats, left_out: Floats) -> None:
    is_unseen = left_out < _LEAST_PROBABILITY

    def check_share(amounts: Floats, rows: str) -> None:
        if amounts[is_unseen].sum() > _MOST_UNSEEN * amounts.sum():
            raise _refusal(bags, f"{rows} are almost never out of bag")

    for values in y.T:
        if hasattr(bags.forest, "classes_"):
            for label in np.unique(values).tolist():
                is_counted = (values == label) & (weights > 0)
                check_share(weights * is_counted, f"rows of class {label!r}")
                n_left_out = left_out[is_counted].sum()
                if n_left_out < min(_FEWEST_OF_A_CLASS, is_counted.sum() * left_out.mean() / 2):
                    raise _refusal(bags, f"too few rows of class {label!r} are out of bag")
        else:
            numbers = values.astype(np.float64)
            spread = weights * (numbers - np.average(numbers, weights=weights)) ** 2
            check_share(spread, "rows that hold much of the variance of y")
    check_share(weights, "the heaviest rows")


def _refusal(bags: Bags, why: str) -> ValueError:
    return ValueError(
        f"This {bags.name} drew its rows in proportion to class_weight or sample_weight, so {why}. "
        "Its out-of-bag rows cannot stand for new rows. Use importance on held-out rows, or fit "
        "with a smaller max_samples or, for a forest, class_weight='balanced_subsample'."
    )
