"""Influence from deleting rows, for a score whose formula is not known.

References
----------
Busing, Meijer and van der Leeden (1999). Delete-m jackknife for unequal m. Statistics and
Computing 9(1).
"""

import numpy as np

from .intervals import Floats

# A sum in single precision moves this much with the order of its terms.
_ROUNDING = 1e-5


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
    influence = (falls - without) * (1 - shares)
    total = shares.sum(axis=1, keepdims=True)
    return influence - shares / total * influence.sum(axis=1, keepdims=True)


def is_swamped_by_noise(scores: Floats, without: Floats, reordered: Floats) -> bool:
    """Tell if putting the rows in another order moves a score as much as deleting a bundle does.

    Deleting rows moves the others too, so that noise is a part of every deletion. At half their
    spread it makes up a quarter of the jackknife's variance.
    """
    noise = np.sqrt(np.square(reordered - scores).mean(axis=0))
    return bool((noise > np.maximum(without.std(axis=0) / 2, _ROUNDING * np.abs(scores))).any())
