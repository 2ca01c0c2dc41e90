"""Bounds the threads of the model's own OpenMP and BLAS."""

import sys
from contextlib import AbstractContextManager
from functools import lru_cache
from typing import Any

from threadpoolctl import ThreadpoolController


def limit_model_threads(most: int, *apis: str) -> AbstractContextManager[Any]:
    """Lower the pools of these APIs to `most` threads. None is raised."""
    controller = _controller(len(sys.modules))
    paths = [
        pool.filepath
        for pool in controller.lib_controllers
        if pool.user_api in apis and pool.num_threads > most
    ]
    return controller.select(filepath=paths).limit(limits=most)


@lru_cache(maxsize=1)
def _controller(_n_modules: int) -> Any:
    """Scan the loaded libraries, which is slow, only after an import."""
    return ThreadpoolController()
