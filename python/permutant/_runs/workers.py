"""Shares tasks among joblib's workers, which may be processes or a Dask cluster."""

import copy
import pickle
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np
from joblib import effective_n_jobs, parallel_config
from joblib.parallel import get_active_backend
from sklearn.utils.parallel import Parallel, delayed

Shared = TypeVar("Shared")
Task = TypeVar("Task")
Outcome = TypeVar("Outcome")


def count_workers(n_jobs: int | None) -> int:
    """Return how many tasks may run at once. Without `n_jobs`, joblib's configuration decides."""
    return 1 if n_jobs == 1 else int(effective_n_jobs(n_jobs))


def spread(
    work: Callable[[Shared, Task], Outcome],
    shared: Shared,
    tasks: Sequence[Task],
    n_jobs: int | None,
) -> Iterator[Outcome]:
    """Yield each task's outcome in order. `shared` travels to each worker only once."""
    parcel = _send(shared)
    calls = (delayed(_work_alone)(work, parcel, task) for task in tasks)
    yield from Parallel(n_jobs, return_as="generator")(calls)


class _Parcel:
    """A pickle as arrays of bytes, which joblib puts into shared memory once for all tasks."""

    def __init__(self, contents: Any) -> None:
        import cloudpickle

        buffers: list[pickle.PickleBuffer] = []
        head = cloudpickle.dumps(contents, 5, buffers.append)
        parts: list[Any] = [head, *(buffer.raw() for buffer in buffers)]
        self._parts = [np.frombuffer(part, np.uint8) for part in parts]

    def open(self) -> Any:
        return pickle.loads(self._parts[0].data, buffers=self._parts[1:])


def _send(shared: Any) -> Any:
    backend = get_active_backend()[0]
    if getattr(backend, "uses_threads", False):
        return shared
    if not hasattr(backend, "client"):
        return _Parcel(shared)
    # Scattered data is lost with its worker, but the scheduler can run a task again.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        return backend.client.submit(copy.copy, _Parcel(shared), pure=False)


def _work_alone(work: Callable[[Any, Task], Outcome], parcel: Any, task: Task) -> Outcome:
    # The other cores have workers of their own.
    with parallel_config("sequential"):
        return work(parcel.open() if isinstance(parcel, _Parcel) else parcel, task)
