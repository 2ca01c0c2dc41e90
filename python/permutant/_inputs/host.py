"""Brings PyTorch's tensors to NumPy. PyTorch is never imported for that."""

import sys
from typing import Any


def is_tensor(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


def on_host(value: Any) -> Any:
    """Return a tensor from any device as an array, and anything else as it is."""
    if not is_tensor(value):
        return value
    # NumPy lacks some of the short kinds of float.
    is_short = value.is_floating_point() and value.element_size() < 4
    return (value.float() if is_short else value).detach().cpu().numpy()
