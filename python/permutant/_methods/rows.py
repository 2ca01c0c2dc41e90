"""`row_importance`: how much each prediction relies on each feature."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from .._arguments.call import Arguments
from .._evaluate.progress import Progress
from .._inputs.arguments import Seed
from .._inputs.features import FeatureSpec
from .._inputs.segments import is_weighted
from .._inputs.tables import FrameTable
from .._metrics.scorers import OneScoring
from .._procedures.rows import by_row


def row_importance(
    model: Any,
    X: Any,
    y: Any,
    *,
    scoring: OneScoring = None,
    features: FeatureSpec = None,
    n_repeats: int = 7,
    sample_weight: Any = None,
    groups: Any = None,
    time: Any = None,
    random_state: Seed = None,
    n_jobs: int | None = None,
    engine: str = "auto",
    progress: Progress = "auto",
) -> Any:
    """Measure how far each row's loss rises when a feature comes from other rows.

    Use it to find the rows behind an importance, or to plot a feature's worth against any column.
    The mean of a column, weighted by any `sample_weight`, is the importance that `importance`
    gives for the same `random_state`. A single value rests on few donors, so it is noisy.

    Parameters
    ----------
    model, X, y
        As in `importance`.
    scoring : str or callable, optional
        One metric that is a mean over rows: squared, absolute or pinball error, the Brier score,
        log loss or accuracy. The default is that of `importance`.
    n_repeats : int, default=7
        How many donors each row gets, up to 15.
    features, sample_weight, groups, time, random_state, n_jobs, engine, progress
        As in `importance`. A row of weight zero gets NaN, or zero in a sparse matrix.

    Returns
    -------
    frame, sparse matrix or ndarray of shape (n_rows, n_features)
        A frame or sparse matrix of the same kind as X, or else an array. A pandas frame keeps
        its index.

    Examples
    --------
    >>> import numpy as np
    >>> from permutant import row_importance
    >>> X = np.random.default_rng(0).normal(size=(4000, 2))
    >>> rows = row_importance(lambda X: 2 * X[:, 0], X, 2 * X[:, 0], random_state=0)
    >>> rows.shape, rows.mean(axis=0).round()
    ((4000, 2), array([8., 0.]))
    """
    arguments = Arguments(
        X=X,
        y=y,
        scoring=scoring,
        features=features,
        sample_weight=sample_weight,
        groups=groups,
        time=time,
        n_repeats=n_repeats,
        random_state=random_state,
        n_jobs=n_jobs,
        engine=engine,
        progress=progress,
    )
    call = arguments.for_losses_of_swaps(model)
    is_kept, names = is_weighted(sample_weight, call.evaluator.data), call.features.names
    parts = by_row(call.evaluator, call.features.columns, call.draws)
    if sparse.issparse(X):
        places, pieces = zip(*((at, sparse.csr_array(each)) for at, each in parts), strict=True)
        kept = sparse.vstack(pieces, format="csr")[np.argsort(np.concatenate(places))].T.tocoo()
        cells = np.flatnonzero(is_kept)[kept.row], kept.col
        return type(X)(sparse.coo_array((kept.data, cells), shape=(len(is_kept), len(names))))
    rises = np.full((len(names), len(is_kept)), np.nan)
    for at, each in parts:
        rises[at if is_kept.all() else np.ix_(np.array(at), np.flatnonzero(is_kept))] = each
    if hasattr(X, "iloc") and X.ndim == 2:
        labels = X.columns if features is None and len(names) == X.shape[1] else names
        return type(X)(rises.T, index=X.index, columns=labels, copy=False)
    if isinstance(call.table, FrameTable):
        backend = nw.get_native_namespace(nw.from_native(X))
        return nw.from_dict(dict(zip(names, rises, strict=True)), backend=backend).to_native()
    return rises.T
