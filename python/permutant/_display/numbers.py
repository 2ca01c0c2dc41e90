"""Numbers for a reader: one scale for a column, with as many digits as its errors support."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .._stats.intervals import Floats

MISSING = "none"

_DIGITS_WITHOUT_ERRORS, _MOST_DIGITS = 4, 7
# Beyond these, a power of ten is shorter than the zeros that it stands for.
_MOST_DECIMALS, _MOST_WHOLE_DIGITS = 6, 7
_SUFFIXES = {0: "", 6: "M", 9: "B"}


@dataclass(frozen=True)
class Scale:
    """Writes the numbers of a column, and their intervals, so that their digits line up.

    Examples
    --------
    >>> scale = Scale.of([3.6912, 0.2639], errors=[0.74, 0.17])
    >>> scale.number(3.6912), scale.interval([-0.0004, 0.7386])
    ('3.69', '0.00 to 0.74')
    """

    decimals: int
    """The last digit that is kept. It is -2 for whole hundreds."""
    exponent: int = 0
    """The power of ten that is written after each number."""

    @classmethod
    def of(cls, values: ArrayLike, errors: ArrayLike = ()) -> "Scale":
        """Keep two digits of the largest margin of error, which is two standard errors.

        A margin that starts with 1 or 2 gets a third digit if the typical one needs it.
        """
        sizes, margins = _sizes(values), 2 * _sizes(errors)
        if not sizes.size:
            return cls(0)
        top = _first_digit(sizes.max())
        decimals = _DIGITS_WITHOUT_ERRORS - 1 - top
        if margins.size:
            typical, largest = _first_digit(np.median(margins)), _first_digit(margins.max() / 3)
            decimals = min(1 - typical, 1 - largest, _MOST_DIGITS - 1 - top)
        return cls._fitting(top, decimals)

    @classmethod
    def of_intervals(cls, intervals: Floats, values: ArrayLike = ()) -> "Scale":
        """Take the intervals of the rows that are shown, and any values to show beside them."""
        every = np.concatenate([np.ravel(intervals), np.ravel(values)])
        return cls.of(every, intervals[:, 1] / 4 - intervals[:, 0] / 4)

    @classmethod
    def of_scores(cls, scores: ArrayLike, error: float = math.nan) -> "Scale":
        """Keep three digits, or as many as reach the first digit of the standard error."""
        if not (sizes := _sizes(scores)).size:
            return cls(0)
        top = _first_digit(sizes.max())
        decimals = max([2 - top, *(-_first_digit(each) for each in _sizes(error))])
        return cls._fitting(top, min(decimals, _MOST_DIGITS - 1 - top))

    @classmethod
    def of_ticks(cls, ticks: ArrayLike) -> "Scale":
        """Take the evenly spaced, round values along an axis."""
        steps = _sizes(np.diff(ticks))
        if not steps.size:
            return cls.of(ticks)
        # A step of 0.1 may have been computed as 0.0999...
        return cls._fitting(_first_digit(_sizes(ticks).max()), -_first_digit(1.01 * steps[0]))

    @classmethod
    def _fitting(cls, top: int, decimals: int) -> "Scale":
        if top >= _MOST_WHOLE_DIGITS:
            # 1,230M, so that the smaller numbers beside it need no decimals.
            return cls(decimals, 3 * ((top - 1) // 3))
        return cls(decimals, 0 if decimals <= _MOST_DECIMALS else 3 * (top // 3))

    def number(self, value: float) -> str:
        if not math.isfinite(value):
            return MISSING if math.isnan(value) else str(value)
        decimals = self.decimals + self.exponent
        rounded = round(float(value) / 10.0**self.exponent, decimals)
        if self.exponent and not rounded:
            return "0"
        suffix = _SUFFIXES.get(self.exponent, f"e{self.exponent}")
        return f"{rounded:z,.{max(decimals, 0)}f}{suffix}"

    def interval(self, ends: Iterable[float]) -> str:
        lower, upper = map(self.number, ends)
        return MISSING if MISSING in (lower, upper) else f"{lower} to {upper}"


def format_number(value: float, error: float = math.nan) -> str:
    """Write one number that stands alone, as in a sentence."""
    return Scale.of_scores([value], error).number(value)


def format_p_value(p_value: float) -> str:
    return "<0.001" if p_value < 0.001 else Scale(3).number(p_value)


def format_share(share: float, decimals: int = 0) -> str:
    return MISSING if math.isnan(share) else f"{share:z.{decimals}%}"


def format_ranks(ends: Iterable[float]) -> str:
    return " to ".join(dict.fromkeys(map(Scale(0).number, ends)))


def counted(count: int, noun: str) -> str:
    """Return "1 row" or "2,000 rows"."""
    ending = "" if count == 1 else "es" if noun.endswith("s") else "s"
    return f"{count:,} {noun}{ending}"


def _sizes(values: ArrayLike) -> Floats:
    """Return the absolute values that have a first digit."""
    sizes = np.abs(np.asarray(values, np.float64)).ravel()
    return sizes[np.isfinite(sizes) & (sizes >= np.finfo(np.float64).tiny)]


def _first_digit(size: float) -> int:
    """Return its place: 0 for 3.7, and -2 for 0.04."""
    return math.floor(math.log10(size))
