"""Turns the arguments for a lazy frame into those for a sample of its rows."""

from dataclasses import dataclass, replace
from typing import Any

from .._inputs.arguments import count_samples
from .._inputs.lazy.roles import Roles
from .._inputs.lazy.sampling import draw_rows, draw_whole_groups
from .._inputs.lazy.sources import Source
from .._models.column_order import fitted_names
from .._procedures.streaming.stream import Stream


@dataclass(frozen=True)
class LazyRows:
    """Each method returns X, y, `sample_weight`, `groups` and `time` for the rows that it drew."""

    source: Source
    roles: Roles
    seed: int

    @classmethod
    def of(cls, source: Source, roles: Roles, model: Any, seed: int) -> "LazyRows":
        """Leave in X the columns that the model names, and `by` unless it was fitted without it."""
        roles = replace(roles, read_by_model=frozenset(fitted_names(model)))
        others = replace(roles, by=None)
        others.check(source.columns)
        if isinstance(roles.by, str):
            features = others.features_among(source.columns)
            is_apart = roles.by in source.columns and not _reads(model, roles.by, features)
            roles = roles if is_apart else others
        roles.check(source.columns)
        return cls(source, roles, seed)

    def rows(self, max_samples: float | None) -> dict[str, Any]:
        sample = draw_rows(self.source, self._count(max_samples), self.seed)
        self.roles.check_complete(sample.rows.frame, sample.rows.positions)
        return self.roles.split(sample.rows.frame)

    def whole_groups(self, max_samples: float | None) -> dict[str, Any]:
        count = self._count(max_samples)
        return self.roles.split(
            draw_whole_groups(self.source, self.roles.column_of("groups"), count, self.seed)
        )

    def donors(self) -> tuple[dict[str, Any], Stream]:
        """Draw the rows that lend to all others."""
        sample = draw_rows(self.source, self.source.chunk_rows, self.seed)
        self.roles.check_complete(sample.rows.frame, sample.rows.positions)
        rows = sample.rows.without_weightless(self.roles.sample_weight)
        if not len(rows):
            raise ValueError("sample_weight is zero for every row that was drawn as a donor.")
        stream = Stream(self.source, self.roles, sample._replace(rows=rows))
        return self.roles.split(rows.frame), stream

    def _count(self, max_samples: float | None) -> int:
        if max_samples is None:
            raise TypeError(
                "X is a lazy frame, and this method needs its rows in memory. Pass max_samples, "
                "if it takes that, or collect the frame first."
            )
        return count_samples(max_samples, self.source.n_rows)


def _reads(model: Any, name: str, features: list[str]) -> bool:
    """Tell if the model takes this column. It does, unless it is known to take one fewer."""
    names = fitted_names(model)
    count = len(names) or getattr(model, "n_features_in_", None)
    return name in features and (name in names or count != len(features) - 1)
