"""Similar rows for a feature that is constant in each group, such as the size of a shop.

If its partners hardly vary in a group either, the rows most like a row are those of its own group.
They all have the same value, so no swap would change anything. Similar groups must swap instead.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from .._inputs.tables import Table
from .partners import Similarity

_MOST_VARIANCE_WITHIN_GROUPS = 0.1


def is_constant_in_groups(table: Table, column: int, groups: NDArray[np.uint32]) -> bool:
    """Tell if a column differs between groups, and only between them."""
    if (codes := table.codes(column)) is None or codes.min() == codes.max():
        return False
    of_group = np.empty(groups.max() + 1, codes.dtype)
    of_group[groups] = codes
    return bool((codes == of_group[groups]).all())


def between_groups(
    similarity: Similarity, groups: NDArray[np.uint32], n_together: int, rng: np.random.Generator
) -> Similarity:
    """Return keys that deal the rows of each `n_together` most similar groups into one another."""
    if similarity.keys is None:
        return similarity
    key = similarity.keys[:, 0]
    levels = np.zeros_like(groups) if similarity.levels is None else similarity.levels
    # Rows swap only within their level, so each level's part of a group counts alone.
    parts, part_of_row = np.unique(np.column_stack([levels, groups]), axis=0, return_inverse=True)
    part_of_row = part_of_row.ravel()
    sizes = np.bincount(part_of_row)
    means = np.bincount(part_of_row, key) / sizes
    if np.var(key - means[part_of_row]) > _MOST_VARIANCE_WITHIN_GROUPS * np.var(key):
        return similarity
    level_of_part = parts[:, 0]
    # Parts that are left over join the last full set of their level.
    last_set = np.maximum(np.bincount(level_of_part)[level_of_part] // n_together - 1, 0)
    sets = np.minimum(_ranks_within(level_of_part, means) // n_together, last_set)
    # Each part spreads its rows evenly over its set, so that neighbours come from other parts.
    turns = _ranks_within(part_of_row, rng.random(len(key))) + rng.random(len(sizes))[part_of_row]
    keys = sets[part_of_row] + turns / sizes[part_of_row]
    return replace(similarity, keys=keys[:, np.newaxis])


def _ranks_within(labels: NDArray[np.integer], values: NDArray[np.float64]) -> NDArray[np.intp]:
    """Return how many entries of the same label have a lower value."""
    order = np.lexsort((values, labels))
    ranks = np.empty(len(labels), np.intp)
    ranks[order] = np.arange(len(labels)) - np.searchsorted(labels[order], labels[order])
    return ranks
