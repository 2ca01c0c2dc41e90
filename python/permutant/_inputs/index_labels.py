"""Compares the index of a pandas argument with that of X."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def positions_by_label(X: Any, other: Any) -> NDArray[np.intp] | None:
    """Return where `other` has each label of X, or -1, or None if there is nothing to align."""
    if not (hasattr(X, "iloc") and hasattr(other, "iloc")) or X.index.equals(other.index):
        return None
    if not (X.index.is_unique and other.index.is_unique) or X.index.nlevels != other.index.nlevels:
        return None
    return other.index.get_indexer(X.index)
