"""`segment_importance`: what matters for one kind of row, one class or one output."""

from dataclasses import replace
from typing import Any

from .._arguments.call import Arguments
from .._evaluate.progress import Progress
from .._inputs.arguments import Seed
from .._inputs.features import FeatureSpec
from .._metrics.scorers import OneScoring
from .._procedures.segments import by_segment
from .._procedures.streaming.segments import stream_by_segment
from .._results.segments import Segments, segments_result


def segment_importance(
    model: Any,
    X: Any,
    y: Any,
    *,
    by: Any,
    scoring: OneScoring = None,
    features: FeatureSpec = None,
    n_repeats: int = 7,
    max_samples: float | None = None,
    sample_weight: Any = None,
    groups: Any = None,
    time: Any = None,
    random_state: Seed = None,
    n_jobs: int | None = None,
    engine: str = "auto",
    progress: Progress = "auto",
) -> Segments:
    """Measure how much a fitted model relies on each feature in each segment, and compare them.

    The swaps are those of `importance`, with donors from all rows. Only the loss is added up
    segment by segment, so the segments' mean, weighted by their rows, is the overall importance.

    Parameters
    ----------
    model, X, y
        As in `importance`.
    by : array-like of shape (n_rows,), str or int
        A label for each row, or the name or position of a column of X. "class" splits the rows by
        y, and "output" scores each column of y alone. Rows without a label form the segment
        "missing". There can be up to 200 segments, and one needs 20 rows for an interval.
        Labels go by position, so a pandas series with the index of X in another order is an error.
        For a lazy frame, name a column. It is kept from a model that was fitted without it.
    scoring : str or callable, optional
        One metric, as in `importance`. One that is no mean over rows, such as ROC AUC or R², is
        computed within each segment, and takes as long as `importance` for each.
    n_repeats : int, default=7
        How many donors each row gets, up to 15.
    features, max_samples, sample_weight, groups, time, random_state, n_jobs, engine, progress
        As in `importance`.

    Returns
    -------
    Segments

    References
    ----------
    Hall (1992). On the removal of skewness by transformation. JRSS B 54(1).

    Benjamini and Hochberg (1995). Controlling the false discovery rate. JRSS B 57(1).

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from permutant import segment_importance
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> model = GaussianNB().fit(X[::2], y[::2])
    >>> result = segment_importance(model, X[1::2], y[1::2], by="class", random_state=0)
    >>> list(result), result[0].n_rows, result[0].top(1)
    ([0, 1, 2], 29, ['flavanoids'])
    """
    arguments = Arguments(
        X=X,
        y=y,
        scoring=scoring,
        features=features,
        sample_weight=sample_weight,
        groups=groups,
        time=time,
        by=by,
        n_repeats=n_repeats,
        max_samples=max_samples,
        random_state=random_state,
        n_jobs=n_jobs,
        engine=engine,
        progress=progress,
    )
    call = arguments.streaming(Arguments.for_losses_of_swaps, model)
    if call.split is None:
        raise TypeError("by must be a label for each row, a column of X, 'class' or 'output'.")
    evaluator, columns, draws = call.evaluator, call.features.columns, call.draws
    if call.stream is None:
        found = by_segment(evaluator, columns, call.split, draws)
        return segments_result(found, call.split, call.scope())
    found, split = stream_by_segment(
        call.stream, evaluator, columns, by, call.split, draws.n_repeats
    )
    return segments_result(found, split, replace(call.scope(), n_streamed=sum(split.sizes)))
