"""Decides whether neighbouring rows are more alike than chance allows.

The core gives each series a score at each scale, which is about standard normal for independent
rows. Bonferroni's bound then holds the chance of any false alarm to `_FALSE_ALARM_RATE`.
"""

from scipy.special import ndtri

from .intervals import Floats

_FALSE_ALARM_RATE = 0.001


def excess_over_chance(scores: Floats) -> float:
    """Return how far the largest score lies above what chance allows. Above zero is an alarm."""
    return float(scores.max() + ndtri(_FALSE_ALARM_RATE / scores.size))
