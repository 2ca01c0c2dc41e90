"""Influence from deleting rows, for a score whose formula is not known.

References
----------
Busing, Meijer and van der Leeden (1999). Delete-m jackknife for unequal m. Statistics and
Computing 9(1).
"""

from .intervals import Floats


def influence_of_deletions(scores: Floats, without: Floats, shares: Floats) -> Floats:
    """Return each bundle's influence, from the scores `without` it and its share of the rows.

    For a mean, deleting a share s moves the score by its influence over 1 - s. Bundles may differ
    in size, and a score that is a sum grows with it, so the influences are centred by size.
    """
    influence = (scores - without) * (1 - shares)
    return influence - shares * influence.sum(axis=0)
