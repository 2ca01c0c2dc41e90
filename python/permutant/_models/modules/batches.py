"""Cuts a call to a neural network into batches whose hidden layers stay small."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ... import _core
from ..._inputs.host import is_tensor, on_host
from ..._inputs.tables.several import packed_like, parts_of

# What one layer's output should take. Beyond the cache, each also costs fresh pages of memory.
_IN_CACHE_BYTES = 512 << 10
# Each step of a recurrent layer has a fixed cost, so long rows may exceed that, up to a limit.
_EFFICIENT_ROWS, _MOST_BYTES = 512, _core.Budget.BATCH // 12
_BYTES_ON_DEVICE = 64 << 20
_PROBE_ROWS = 8
# Another batch size may round differently, by far more on a GPU than on a processor.
_OF_SPREAD = 0.01


class InBatches(ABC):
    """A function from X, or from several inputs, to the network's output as an array."""

    def __init__(self, weight_shapes: Iterable[Sequence[int]], *, is_on_device: bool) -> None:
        self._width = widest_layer(weight_shapes)
        self._is_on_device = is_on_device
        self._mixes_rows: bool | None = None
        self.rounding = 1e-5
        """The relative error of its arithmetic."""

    @abstractmethod
    def _forward(self, inputs: Any) -> Any:
        """Run the network once."""

    def __call__(self, X: Any) -> NDArray[Any]:
        inputs = map_inputs(lambda part: part if is_tensor(part) else np.asarray(part), X)
        n_rows = len(list_inputs(inputs)[0])
        size = rows_in_batch(inputs, self._width, is_on_device=self._is_on_device)
        if n_rows > size and self._mixes_rows is None:
            self._mixes_rows = not self._predicts_rows_apart(inputs)
        if n_rows <= size or self._mixes_rows:
            return self._predict(inputs, slice(None))
        return np.concatenate([self._predict(inputs, rows) for rows in even_slices(n_rows, size)])

    def _predict(self, inputs: Any, rows: slice) -> NDArray[Any]:
        output = self._forward(map_inputs(lambda part: writable(part[rows]), inputs))
        # A copy, as the next batch may reuse the memory.
        return np.array(on_host(_main_output(output)))

    def _predicts_rows_apart(self, inputs: Any) -> bool:
        """Tell if a few rows get the same predictions with others as without them."""

        def predict(count: int) -> NDArray[Any]:
            # The network may write to its input.
            some = map_inputs(lambda part: _copy(part[:count]), inputs)
            return self._predict(some, slice(None)).astype(np.float64)

        try:
            together, apart = predict(2 * _PROBE_ROWS), predict(_PROBE_ROWS)
            allowed = _OF_SPREAD * np.ptp(together, axis=0)
            return np.allclose(apart, together[:_PROBE_ROWS], self.rounding, allowed)
        except (RuntimeError, ValueError, IndexError):
            # It needs all its rows, as on a fixed graph. Any other fault comes again at once.
            return False


def widest_layer(weight_shapes: Iterable[Sequence[int]]) -> int:
    """Estimate it from the weights. A matrix counts by its shorter side, as for embeddings."""
    return max((min(shape[:2]) for shape in weight_shapes if len(shape)), default=1)


def rows_in_batch(inputs: Any, width: int, *, is_on_device: bool) -> int:
    """Return a size that depends only on shapes, so that the last bits repeat from run to run."""
    parts = list_inputs(inputs)
    n_values = sum(math.prod(part.shape[1:]) for part in parts)
    row_bytes = 4 * max(n_values, width * max(map(_count_steps, parts)))
    in_memory = max(_IN_CACHE_BYTES // row_bytes, min(_EFFICIENT_ROWS, _MOST_BYTES // row_bytes))
    return max(2 * _PROBE_ROWS, _BYTES_ON_DEVICE // row_bytes if is_on_device else in_memory)


def _count_steps(part: Any) -> int:
    """Return at how many places of a row a layer may be applied, as to steps, pixels or tokens."""
    sizes = sorted(part.shape[1:])
    is_float = part.is_floating_point() if is_tensor(part) else part.dtype.kind == "f"
    return math.prod(sizes[1:] if is_float else sizes)


def even_slices(n_rows: int, most: int) -> list[slice]:
    count = -(-n_rows // most)
    return [slice(at * n_rows // count, (at + 1) * n_rows // count) for at in range(count)]


def writable(part: Any) -> Any:
    """Copy an array whose memory PyTorch could not share."""
    return part if is_tensor(part) else np.require(part, requirements=["CONTIGUOUS", "WRITEABLE"])


def _copy(part: Any) -> Any:
    return part.clone() if is_tensor(part) else part.copy()


def list_inputs(X: Any) -> list[Any]:
    return parts_of(X) if is_several(X) else [X]


def map_inputs(function: Any, X: Any) -> Any:
    return packed_like(X, map(function, parts_of(X))) if is_several(X) else function(X)


def is_several(X: Any) -> bool:
    return isinstance(X, tuple | list | Mapping)


def _main_output(output: Any) -> Any:
    """Of several outputs take the logits, or else the first."""
    if isinstance(output, Mapping) and "logits" in output:
        return output["logits"]
    return list_inputs(output)[0]
