"""The parts of a model, each ready to predict swapped rows, and how they are put together."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

import numpy as np

from ... import _core
from ..._core import Step
from ..._inputs.tables import Batch
from ..native import Chain
from ..outputs import Channels
from .hashing import digest

# A native engine shares the most work if a batch holds all passes of several features.
_NATIVE_BATCH_ROWS = 1 << 18


@dataclass(frozen=True)
class Makeup:
    """What a node consists of."""

    engines: frozenset[str] = frozenset()
    natives: tuple[_core.Native, ...] = ()
    """The native engines in it. Each knows its unusual rows."""
    model_hash: str | None = None
    """None if Python runs any of it, as code cannot be hashed."""
    float32: bool = False
    rounds_differently: bool = False
    """Whether it adds in another order than the model, so that near ties may fall either way."""
    moves_columns: bool = False
    """Whether traced steps put a column of X into another place."""
    in_python: tuple[str, ...] = ()
    """A clause of the engine's reason for each part that Python runs."""
    pass_seconds: float = 0.0
    """About what those parts take for one pass."""
    batch_rows: int = _NATIVE_BATCH_ROWS

    @classmethod
    def of_all(cls, parts: Sequence["Makeup"]) -> "Makeup":
        hashes = [part.model_hash for part in parts]
        return cls(
            frozenset().union(*(part.engines for part in parts)),
            tuple(native for part in parts for native in part.natives),
            None if None in hashes else digest(hashes),
            any(part.float32 for part in parts),
            any(part.rounds_differently for part in parts),
            any(part.moves_columns for part in parts),
            tuple(dict.fromkeys(clause for part in parts for clause in part.in_python)),
            sum(part.pass_seconds for part in parts),
            min(part.batch_rows for part in parts),
        )

    @property
    def engine(self) -> str:
        return "+".join(sorted(self.engines))

    def unusual_rows(self, most: int) -> list[int]:
        rows = (row for native in self.natives for row in native.unusual_rows(most))
        return list(dict.fromkeys(rows))


@dataclass(frozen=True)
class Node:
    """A model or a part of one, on one table. It gives some responses, one after another."""

    predict: Callable[[Batch], Channels]
    baseline: Channels
    widths: list[int]
    """The channels of each response."""
    makeup: Makeup
    native: _core.Native | None = None
    """Set if no Python runs."""
    last_stage: tuple[_core.Native, Callable[[Channels], None]] | None = None
    """Set if Python only runs a function on whole passes of a native engine, in place."""

    @classmethod
    def of_native(cls, native: _core.Native, makeup: Makeup, context: _core.Context) -> "Node":
        def predict(batch: Batch) -> Channels:
            return _core.predict_batch(native, batch, context)

        makeup = replace(makeup, natives=(native,))
        return cls(predict, native.baseline(), native.widths(), makeup, native)

    @property
    def spans(self) -> list[tuple[int, int]]:
        return spans_of(self.widths)


@dataclass(frozen=True)
class Placed:
    """A node among others."""

    node: Node
    derived: list[list[int]] | None = None
    """Its own columns behind each column of the whole, unless they are the same."""

    def predict(self, batch: Batch) -> Channels:
        if (derived := self.derived) is not None:
            own = [sorted(at for raw in each for at in derived[raw]) for each in batch.column_sets]
            batch = batch._replace(column_sets=own)
        return self.node.predict(batch)


def spans_of(widths: Sequence[int]) -> list[tuple[int, int]]:
    """Return where each of some runs of channels starts and ends."""
    return [(end - width, end) for end, width in zip(accumulate(widths), widths, strict=True)]


def join(
    members: Sequence[Placed], head: list[Chain], n_columns: int, context: _core.Context
) -> Node:
    """Put the members' channels side by side, and take them through a chain for each response."""
    makeup = Makeup.of_all([member.node.makeup for member in members])
    natives = [(each.node.native, each.derived) for each in members if each.node.native]
    if len(natives) == len(members):
        joined = _core.join_members(natives, n_columns, head, context)
        return Node.of_native(joined, makeup, context)

    def predict(batch: Batch) -> Channels:
        channels = np.concatenate([member.predict(batch) for member in members])
        return _core.apply_head(head, channels, context)[0]

    baselines = np.concatenate([member.node.baseline for member in members])
    return Node(predict, *_core.apply_head(head, baselines, context), makeup)


def behind_steps(member: Placed, steps: list[object], context: _core.Context) -> Node:
    """Return a node that counts columns as they were before some steps that ran once."""
    assert member.derived is not None
    head: list[Chain] = [(Step.branches([(start, end, ())]),) for start, end in member.node.spans]
    node = join([member], head, len(member.derived), context)
    inner_hash = member.node.makeup.model_hash
    are_in_place = all(own == [at] for at, own in enumerate(member.derived))
    makeup = replace(
        node.makeup,
        model_hash=inner_hash and digest([inner_hash, steps]),
        moves_columns=node.makeup.moves_columns or not are_in_place,
    )
    return replace(node, makeup=makeup)
