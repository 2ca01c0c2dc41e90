"""An engine that is ready to predict swapped rows."""

from dataclasses import dataclass

from .. import _core
from .outputs import Channels


@dataclass(frozen=True, eq=False)
class Predictor:
    source: _core.Native | _core.Callback
    baseline: Channels
    """The predictions for the rows as they are."""
    pass_seconds: float = 0.0
    """About what one pass costs in Python."""
    is_stacked: bool = True
    """Whether rows are predicted independently, so that several passes can share a call."""


def without_swaps(baseline: Channels) -> Predictor:
    """Return a predictor that serves only to score these predictions."""
    return Predictor(_core.Callback(lambda *_: baseline, lambda _: None, baseline), baseline)
