"""For a lazy frame, `y`, `sample_weight`, `groups` and `time` name columns, which may leave X."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..row_dependence import Rule
from ..tables.base import is_missing
from .sources import Frame

_ARGUMENTS = ("y", "sample_weight", "groups", "time", "by")


@dataclass(frozen=True)
class Roles:
    """Each is a name, or what the argument is when it is not used. `y` may list several."""

    y: Any
    sample_weight: Any
    groups: Any
    time: Any
    by: Any = None
    """The column of the segments, unless the model reads it too."""
    read_by_model: Collection[str] = ()
    """These stay in X, whatever their role, unless they are y."""

    def check(self, columns: Collection[Any]) -> None:
        for argument in _ARGUMENTS:
            for name in self._names(argument):
                if not isinstance(name, str):
                    raise TypeError(
                        f"X is a lazy frame, so {argument} must be the name of one of its columns, "
                        f"got {type(name).__name__}."
                    )
                if name not in columns:
                    raise ValueError(f"{argument} names {name!r}, which is not a column of X.")

    def check_complete(self, frame: Frame, positions: NDArray[np.int64]) -> None:
        """Refuse a missing value by its place among all rows, which a later check cannot know."""
        for argument in ("y", "sample_weight", "groups", "time"):
            for name in self._names(argument):
                if (missing := is_missing(frame.get_column(name).to_numpy())).any():
                    raise ValueError(
                        f"{argument} names {name!r}, which is missing at position "
                        f"{positions[np.argmax(missing)]} of X. Filter such rows out first."
                    )

    def features_among(self, columns: Collection[Any]) -> list[Any]:
        taken = {name for argument in _ARGUMENTS for name in self._names(argument)}
        taken = taken.difference(self.read_by_model).union(self._names("y"))
        return [name for name in columns if name not in taken]

    def column_of(self, rule: Rule | None) -> Any:
        """Return the column on which rows depend under this rule, or None if it is their order."""
        # Groups that nobody named are the queries of an XGBoost ranker.
        return self.groups or "qid" if rule == "groups" else self.time

    def _names(self, argument: str) -> list[Any]:
        given = getattr(self, argument)
        if given is None or (given is False and argument == "groups"):
            return []
        return list(given) if argument == "y" and isinstance(given, list | tuple) else [given]

    def split(self, frame: Frame) -> dict[str, Any]:
        """Return these arguments and X, as they would be given for rows in memory."""
        arguments = {argument: getattr(self, argument) for argument in _ARGUMENTS}
        for argument in arguments:
            if names := self._names(argument):
                columns = [frame.get_column(name).to_numpy() for name in names]
                is_one = isinstance(arguments[argument], str)
                arguments[argument] = columns[0] if is_one else np.column_stack(columns)
        if self.by is None:
            del arguments["by"]
        return {"X": frame[:, self.features_among(frame.columns)].to_native(), **arguments}
