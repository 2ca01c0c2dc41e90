"""Checks of single arguments."""

import math
import threading
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

Seed = int | np.integer[Any] | np.random.RandomState | np.random.Generator | None

MAX_REPEATS = 1_000_000


def check_count(name: str, value: object, lowest: int, highest: float = math.inf) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool):
        raise TypeError(f"{name} must be an integer, got {value!r}.")
    if not lowest <= int(value) <= highest:
        bounds = f"between {lowest:,} and {highest:,}"
        bounds = bounds if highest < math.inf else f"at least {lowest:,}"
        raise ValueError(f"{name} must be {bounds}, got {value}.")
    return int(value)


def check_fraction(name: str, value: object) -> float:
    if not isinstance(value, Real) or isinstance(value, bool):
        raise TypeError(f"{name} must be a number between 0 and 1, got {value!r}.")
    if not 0 < float(value) < 1:
        raise ValueError(f"{name} must lie strictly between 0 and 1, got {value}.")
    return float(value)


def check_tolerance(value: object) -> float:
    if not isinstance(value, Real) or isinstance(value, bool):
        raise TypeError(f"tolerance must be a number, such as 0.05, got {value!r}.")
    if not 0 <= float(value) < math.inf:
        raise ValueError(f"tolerance must be a finite number of zero or more, got {value}.")
    return float(value)


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    kinds = tuple({type(choice) for choice in choices})
    if not isinstance(value, kinds) or value not in choices:
        error = ValueError if isinstance(value, kinds) else TypeError
        raise error(f"{name} must be one of {', '.join(map(repr, choices))}, got {value!r}.")


class _Scratch(threading.local):
    """Seeding a generator again takes a tenth as long as making one."""

    def __init__(self) -> None:
        self.generator = np.random.RandomState()


_scratch = _Scratch()


def draw_seed(random_state: Seed) -> int:
    """Take one integer below 2**31, the way scikit-learn does."""
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31))
    if isinstance(random_state, Integral):
        seed = check_count("random_state", int(random_state), 0, 2**32 - 1)
        random_state = _scratch.generator
        random_state.seed(seed)
    elif not isinstance(random_state, np.random.RandomState | None):
        raise TypeError(
            "random_state must be an integer, a RandomState, a Generator or None, "
            f"got {random_state!r}."
        )
    return int(check_random_state(random_state).randint(2**31, dtype=np.int64))


def count_samples(max_samples: float | None, n_rows: int) -> int:
    """Return how many rows to use."""
    if max_samples is None:
        return n_rows
    if not isinstance(max_samples, Real) or isinstance(max_samples, bool):
        raise TypeError(f"max_samples must be a number of rows or a share, got {max_samples!r}.")
    if isinstance(max_samples, Integral):
        count = int(max_samples)
        if count > n_rows:
            raise ValueError(f"max_samples must be <= n_samples, got {count} for {n_rows} rows.")
    elif 0 < max_samples <= 1:
        count = int(max_samples * n_rows)
    else:
        raise ValueError(f"max_samples as a share must lie in (0, 1], got {max_samples}.")
    if count < 2:
        raise ValueError(f"max_samples={max_samples} leaves fewer than the two rows a swap needs.")
    return count
