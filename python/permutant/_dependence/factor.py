"""The factor that the columns share, found without the feature that is tested against it."""

import numpy as np

from .._inputs.features import Features
from .._inputs.tables import Table
from .._threads import Threads
from .association import associate
from .partners import Similarity

# Features are dealt into this many parts, and each part gets the factor of the others' columns.
_PARTS = 16
_STEPS = 12


def factor_similarities(
    table: Table, features: Features, threads: Threads, seed: int
) -> list[Similarity]:
    """Sort rows, for each feature, on the first principal component of other columns' ranks."""
    ranks = associate(table, threads.for_rust()).scaled_ranks()
    rng = np.random.default_rng(seed)
    n_parts = min(_PARTS, len(features.names))
    part_of = rng.permutation(len(features.names)) % n_parts
    is_used = np.ones((table.n_columns, n_parts), np.float32)
    for part, columns in zip(part_of, features.columns, strict=True):
        is_used[columns, part] = 0
    scores = rng.standard_normal((table.n_rows, n_parts), np.float32)
    for _ in range(_STEPS):
        scores -= scores.mean(axis=0)
        scores = ranks.T @ (is_used * (ranks @ scores))
        scores /= np.abs(scores).max(axis=0).clip(np.finfo(np.float32).tiny)
    # Rounding lets scores that are equal but for their last bits tie.
    parts = [Similarity([], keys=each[:, np.newaxis].astype(float).round(4)) for each in scores.T]
    return [parts[part] for part in part_of]
