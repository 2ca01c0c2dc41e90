"""The features and the rows that a result is about."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from .._inputs.features import Features
from .._inputs.tables import ColumnProfile, Table
from .._inputs.value_summary import ValueSummary, summarize_values
from .base import Result
from .schema import common
from .schema.common import as_fields, restored, whole


@dataclass(frozen=True)
class Scope:
    feature_names: tuple[str, ...]
    feature_columns: tuple[tuple[int, ...], ...]
    n_rows: int
    columns: ColumnProfile
    random_state: int | None
    values: ValueSummary | None = None
    n_streamed: int | None = None
    """How many rows of a lazy frame were scored. All else here then describes their donors."""

    @classmethod
    def of(cls, features: Features, table: Table, random_state: int | None) -> "Scope":
        empty = cls((), (), table.n_rows, table.profile(), random_state, summarize_values(table))
        return empty.with_features(features)

    def with_features(self, features: Features) -> "Scope":
        columns = tuple(map(tuple, features.columns))
        return replace(self, feature_names=tuple(features.names), feature_columns=columns)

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

    def to_part(self) -> common.Subject:
        profile = self.columns
        return common.Subject(
            feature_names=list(self.feature_names),
            feature_columns=[list(each) for each in self.feature_columns],
            n_rows=self.n_rows,
            columns=common.Columns(
                names=list(profile.names),
                types=list(profile.types),
                missing_shares=list(profile.missing_shares),
                n_levels=list(profile.n_levels),
                level_counts=_as_lists(profile.level_counts),
                level_marks=_as_lists(profile.level_marks),
            ),
            random_state=self.random_state,
            values=common.Values(**vars(self.values)) if self.values else None,
            n_streamed=self.n_streamed,
        )

    @classmethod
    def from_part(cls, part: common.Subject) -> "Scope":
        profile = ColumnProfile(
            tuple(part.columns.names),
            tuple(part.columns.types),
            tuple(map(restored, part.columns.missing_shares)),
            tuple(map(whole, part.columns.n_levels)),
            _as_tuples(part.columns.level_counts),
            _as_tuples(part.columns.level_marks),
        )
        columns = tuple(tuple(map(int, each)) for each in part.feature_columns)
        names = tuple(part.feature_names)
        values = None
        if saved := part.values:
            values = ValueSummary(**{**as_fields(saved), "n_sampled": int(saved.n_sampled)})
        seed, n_streamed = whole(part.random_state), whole(part.n_streamed)
        return cls(names, columns, int(part.n_rows), profile, seed, values, n_streamed)


def _as_lists(by_column: Sequence[Sequence[int] | None] | None) -> list[Any] | None:
    return [None if each is None else list(each) for each in by_column] if by_column else None


def _as_tuples(by_column: list[list[float] | None] | None) -> tuple[Any, ...] | None:
    if not by_column:
        return None
    return tuple(None if each is None else tuple(map(int, each)) for each in by_column)


class AboutFeatures(Result):
    """A result with numbers for each feature or group of columns."""

    @property
    @abstractmethod
    def _scope(self) -> Scope: ...

    @property
    def feature_names(self) -> list[str]:
        """The name of each feature or group."""
        return list(self._scope.feature_names)

    @property
    def groups(self) -> dict[str, list[Any]]:
        """Each feature's columns. Pass it as `features` to measure the same ones again."""
        return self._scope.groups

    @property
    def random_state(self) -> int | None:
        """The seed of the run, if it was given as an integer."""
        return self._scope.random_state
