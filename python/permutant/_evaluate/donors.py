"""Who lends each row its values. A *plan* names every row's donor in each pass."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.random import sample_without_replacement

from .. import _core
from .._dependence.partners import Similarity
from .._threads import ONE_THREAD

_FEWEST_BLOCKS_TO_GROW = 20
# A plan of its own takes eight bytes for each row of each feature.
_MOST_PLANNED_ROWS = 8_000_000
# Fewer features gain less from sharing a plan than from sharing the walk of a tree.
_FEWEST_TO_SHARE = 16
_MOST_SHUFFLES_AT_ONCE = 256

MOST_REPEATS_IN_A_TILE = 15
"""The most donors that a row can have where its losses are kept apart from other rows'."""


@dataclass(frozen=True)
class Draws:
    """What decides a call's random choices."""

    seed: int
    n_repeats: int

    def random_blocks(self, n_rows: int) -> "RandomBlocks":
        return RandomBlocks.of(n_rows, self.n_repeats, self.seed)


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

    def partition(self, features: list[int]) -> list[list[int]]:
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

    def partition(self, features: list[int]) -> list[list[int]]:
        return [features]

    def plans(self) -> Iterator[_core.Plan]:
        yield _core.Plan.random_blocks(self.n_rows, self.size, self.n_passes, self.seed)


@dataclass(frozen=True)
class SimilarRows:
    """Blocks of similar rows for each feature, with the size and the passes of random ones."""

    similarities: list[Similarity]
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
        return replace(self, similarities=[self.similarities[at] for at in features])

    def alike(self, features: list[int]) -> list[list[int]]:
        """Cut the features into those that have the very same similarity."""
        alike: dict[int, list[int]] = {}
        for feature in features:
            alike.setdefault(id(self.similarities[feature]), []).append(feature)
        return list(alike.values())

    def partition(self, features: list[int]) -> list[list[int]]:
        shared = [each for each in self.alike(features) if len(each) >= _FEWEST_TO_SHARE]
        rest = sorted(set(features).difference(*shared))
        size = max(1, _MOST_PLANNED_ROWS // self.random.n_rows)
        return [*shared, *(rest[at : at + size] for at in range(0, len(rest), size))]

    def plans(self) -> Iterator[_core.Plan]:
        alike, first = np.zeros((self.random.n_rows, 1)), self.similarities[0]
        is_shared = all(each is first for each in self.similarities)
        described = (
            replace(each, keys=alike) if each.keys is None else each
            for each in ([first] if is_shared else self.similarities)
        )
        size, seed, context = self.random.size, self.random.seed, ONE_THREAD.for_rust()
        yield _core.Plan.similar_rows(described, size, self.n_passes, self.n_bins, seed, context)


@dataclass(frozen=True)
class SklearnShuffles:
    """The very shuffles that scikit-learn draws. They have no blocks, and so give no errors."""

    seed: int
    n_rows: int
    n_samples: int
    n_passes: int
    fewest_blocks = 0

    def first_passes(self, count: int) -> "SklearnShuffles":
        return replace(self, n_passes=count)

    def select(self, features: Sequence[int]) -> "SklearnShuffles":
        return self

    def partition(self, features: list[int]) -> list[list[int]]:
        return [features]

    def start(self) -> tuple[np.random.RandomState, NDArray[np.intp]]:
        """Return the generator, and the rows that it draws before any shuffle."""
        rng = np.random.RandomState(self.seed)
        if self.n_samples == self.n_rows:
            return rng, np.arange(self.n_rows)
        return rng, sample_without_replacement(self.n_rows, self.n_samples, random_state=rng)

    def plans(self) -> Iterator[_core.Plan]:
        rng = self.start()[0]
        shuffle, donors = np.arange(self.n_samples), np.arange(self.n_samples, dtype=np.uint32)
        at_once = min(_MOST_SHUFFLES_AT_ONCE, max(1, _core.Budget.PERMUTATIONS // donors.nbytes))
        for first in range(0, self.n_passes, at_once):
            passes = np.empty((min(at_once, self.n_passes - first), self.n_samples), np.uint32)
            for each in passes:
                # scikit-learn shuffles its index again, and applies it to the shuffled column.
                rng.shuffle(shuffle)
                each[:] = donors = donors.take(shuffle)
            yield _core.Plan.permutations(passes)
