"""Survival targets: for each row a time, and whether its event happened then."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Survival(NamedTuple):
    times: NDArray[np.float64]
    events: NDArray[np.bool_]


def read_survival(y: NDArray[Any], *, is_signed: bool) -> Survival | None:
    """Read two fields or columns in either order, or return None. `y` has two axes.

    With `is_signed`, one column will do: the boosters' Cox losses take a negative time for a
    censored row.
    """
    columns = [y[name].ravel() for name in y.dtype.names] if y.dtype.names else list(y.T)
    if any(each.dtype.kind not in "biufO" or isinstance(each[0], str) for each in columns):
        return None
    try:
        numbers = np.array(columns, np.float64)
    except (TypeError, ValueError):
        return None
    if len(numbers) == 1 and is_signed:
        return Survival(np.abs(numbers[0]), numbers[0] > 0)
    is_flag = np.array([each.dtype == bool for each in columns])
    if not is_flag.any():
        is_flag = ((numbers == 0) | (numbers == 1)).all(axis=1)
    if len(numbers) != 2 or is_flag.sum() != 1:
        return None
    return Survival(numbers[~is_flag][0], numbers[is_flag][0] == 1)
