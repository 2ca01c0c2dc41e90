"""`along`: says on which axis of an array the features lie, and what they are called."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from .._inputs.arguments import check_count
from .._inputs.host import is_tensor
from .._inputs.tables.tensors import Along


def along(X: Any, axis: int = -1, *, names: Iterable[str] | None = None) -> Along:
    """Take the features of an array or a tensor from another axis than the last, or name them.

    Pass the result wherever X goes, also as one of several inputs. The model still gets X in its
    own shape. For X of rows, steps and channels, `along(X, 1)` measures steps instead of channels.

    Parameters
    ----------
    X : array or tensor of shape (n_rows, ...)
        It is not copied.
    axis : int, default=-1
        The axis whose entries are the features. Each is swapped whole, with all its other axes.
    names : iterable of str, optional
        A name for each feature.

    Returns
    -------
    object
        X with its axis and names, for any function of this package.

    Examples
    --------
    >>> import numpy as np
    >>> from permutant import along, importance
    >>> X = np.random.default_rng(0).normal(size=(200, 3, 5))
    >>> def model(X):
    ...     return X[:, -1].sum(axis=1)
    >>> steps = along(X, 1, names=["Monday", "Tuesday", "Wednesday"])
    >>> importance(model, steps, model(X), random_state=0).top(1)
    ['Wednesday']
    """
    values = X if is_tensor(X) else np.asarray(X)
    if values.ndim < 2:
        raise ValueError(f"X must have rows and another axis, but has shape {tuple(values.shape)}.")
    axis = check_count("axis", axis, -values.ndim, values.ndim - 1) % values.ndim
    if axis == 0:
        raise ValueError("axis must not be the first, which holds the rows.")
    texts = None if names is None else [str(name) for name in names]
    if texts is not None and len(texts) != values.shape[axis]:
        raise ValueError(f"names has {len(texts)} entries, but that axis has {values.shape[axis]}.")
    return Along(values, axis, texts)
