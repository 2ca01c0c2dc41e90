"""A polars LazyFrame, a PyArrow dataset or a Dask DataFrame, as parts that are read in chunks."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from operator import add
from typing import Any, TypeVar

import narwhals.stable.v2 as nw

from ... import _core
from ..._compat import cached_property, polars_batches

Frame = nw.DataFrame[Any]
T = TypeVar("T")
Work = Callable[[Any, int, Iterator[Frame]], T]
"""Takes what all parts share, the number of a part, and that part's chunks."""

_FEWEST_ROWS, _MOST_ROWS = 1024, 1 << 19
_ADDED_AT_ONCE = 8
_CATEGORIES = (nw.Categorical, nw.Enum)


class Source(ABC):
    def __init__(self, data: Any) -> None:
        self._data = data

    @property
    @abstractmethod
    def columns(self) -> list[Any]: ...

    @abstractmethod
    def _count_rows(self) -> int: ...

    @abstractmethod
    def add_up(self, work: Work[T], shared: Any) -> T:
        """Run `work` on each part, wherever that lies, and add up what it returns, in order."""

    @cached_property
    def n_rows(self) -> int:
        return self._count_rows()

    @property
    def chunk_rows(self) -> int:
        fitting = _core.Budget.STREAMED_CHUNK // (8 * len(self.columns))
        return min(max(_FEWEST_ROWS, fitting), _MOST_ROWS)

    @property
    def fits_in_one_chunk(self) -> bool:
        return self.n_rows <= self.chunk_rows


class _OnePart(Source):
    """The chunks come to this process, one after another."""

    @abstractmethod
    def _batches(self) -> Iterable[Any]: ...

    def add_up(self, work: Work[T], shared: Any) -> T:
        return work(shared, 0, _in_chunks(self._batches(), self.chunk_rows))


class _PolarsSource(_OnePart):
    @cached_property
    def columns(self) -> list[Any]:
        return self._data.collect_schema().names()

    def _count_rows(self) -> int:
        return self._data.select(sys.modules["polars"].len()).collect().item()

    def _batches(self) -> Iterable[Any]:
        return polars_batches(self._data, self.chunk_rows)


class _ArrowSource(_OnePart):
    @property
    def columns(self) -> list[Any]:
        return self._data.schema.names

    def _count_rows(self) -> int:
        return self._data.count_rows()

    def _batches(self) -> Iterable[Any]:
        # With threads, Arrow reads on without limit while a chunk is worked on.
        batches = self._data.to_batches(batch_readahead=1, fragment_readahead=1, use_threads=False)
        return (sys.modules["pyarrow"].Table.from_batches([batch]) for batch in batches)


class DaskSource(Source):
    """Each partition is a task. Dask runs it again if its worker is lost."""

    @property
    def columns(self) -> list[Any]:
        return self._data.columns.tolist()

    @cached_property
    def _partitions(self) -> list[Any]:
        # Dask may cut other expressions on the same frame differently, so all scans use these.
        return self._data.to_delayed()

    def _count_rows(self) -> int:
        return len(self._data)

    def add_up(self, work: Work[T], shared: Any) -> T:
        delayed = sys.modules["dask"].delayed
        shared = delayed(shared, traverse=False)
        tasks = [
            delayed(_work_on_partition)(work, shared, number, partition, self.chunk_rows)
            for number, partition in enumerate(self._partitions)
        ]
        while len(tasks) > 1:
            starts = range(0, len(tasks), _ADDED_AT_ONCE)
            tasks = [delayed(reduce)(add, tasks[at : at + _ADDED_AT_ONCE]) for at in starts]
        return tasks[0].compute()


def _work_on_partition(work: Work[T], shared: Any, number: int, partition: Any, size: int) -> T:
    return work(shared, number, _in_chunks([partition], size))


def source_of(X: Any) -> Source | None:
    """Return None unless X is a lazy frame."""
    for module, name, source in [
        ("polars", "LazyFrame", _PolarsSource),
        ("pyarrow.dataset", "Dataset", _ArrowSource),
        ("dask.dataframe", "DataFrame", DaskSource),
    ]:
        if isinstance(X, getattr(sys.modules.get(module), name, ())):
            return source(X)
    return None


def _in_chunks(batches: Iterable[Any], size: int) -> Iterator[Frame]:
    """Cut and join the batches, so that no result depends on how a library cuts them."""
    held: list[Frame] = []
    room = size
    for batch in batches:
        rest = nw.from_native(batch, eager_only=True)
        while len(rest) >= room:
            yield join_frames([*held, rest[:room]])
            held, rest, room = [], rest[room:], size
        if len(rest):
            held, room = [*held, rest], room - len(rest)
    if held:
        yield join_frames(held)


def join_frames(frames: Sequence[Frame]) -> Frame:
    """Put frames one below the other. A pandas index is dropped."""
    joined = nw.maybe_reset_index(frames[0] if len(frames) == 1 else nw.concat(frames))
    # Pandas turns categories that differ between the frames into plain values.
    before, after = frames[0].schema, joined.schema
    lost = [
        name for name in before if before[name] in _CATEGORIES and after[name] not in _CATEGORIES
    ]
    return joined.with_columns(nw.col(lost).cast(nw.Categorical)) if lost else joined
