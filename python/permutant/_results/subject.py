"""The features and the rows that a result is about."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from .._inputs.tables import ColumnProfile
from .base import Result


@dataclass(frozen=True)
class Subject:
    feature_names: tuple[str, ...]
    feature_columns: tuple[tuple[int, ...], ...]
    n_rows: int
    columns: ColumnProfile
    random_state: int | None = None

    @property
    def each(self) -> str:
        """What a question is about."""
        has_groups = max(map(len, self.feature_columns)) > 1
        return "each group of columns" if has_groups else "each feature"


class AboutFeatures(Result):
    """A result with numbers for each feature or group of columns."""

    _subject: Subject

    @property
    def feature_names(self) -> list[str]:
        """The name of each feature or group."""
        return list(self._subject.feature_names)

    @property
    def groups(self) -> dict[str, list[Any]]:
        """Each feature's columns. Pass it as `features` to measure the same ones again."""
        subject, groups = self._subject, dict[str, list[Any]]()
        names, counts = subject.columns.names, Counter(subject.columns.names)
        for name, columns in zip(subject.feature_names, subject.feature_columns, strict=True):
            key = f"{name} (column {columns[0]})" if name in groups else name
            groups[key] = [names[at] if counts[names[at]] == 1 else at for at in columns]
        return groups

    @property
    def random_state(self) -> int | None:
        """The seed of the run, if it was given as an integer."""
        return self._subject.random_state
