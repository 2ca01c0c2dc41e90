"""`load`: a saved result, as it was, and the kinds of result that there are."""

import os
from typing import Any

from .base import Result, restore
from .bootstrap import Bootstrap
from .conditional import ConditionalImportance
from .drift import Drift
from .elimination import Elimination
from .files import FilePath, read_document
from .importance import Importance
from .interactions import Interactions
from .refit import RefitImportance
from .reliance import RelianceRange
from .report import Report
from .schema.common import Damaged
from .screening import Screening
from .segments import Segments
from .shapley import ShapleyImportance

KINDS: dict[str, type[Result]] = {
    kind.__name__: kind
    for kind in (
        *(Importance, ConditionalImportance, RefitImportance, Bootstrap),
        *(RelianceRange, Screening, Elimination, Report, Drift),
        *(ShapleyImportance, Interactions, Segments),
    )
}


def load(path: FilePath) -> Any:
    """Read a result that `save` wrote. The file is plain JSON, and no code in it is ever run.

    Parameters
    ----------
    path : str or path-like

    Returns
    -------
    A result of the class that was saved

    Raises
    ------
    ValueError
        If the file is truncated, damaged, foreign, from a newer format, or over 256 MB.

    Examples
    --------
    >>> import tempfile
    >>> import numpy as np
    >>> from permutant import importance, load
    >>> X = np.random.default_rng(0).normal(size=(200, 2))
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     result = importance(lambda X: X[:, 1], X, X[:, 1])
    ...     result.save(f"{folder}/v7.json", metadata={"model": "v7"})
    ...     saved = load(f"{folder}/v7.json")
    >>> saved.top(1), saved.metadata
    (['x1'], {'model': 'v7'})
    """
    document = read_document(path)
    try:
        kind = document.get("kind")
        if not isinstance(kind, str) or kind not in KINDS:
            raise Damaged(f"kind should be one of {', '.join(KINDS)}")
        return restore(KINDS[kind], document, document["format_version"])
    except Damaged as fault:
        raise ValueError(f"{os.fspath(path)!r} is damaged: {fault}.") from None
