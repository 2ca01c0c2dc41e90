"""Which of the clusters that passed a screening are kept, and which of their columns."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import zip_longest

Clusters = Sequence[Sequence[int]]


@dataclass(frozen=True)
class Selection:
    clusters: tuple[int, ...]
    """Those that give at least one column, most important first."""
    columns: tuple[int, ...]
    """Ascending."""


def whole_clusters(passed: Iterable[int], members: Clusters, most: int | None) -> Selection:
    """Take clusters in their order, and pass over any that would make too many columns.

    A version 1 file does not list its selection. This is the rule that made it.
    """
    clusters, columns = [], set[int]()
    for cluster in passed:
        if most is None or len(columns.union(members[cluster])) <= most:
            clusters.append(cluster)
            columns.update(members[cluster])
    return Selection(tuple(clusters), tuple(sorted(columns)))


def in_turns(
    passed: Sequence[int], members: Clusters, ranked_columns: Sequence[int], most: int
) -> Selection:
    """Take the best column of each cluster in their order, then the second best, and so on."""
    rank = {column: place for place, column in enumerate(ranked_columns)}
    turns = zip_longest(*(sorted(members[cluster], key=rank.__getitem__) for cluster in passed))
    offered = dict.fromkeys(column for turn in turns for column in turn if column is not None)
    columns = set(list(offered)[:most])
    clusters = [cluster for cluster in passed if not columns.isdisjoint(members[cluster])]
    return Selection(tuple(clusters), tuple(sorted(columns)))
