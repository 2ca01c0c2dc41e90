"""One reader for each library. None of them imports its library."""

from typing import Any

from ..classes import is_exactly
from ..native import Reader, Unsupported
from . import (
    catboost,
    imblearn,
    lightgbm,
    sklearn_adaboost,
    sklearn_bayes,
    sklearn_isolation,
    sklearn_kernels,
    sklearn_linear,
    sklearn_neighbors,
    sklearn_networks,
    sklearn_trees,
    sksurv,
    xgboost,
)

# The library, the name of the engine, and the reader of each class by its name.
_READERS = (
    ("sklearn", "trees", sklearn_trees.READERS),
    ("sklearn", "trees", sklearn_adaboost.READERS),
    ("sklearn", "trees", sklearn_isolation.READERS),
    ("sklearn", "linear", sklearn_linear.READERS),
    ("sklearn", "linear", sklearn_bayes.LINEAR_READERS),
    ("sklearn", "kernel", sklearn_bayes.KERNEL_READERS),
    ("sklearn", "kernel", sklearn_kernels.READERS),
    ("sklearn", "neighbors", sklearn_neighbors.READERS),
    ("sklearn", "network", sklearn_networks.READERS),
    ("imblearn", "trees", imblearn.READERS),
    ("lightgbm", "trees", lightgbm.READERS),
    ("xgboost", "trees", xgboost.READERS),
    ("catboost", "trees", catboost.READERS),
    ("sksurv", "trees", sksurv.TREE_READERS),
    ("sksurv", "linear", sksurv.LINEAR_READERS),
)

ENGINES = ("auto", "callback", *dict.fromkeys(engine for _, engine, _ in _READERS))
"""What the argument `engine` may be."""


def find_reader(model: Any) -> tuple[str, Reader]:
    """Return the name of the model's native engine, and its reader."""
    name = type(model).__name__
    for library, engine, readers in _READERS:
        if is_exactly(model, library, readers):
            return engine, readers[name]
    raise Unsupported(
        f"no native engine reads this {name}: they take only known, unchanged classes"
    )
