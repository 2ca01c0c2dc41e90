"""Skorch nets, whose usual loader would put every batch together row by row."""

import sys
from collections.abc import Iterable
from functools import partial
from typing import Any

from scipy.sparse import issparse

from .batches import even_slices, map_inputs, rows_in_batch, widest_layer, writable
from .torch_modules import is_on_device

_HARMLESS_SETTINGS = {"batch_size", "num_workers", "pin_memory"}


def with_whole_batches(net: Any) -> Any:
    """Return a net with the same module that slices its batches, unless it loads in its own way."""
    usual = sys.modules["torch"].utils.data.DataLoader, sys.modules["skorch"].dataset.Dataset
    settings = {*net.get_params_for("iterator_valid"), *net.get_params_for("dataset")}
    if (net.iterator_valid, net.dataset) != usual or not settings <= _HARMLESS_SETTINGS:
        return net
    # `copy.copy` would save and load the weights.
    twin = object.__new__(type(net))
    vars(twin).update(vars(net), iterator_valid=partial(_slices, net.module_))
    return twin


def _slices(module: Any, dataset: Any, **settings: Any) -> Iterable[Any]:
    if issparse(dataset.X):
        return sys.modules["torch"].utils.data.DataLoader(dataset, **settings)
    width = widest_layer(weights.shape for weights in module.parameters())
    size = rows_in_batch(dataset[:1][0], width, is_on_device=is_on_device(module))
    batches = (dataset[rows] for rows in even_slices(len(dataset), size))
    return ((map_inputs(writable, X), y) for X, y in batches)
