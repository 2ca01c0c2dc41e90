"""What all benchmarks time with."""

import time

REMARKS = []
"""Lines to print below the table of ratios."""


def best_time(function, seconds=1.0):
    """Return the result and the best time of as many calls as fit in `seconds`, at least one."""
    times, deadline = [], time.perf_counter() + seconds
    while not times or time.perf_counter() < deadline:
        started = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - started)
    return result, min(times)
