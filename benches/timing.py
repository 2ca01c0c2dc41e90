"""What all benchmarks time with. Both sides of a ratio go through `best_time`."""

import time

N_TIMINGS = 3

REMARKS = []
"""Lines to print below the table of ratios."""


def best_time(function, seconds=0.6):
    """Return the result, and the best of three timings that take at least `seconds` together.

    The best of many short calls would favour the faster side, so every function gets the same
    number of timings. A timing of a short function is the mean of several calls.
    """
    timings = [mean_time(function, seconds / N_TIMINGS) for _ in range(N_TIMINGS)]
    return min(timings, key=lambda timing: timing[1])


def mean_time(function, seconds=0):
    """Return the result and the mean time of as many calls as fill `seconds`, at least one."""
    started, n_calls, elapsed = time.perf_counter(), 0, 0
    while not n_calls or elapsed < seconds:
        result = function()
        n_calls, elapsed = n_calls + 1, time.perf_counter() - started
    return result, elapsed / n_calls


def format_ratio(ratio):
    """Keep two digits, as a third does not survive another run."""
    rounded = float(f"{ratio:.2g}")
    return f"{rounded:,.0f}x" if rounded >= 10 else f"{rounded:#.2g}x"
