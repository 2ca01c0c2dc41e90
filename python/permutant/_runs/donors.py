"""Who lends each row its values, as the source of a run's plans."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from .. import _core
from .._dependence.partners import Likeness
from .._inputs.arguments import core_context
from .._results.findings import Findings

_FEWEST_BLOCKS_TO_GROW = 20
# A plan of its own takes eight bytes for each row of each feature.
_MOST_PLANNED_ROWS = 8_000_000
# Fewer features gain less from sharing a plan than from sharing the walk of a tree.
_FEWEST_TO_SHARE = 16

Advance = Callable[[int], None]
Found = dict[tuple[str, str | None], Findings]
"""Findings by the scorer's key, and by its own key if it returns a dict."""
RunPlan = Callable[[list[int], _core.Plan], Found]
"""Runs one plan for some of the features."""


class Donors(Protocol):
    """A picklable source of donor plans."""

    @property
    def n_passes(self) -> int: ...

    @property
    def fewest_blocks(self) -> int:
        """No feature has fewer blocks than this."""

    def first_passes(self, count: int) -> "Donors": ...

    def select(self, features: Sequence[int]) -> "Donors":
        """Return the donors of some of the features."""

    def waves(self, features: list[int]) -> list[list[int]]:
        """Cut the features into the sets whose plans are made together."""

    def plans(self) -> Iterator[_core.Plan]:
        """Yield plans whose passes follow one another. A plan with blocks comes alone."""


@dataclass(frozen=True)
class RandomBlocks:
    n_rows: int
    size: int
    n_passes: int
    seed: int

    @classmethod
    def of(cls, n_rows: int, n_repeats: int, seed: int) -> "RandomBlocks":
        largest = 1 << (max(8, n_rows // _FEWEST_BLOCKS_TO_GROW).bit_length() - 1)
        size = min(1 << n_repeats.bit_length(), largest)
        return cls(n_rows, size, min(n_repeats, size - 1, n_rows - 1), seed)

    @property
    def fewest_blocks(self) -> int:
        return max(1, self.n_rows // self.size)

    def first_passes(self, count: int) -> "RandomBlocks":
        return replace(self, n_passes=count)

    def select(self, features: Sequence[int]) -> "RandomBlocks":
        return self

    def waves(self, features: list[int]) -> list[list[int]]:
        return [features]

    def plans(self) -> Iterator[_core.Plan]:
        yield _core.Plan.random_blocks(self.n_rows, self.size, self.n_passes, self.seed)


@dataclass(frozen=True)
class SimilarRows:
    """Blocks of similar rows for each feature, with the size and the passes of random ones."""

    likenesses: list[Likeness]
    random: RandomBlocks
    n_bins: int | None = None

    @property
    def n_passes(self) -> int:
        return self.random.n_passes

    @property
    def fewest_blocks(self) -> int:
        return -(-self.random.n_rows // (2 * self.random.size - 1))

    def first_passes(self, count: int) -> "SimilarRows":
        return replace(self, random=self.random.first_passes(count))

    def select(self, features: Sequence[int]) -> "SimilarRows":
        return replace(self, likenesses=[self.likenesses[at] for at in features])

    def waves(self, features: list[int]) -> list[list[int]]:
        alike: dict[int, list[int]] = {}
        for feature in features:
            alike.setdefault(id(self.likenesses[feature]), []).append(feature)
        shared = [each for each in alike.values() if len(each) >= _FEWEST_TO_SHARE]
        rest = sorted(set(features).difference(*shared))
        size = max(1, _MOST_PLANNED_ROWS // self.random.n_rows)
        return [*shared, *(rest[at : at + size] for at in range(0, len(rest), size))]

    def plans(self) -> Iterator[_core.Plan]:
        alike, first = np.zeros((self.random.n_rows, 1)), self.likenesses[0]
        is_shared = all(each is first for each in self.likenesses)
        described = (
            (each.levels, alike if each.keys is None else each.keys, self.n_bins, self.random.seed)
            for each in ([first] if is_shared else self.likenesses)
        )
        yield _core.Plan.similar_rows(described, self.random.size, self.n_passes, core_context(1))
