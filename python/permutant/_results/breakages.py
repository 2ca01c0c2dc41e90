"""The usual ways in which a column breaks: a constant fills rows, its unit or its levels change.

Each sentence first says what a test has shown, and then which breakage looks like that.
"""

import math
from dataclasses import dataclass

from .._display.numbers import format_share
from .._stats import chance

_LEAST_FILLED_SHARE = 0.05
# Miles and kilometres differ by 1.6.
_LEAST_FACTOR = 1.5
_SIMILAR_SPREADS = 0.1
_RARE_SHARE = 0.02


@dataclass(frozen=True)
class Values:
    """One column in one run. Shares are of all rows."""

    n_independent: int
    """How many independent rows, groups or stretches of time stand behind the numbers."""
    top_share: float = math.nan
    """Of the most frequent level, or number other than zero."""
    zero_share: float = math.nan
    nonzero_share: float = math.nan
    log_size: float = math.nan
    log_spread: float = math.nan
    level_shares: tuple[float, ...] = ()
    """Of the most frequent levels, in falling order."""
    level_marks: tuple[int, ...] | None = None
    """Of the first of those."""


def breakages(was: Values, now: Values, limit: float) -> list[str]:
    """Return what the column shows. Each of three tests errs with a chance of at most `limit`."""
    filled = _filling(was, now, limit)
    # A constant also moves the typical size, and pushes levels out.
    found = [filled, _new_levels(was, now, limit, may_be_renamed=not filled)]
    return [each for each in (*found, None if filled else _new_size(was, now, limit)) if each]


def _filling(was: Values, now: Values, limit: float) -> str | None:
    counts = was.n_independent, now.n_independent
    # The top value was picked for being frequent, out of as many as could have had the old share.
    n_candidates = 1 / max(was.top_share, 1 / sum(counts))
    top = "most frequent level" if now.level_shares else "most frequent value other than zero"
    for what, shares, n_tests in [
        ("zeros", (was.zero_share, now.zero_share), 2),
        (f"its {top}", (was.top_share, now.top_share), 2 * n_candidates),
    ]:
        has_grown = shares[1] - shares[0] >= _LEAST_FILLED_SHARE
        if has_grown and chance.chance_of_share_difference(shares, counts) <= limit / n_tests:
            before, after = (format_share(share, decimals=1) for share in shares)
            return (
                f"{what} went from {before} to {after} of the rows, as when a constant fills rows"
            )
    return None


def _new_size(was: Values, now: Values, limit: float) -> str | None:
    shift, spreads = now.log_size - was.log_size, (was.log_spread, now.log_spread)
    counts = was.n_independent * was.nonzero_share, now.n_independent * now.nonzero_share
    if not (abs(shift) >= math.log(_LEAST_FACTOR) and min(counts) >= 2):
        return None
    if chance.chance_of_mean_difference(shift, spreads, counts) > limit:
        return None
    # Beyond this, a float would overflow.
    factor = float(f"{math.exp(min(abs(shift), 700)):.2g}")
    size = (
        f"its values are typically about {factor:,.8g} times {'larger' if shift > 0 else 'smaller'}"
    )
    by_chance = 3 * math.sqrt(1 / counts[0] + 1 / counts[1])
    keeps_shape = abs(math.log(spreads[1] / spreads[0])) <= _SIMILAR_SPREADS + by_chance
    return f"{size}, as after a change of unit" if keeps_shape else size


def _new_levels(was: Values, now: Values, limit: float, *, may_be_renamed: bool) -> str | None:
    if not (gained := _share_of_own_levels(now, was, limit)):
        return None
    lost = _share_of_own_levels(was, now, limit)
    found = f"levels that were absent or rare hold {format_share(gained)} of the rows"
    if may_be_renamed and gained / 2 <= lost <= 2 * gained:
        return f"{found} and others have gone, as when levels are renamed"
    return found


def _share_of_own_levels(own: Values, other: Values, limit: float) -> float:
    """Return the share of rows in the levels that the other run clearly has next to none of."""
    if not own.level_marks or other.level_marks is None:
        return 0.0
    most_in_other = max(other.level_shares[len(other.level_marks) :], default=0.0)
    if most_in_other > _RARE_SHARE:
        return 0.0
    counts, limit = (own.n_independent, other.n_independent), limit / len(own.level_marks)
    return sum(
        share
        for mark, share in zip(own.level_marks, own.level_shares, strict=False)
        if mark not in other.level_marks
        and share > 2 * most_in_other
        and chance.chance_of_share_difference((share, most_in_other), counts) <= limit
    )
