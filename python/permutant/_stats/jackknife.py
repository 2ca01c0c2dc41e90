"""Influence from deleting rows, for a score whose formula is not known.

References
----------
Busing, Meijer and van der Leeden (1999). Delete-m jackknife for unequal m. Statistics and
Computing 9(1).
"""

from collections.abc import Sequence

import numpy as np

from .estimate import Estimate, Score
from .intervals import Floats


def influence_of_deletions(scores: Floats, without: Floats, shares: Floats) -> Floats:
    """Return each bundle's influence, from the scores `without` it and its share of the rows.

    For a mean, deleting a share s moves the score by its influence over 1 - s. Bundles may differ
    in size, and a score that is a sum grows with it, so the influences are centred by size.
    """
    influence = (scores - without) * (1 - shares)
    return influence - shares * influence.sum(axis=0)


def influence_of_swap_deletions(falls: Floats, without: Floats, shares: Floats) -> Floats:
    """Do the same for each feature's fall, from each label's share of the swaps.

    Labels are on the second axis of all three, and a scorer's own keys on a third of the first two.
    """
    shares = shares[..., np.newaxis]
    return _centred((falls - without) * (1 - shares), shares)


def influence_of_sums(sums: Floats, falls: Floats, shares: Floats) -> Floats:
    """Do the same from the part of each fall that comes from each label's swaps."""
    shares = shares[..., np.newaxis]
    return _centred(sums - shares * falls, shares)


def _centred(influence: Floats, shares: Floats) -> Floats:
    total = shares.sum(axis=1, keepdims=True)
    return influence - shares / total * influence.sum(axis=1, keepdims=True)


def pool_weighted_passes(baseline: Score, passes: Sequence[Estimate], totals: Floats) -> Estimate:
    """Return the mean of passes that each count with the weight of their swaps.

    Each estimate holds one pass, and zeros for the others. `totals` has the weight of each pass in
    each bundle. The mean is a ratio, so a bundle also moves it by adding weight to a pass.
    """
    shares = totals / totals.sum()
    factors = len(passes) * shares.sum(axis=1)
    falls = sum(each.importances for each in passes)
    importances = falls * factors
    reasons = (each.no_interval for each in passes if each.no_interval)
    if why := baseline.no_interval or next(reasons, None):
        return Estimate.without_errors(baseline.value, importances).without_interval(why)
    influence = np.tensordot(factors, [each.bundles for each in passes], 1)
    influence += (falls - importances.mean(axis=1, keepdims=True)) @ shares[:, : influence.shape[1]]
    before = baseline.bundles
    return Estimate.of_influence(baseline.value, importances, before, before - influence)


def is_swamped_by_noise(scores: Floats, without: Floats, reordered: Floats) -> bool:
    """Tell if putting the rows in another order moves a score as much as deleting a bundle does.

    Deleting rows moves the others too, so that noise is a part of every deletion. At half their
    spread it makes up a quarter of the jackknife's variance.
    """
    noise = np.sqrt(np.square(reordered - scores).mean(axis=0))
    return bool((noise > without.std(axis=0) / 2).any())
