"""The features and the rows that a result is about."""

from collections import Counter
from dataclasses import dataclass
from typing import Annotated, Any

from .._inputs.tables import ColumnProfile
from .base import Result


@dataclass(frozen=True)
class Subject:
    feature_names: Annotated[tuple[str, ...], "features"]
    feature_columns: Annotated[tuple[tuple[int, ...], ...], "features"]
    n_rows: int
    columns: ColumnProfile
    random_state: int | None = None

    @property
    def each(self) -> str:
        """What a question is about."""
        has_groups = max(map(len, self.feature_columns)) > 1
        return "each group of columns" if has_groups else "each feature"

    @property
    def groups(self) -> dict[str, list[Any]]:
        names, counts, groups = self.columns.names, Counter(self.columns.names), {}
        for name, columns in zip(self.feature_names, self.feature_columns, strict=True):
            key = f"{name} (column {columns[0]})" if name in groups else name
            groups[key] = [names[at] if counts[names[at]] == 1 else at for at in columns]
        return groups

    @property
    def _fault(self) -> str | None:
        """What a loaded file has wrong."""
        width = len(self.columns.names)
        if not all(each and 0 <= min(each) <= max(each) < width for each in self.feature_columns):
            return "has a feature outside its columns"
        return "has fewer than two rows" if self.n_rows < 2 else None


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
        return self._subject.groups

    @property
    def random_state(self) -> int | None:
        """The seed of the run, if it was given as an integer."""
        return self._subject.random_state
