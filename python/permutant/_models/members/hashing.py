"""Hashes of the parts of a model that no engine reads: its traced steps and its heads."""

import hashlib
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from ..._core import Step
from ..parts import is_estimator

_NOT_IN_PREDICTIONS = frozenset({"n_jobs", "verbose", "memory", "copy"})


def digest(value: Any) -> str:
    """Return a hash that is the same in every process, and after the value was pickled."""
    hashed = hashlib.blake2b(digest_size=8)
    for piece in _pieces(value):
        hashed.update(piece if isinstance(piece, bytes) else piece.encode())
    return hashed.hexdigest()


def with_steps(model_hash: str | None, steps: tuple[Any, ...]) -> str | None:
    """Add a pipeline's steps to the hash of its last one. Version 0.1.0 saved the latter alone."""
    return f"{model_hash}-{digest(steps)}" if model_hash and steps else model_hash


def is_same_model(one: str | None, other: str | None) -> bool | None:
    """Compare two results' hashes as far as both go. Return None if either has none."""
    if one is None or other is None:
        return None
    return one.startswith(other) or other.startswith(one)


def _pieces(value: Any) -> Iterator[str | bytes]:
    if isinstance(value, np.ndarray):
        yield repr(value.tolist()) if value.dtype.hasobject else value.tobytes()
    elif sparse.issparse(value):
        yield from _pieces(value.tocsr().data)
    elif isinstance(value, list | tuple):
        yield f"{len(value)} items"
        for item in value:
            yield from _pieces(item)
    elif is_estimator(value):
        yield type(value).__name__
        for name, setting in sorted(vars(value).items()):
            if not name.startswith("_") and name not in _NOT_IN_PREDICTIONS:
                yield from _pieces([name, setting])
    elif isinstance(value, dict):
        # A vocabulary has very many entries, all of them numbers.
        yield repr([(key, each) for key, each in value.items() if np.isscalar(each)])
    elif value is None or np.isscalar(value) or isinstance(value, Step | np.ufunc):
        yield str(value)
    else:
        yield type(value).__name__
