"""Shares tasks among joblib's workers, which may be processes or a Dask cluster."""

import pickle
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np
from joblib import parallel_config
from joblib.parallel import get_active_backend
from numpy.typing import NDArray
from sklearn.utils.parallel import Parallel, delayed

# Dask warns of a task that holds 10 MB.
_PIECE_BYTES = 4 << 20

Shared = TypeVar("Shared")
Task = TypeVar("Task")
Returned = TypeVar("Returned")


def share_out(
    work: Callable[[Shared, Task], Returned],
    shared: Shared,
    tasks: Sequence[Task],
    n_jobs: int | None,
) -> Iterator[Returned]:
    """Yield what each task returns, in order. `shared` travels to each worker only once."""
    parcel = _send(shared)
    calls = (delayed(_work_alone)(work, parcel, task) for task in tasks)
    # Some backends, such as multiprocessing, can only return everything at the end.
    can_stream = getattr(get_active_backend()[0], "supports_return_generator", False)
    yield from Parallel(n_jobs, return_as="generator" if can_stream else "list")(calls)


class _Parcel:
    """A pickle as arrays of bytes, which joblib puts into shared memory once for all tasks."""

    def __init__(self, parts: list[NDArray[np.uint8]]) -> None:
        self._parts = parts

    @classmethod
    def of(cls, contents: Any) -> "_Parcel":
        import cloudpickle

        buffers: list[pickle.PickleBuffer] = []
        head = cloudpickle.dumps(contents, 5, buffers.append)
        parts: list[Any] = [head, *(buffer.raw() for buffer in buffers)]
        return cls([np.frombuffer(part, np.uint8) for part in parts])

    def submit(self, client: Any) -> Any:
        """Send it to Dask as tasks. Scattered data is lost with its worker, but tasks run again."""
        whole = np.concatenate(self._parts)
        pieces = [
            client.submit(np.copy, whole[at : at + _PIECE_BYTES], pure=False)
            for at in range(0, len(whole), _PIECE_BYTES)
        ]
        return client.submit(_assemble, pieces, [len(part) for part in self._parts], pure=False)

    def open(self) -> Any:
        return pickle.loads(self._parts[0].data, buffers=self._parts[1:])


def _assemble(pieces: list[NDArray[np.uint8]], sizes: list[int]) -> _Parcel:
    parts = np.split(np.concatenate(pieces), np.cumsum(sizes[:-1], dtype=np.intp))
    # A copy is aligned for the array that it holds.
    return _Parcel([part.copy() for part in parts])


def _send(shared: Any) -> Any:
    backend = get_active_backend()[0]
    if getattr(backend, "uses_threads", False):
        return shared
    parcel = _Parcel.of(shared)
    return parcel.submit(backend.client) if hasattr(backend, "client") else parcel


def for_dask(shared: Any) -> Any:
    """Send it to the cluster, if Dask has one. A task gets it back from `opened`."""
    client = getattr(sys.modules["dask"].base.get_scheduler(), "__self__", None)
    return _Parcel.of(shared).submit(client) if hasattr(client, "submit") else shared


def opened(parcel: Any) -> Any:
    return parcel.open() if isinstance(parcel, _Parcel) else parcel


def _work_alone(work: Callable[[Any, Task], Returned], parcel: Any, task: Task) -> Returned:
    # The other cores have workers of their own.
    with parallel_config("sequential"):
        return work(opened(parcel), task)
