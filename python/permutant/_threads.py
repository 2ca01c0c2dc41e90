"""The one place that decides how many threads and processes a call uses.

Rust's threads belong to one call and end with it. The model's own BLAS and OpenMP threads do not,
so they are limited only while the model or other NumPy code runs.
"""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import joblib
from threadpoolctl import ThreadpoolController

from . import _core
from ._inputs.arguments import check_count


@dataclass(frozen=True)
class Threads:
    """What one call may use."""

    count: int
    n_jobs: int | None
    """As the user gave it. Only a number also binds the model, and starts joblib's workers."""

    @classmethod
    def of(cls, n_jobs: int | None) -> "Threads":
        return cls(count_threads(n_jobs), n_jobs)

    @property
    def n_workers(self) -> int:
        """How many tasks may run at once. Without `n_jobs`, joblib's configuration decides."""
        return 1 if self.n_jobs == 1 else int(joblib.effective_n_jobs(self.n_jobs))

    def for_rust(self, advance: Callable[[int], None] | None = None) -> _core.Context:
        """Return the settings of a call into Rust. PERMUTANT_SIMD caps its vector instructions."""
        return _core.Context(self.count, os.environ.get("PERMUTANT_SIMD") or "avx512", advance)

    def for_python(self) -> AbstractContextManager[None]:
        """Hold BLAS and OpenMP to an explicit `n_jobs`."""
        return _limit_blas_and_openmp(self.count) if self.n_jobs else nullcontext()


ONE_THREAD = Threads(1, 1)


def count_threads(n_jobs: int | None) -> int:
    """Return how many threads a call may use."""
    if type(n_jobs) is int and n_jobs == 1:
        # Counting the cores reads several files.
        return 1
    available = joblib.cpu_count()
    if n_jobs is None:
        # The variable may list one number for each level of nesting.
        limit = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
        return min(available, int(limit) or available) if limit.isdecimal() else available
    n_jobs = check_count("n_jobs", n_jobs, -(2**16), 2**16)
    if n_jobs == 0:
        raise ValueError("n_jobs must not be 0. Use 1 for one thread or -1 for all cores.")
    return min(n_jobs, available) if n_jobs > 0 else max(1, available + 1 + n_jobs)


def limit_openmp(most: int) -> AbstractContextManager[Any]:
    """Lower OpenMP to `most` threads. That setting belongs to the calling thread alone."""
    return _lower([pool for pool in _pools() if pool.user_api == "openmp"], most)


@contextmanager
def _limit_blas_and_openmp(most: int) -> Iterator[None]:
    own_pools = [pool for pool in _pools() if not _is_process_wide(pool)]
    with _blas_limits.hold(most), _lower(own_pools, most):
        yield


def _lower(pools: list[Any], most: int) -> AbstractContextManager[Any]:
    paths = [pool.filepath for pool in pools if pool.get_num_threads() > most]
    return _limit(paths, most) if paths else nullcontext()


def _limit(paths: list[str], most: int) -> AbstractContextManager[Any]:
    return _controller(len(sys.modules)).select(filepath=paths).limit(limits=most)


def _is_process_wide(pool: Any) -> bool:
    """Tell if all threads share its setting, unlike OpenMP, MKL and a BLAS that uses OpenMP."""
    on_openmp = getattr(pool, "threading_layer", None) == "openmp"
    return pool.user_api == "blas" and pool.internal_api != "mkl" and not on_openmp


class _BlasLimits:
    """The limits of all calls under way, for a BLAS with one setting for the whole process.

    The lowest limit is in force. If each call restored the value that it had found, one that ends
    first would lift another's limit, and the last would leave a limit behind for good.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._limits: list[int] = []
        self._originals: dict[str, int] = {}

    @contextmanager
    def hold(self, most: int) -> Iterator[None]:
        try:
            with self._lock:
                self._limits.append(most)
                self._apply()
            yield
        finally:
            with self._lock:
                self._limits.remove(most)
                self._apply()

    def replace_lock(self) -> None:
        """Call this in a forked child, which lacks the thread that may have held the lock."""
        self._lock = threading.Lock()

    def _apply(self) -> None:
        # threadpoolctl lets no other thread set a limit until this one has left such a block.
        with _limit([], 1):
            for pool in filter(_is_process_wide, _pools()):
                current = pool.get_num_threads()
                wanted = min([self._originals.setdefault(pool.filepath, current), *self._limits])
                if wanted != current:
                    pool.set_num_threads(wanted)
        if not self._limits:
            self._originals.clear()


_blas_limits = _BlasLimits()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_blas_limits.replace_lock)


def _pools() -> list[Any]:
    return _controller(len(sys.modules)).lib_controllers


@lru_cache(maxsize=1)
def _controller(_n_modules: int) -> Any:
    """Scan the loaded libraries, which is slow, only after an import."""
    return ThreadpoolController()
