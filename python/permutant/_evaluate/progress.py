"""The progress bar."""

import sys
import time
from collections.abc import Callable
from typing import Any, Literal, Self

Progress = bool | Literal["auto"]
Advance = Callable[[int], None]
"""Is told how much more work is done."""

_QUIET_SECONDS = 2.0


class ProgressBar:
    """Counts work, and draws a bar once that is worth it."""

    def __init__(self, mode: Progress, total: int) -> None:
        self._total, self._done = total, 0
        self._is_wanted = mode is True or (mode == "auto" and _has_audience())
        self._due = time.monotonic() + (0 if mode is True else _QUIET_SECONDS)
        self._bar: Any = None

    def __enter__(self) -> Self:
        self.advance(0)
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def advance(self, work: int) -> None:
        self._done += work
        if self._bar is not None:
            self._bar.update(work)
        elif self._is_wanted and time.monotonic() >= self._due:
            from tqdm import tqdm

            layout = "permutant: {percentage:3.0f}%|{bar}| {remaining} left"
            self._bar = tqdm(total=self._total, initial=self._done, bar_format=layout, miniters=1)


def _has_audience() -> bool:
    in_notebook = type(sys.stderr).__module__.startswith(("ipykernel", "marimo"))
    return in_notebook or (sys.stderr is not None and sys.stderr.isatty())
