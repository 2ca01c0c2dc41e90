"""Lets a report go on without a part that fails."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

T = TypeVar("T")


@dataclass
class OptionalParts:
    """Runs the parts that a report can do without, and remembers those that failed.

    No part that the user asked of the model belongs here, since its exception must reach them.
    """

    failed: list[str] = field(default_factory=list)

    def attempt(self, name: str, compute: Callable[[], T]) -> T | None:
        try:
            return compute()
        except Exception as error:
            # Its message may quote a cell of the data, which a saved report must not hold.
            self.failed.append(f"{name} ({type(error).__name__})")
            return None
