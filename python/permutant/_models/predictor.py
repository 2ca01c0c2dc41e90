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
    has_native_parts: bool = False
    """Whether a callback hands some of its work to native engines."""

    @property
    def engine_in_workers(self) -> str:
        """The argument `engine` with which another process prepares this callback again."""
        return "auto" if self.has_native_parts else "callback"


def without_swaps(baseline: Channels) -> Predictor:
    """Return a predictor that serves only to score these predictions."""
    return Predictor(_core.Callback(lambda *_: baseline, lambda _: None, baseline), baseline)
