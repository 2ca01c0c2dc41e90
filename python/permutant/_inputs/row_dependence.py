"""The arguments `groups` and `time`, which say how rows depend on one another."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from .host import on_host
from .tables.base import is_missing, value_codes

Rule = Literal["groups", "time", "order", "sorted order"]
"""How rows depend: within given groups, on their neighbours in given times, or on their neighbours
in an order that the order check found. That order is "sorted" if a column or y is sorted in it."""

ORDER_STRETCHES = 32
"""How many stretches an order that the check found is cut into."""
_FEWEST_STRETCHES = 8
FEWEST_LABELS = 5
"""With fewer groups or times, there is no interval."""

Codes = NDArray[np.uint32]


@dataclass(frozen=True, eq=False)
class RowDependence:
    rule: Rule | None
    """None if the rows are independent."""
    codes: Codes | None = None
    """Each row's group, or the rank of its time. They count from zero."""

    @classmethod
    def of_order(cls, order: NDArray[np.intp], *, is_sorted: bool) -> "RowDependence":
        """Take the rows from the first to the last."""
        ranks = np.empty(len(order), np.uint32)
        ranks[order] = np.arange(len(order))
        return cls("sorted order" if is_sorted else "order", ranks)

    @property
    def is_declared(self) -> bool:
        """Whether the user gave groups or times."""
        return self.rule in ("groups", "time")

    @property
    def groups(self) -> Codes | None:
        return self.codes if self.rule == "groups" else None

    def take(self, rows: NDArray[np.integer[Any]]) -> "RowDependence":
        return self if self.codes is None else replace(self, codes=_ranks(self.codes[rows]))

    def of_fold(self, rows: NDArray[np.integer[Any]]) -> "RowDependence":
        """Take rows, but keep a found order's stretches, so that the folds' sums can be added."""
        labels = self.labels(ORDER_STRETCHES)
        if labels is None or self.is_declared:
            return self.take(rows)
        own = labels[rows]
        # The highest code says how many stretches there are.
        own[np.argmax(own)] = labels.max()
        return replace(self, codes=own)

    def labels(self, most: int) -> Codes | None:
        """Put the rows into at most this many sets that are about independent, counted from zero.

        A set is some whole groups, or a stretch of time. Rows with the same time stay together.
        """
        if self.codes is None:
            return None
        n_codes = int(self.codes.max()) + 1
        if self.rule == "groups":
            return self.codes % np.uint32(most)
        count = min(n_codes, most if self.rule == "time" else ORDER_STRETCHES)
        if count >= _FEWEST_STRETCHES:
            # Neighbouring stretches are joined in twos later.
            count = 1 << (count.bit_length() - 1)
        return cut_into_stretches(self.codes, count)


INDEPENDENT = RowDependence(None)


def cut_into_stretches(times: Codes, most: int) -> Codes:
    """Return each row's stretch, of at most this many that hold about as many distinct times."""
    n_times = int(times.max()) + 1
    return (times.astype(np.int64) * min(n_times, most) // n_times).astype(np.uint32)


def draw_groups(sizes: NDArray[np.intp], count: int, seed: int) -> NDArray[np.intp]:
    """Return random groups that have at least `count` rows in all, and are enough for an error."""
    order = np.random.RandomState(seed).permutation(len(sizes))
    return order[: max(np.searchsorted(sizes[order].cumsum(), count) + 1, FEWEST_LABELS)]


def check_dependence(groups: Any, time: Any, n_rows: int) -> RowDependence | None:
    """Return what the two arguments declare, or None if the order of the rows is to be checked."""
    if time is None and (groups is None or groups is False):
        return None if groups is None else INDEPENDENT
    if time is None:
        values = _one_for_each_row("groups", groups, n_rows)
        codes = values if values.dtype.kind in "biufmM" else value_codes(values)
        if codes is None:
            raise TypeError("groups must hold labels, such as numbers or text.")
        return RowDependence("groups", _ranks(codes))
    if groups is not None and groups is not False:
        raise ValueError(
            "Pass groups or time, not both. For a panel, pass the one along which rows are more "
            "alike, or try each and take the wider intervals."
        )
    values = _one_for_each_row("time", time, n_rows)
    if values.dtype.kind in "SUT" or isinstance(values[0], str):
        raise TypeError("time must hold numbers or dates, not text. Convert it first.")
    try:
        return RowDependence("time", _ranks(values))
    except TypeError as error:
        raise TypeError(f"time must hold values that have an order: {error}") from None


def _one_for_each_row(argument: str, given: Any, n_rows: int) -> NDArray[Any]:
    # NumPy would turn a NaN among strings into text.
    has_text = isinstance(given, list | tuple) and any(isinstance(each, str) for each in given)
    values = np.asarray(on_host(given), object if has_text else None)
    if values.ndim == 0:
        raise TypeError(f"{argument} must hold a value for each row of X, got {given!r}.")
    if values.shape not in ((n_rows,), (n_rows, 1)):
        raise ValueError(f"{argument} has shape {values.shape}, but X has {n_rows} rows.")
    if (missing := is_missing(values)).any():
        raise ValueError(f"{argument} is missing at position {np.argmax(missing)}.")
    return values.ravel()


def _ranks(values: NDArray[Any]) -> Codes:
    """Return the rank of each among the distinct values. Small whole numbers need no sort."""
    if values.dtype.kind in "iu" and 0 <= values.min() <= values.max() < 4 * len(values):
        occurs = np.zeros(int(values.max()) + 1, bool)
        occurs[values] = True
        return occurs.cumsum(dtype=np.uint32)[values] - np.uint32(1)
    return np.unique(values, return_inverse=True)[1].astype(np.uint32)
