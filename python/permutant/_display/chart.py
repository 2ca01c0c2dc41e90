"""What a result has to draw, whatever draws it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._stats.intervals import Floats


@dataclass(frozen=True)
class Chart:
    """One row for each feature."""

    caption: str
    """The question."""
    quantity: str
    """What the axis measures, such as "increase in mean squared error"."""
    names: list[str]
    order: NDArray[np.intp]
    """The rows, from the most important on."""
    centres: Floats
    intervals: Floats
    interval_name: str = "95% interval"
    repeats: Floats | None = None
    reference: float = 0.0
    """The value that means no effect."""
    marked: NDArray[np.bool_] | None = None
    """The rows that passed a test."""
    marked_name: str = ""
    title: str = "Permutation importance"

    def top(self, count: int) -> "Chart":
        """Return the first rows, in order."""
        rows = self.order[:count]
        arrays: dict[str, Any] = {
            name: values[rows]
            for name in ("centres", "intervals", "repeats", "marked")
            if (values := getattr(self, name)) is not None
        }
        names = [self.names[at] for at in rows]
        return replace(self, names=names, order=np.arange(len(rows)), **arrays)
