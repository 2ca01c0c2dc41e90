"""`drift`: whether importances changed between two sets of rows."""

from typing import Any

from .._inputs.arguments import check_fraction
from .._results.comparison import compare_runs
from .._results.drift import Drift
from .._results.importance import Importance, answer_of
from .._results.report import Report


def drift(before: Importance | Report, after: Importance | Report, *, fdr: float = 0.05) -> Drift:
    """Test which importances changed between two runs, and point to likely causes.

    Each feature that both runs have is tested by Welch's t on the sampling errors, and the tests
    are adjusted by Benjamini-Hochberg. The runs should have scored different rows.

    Parameters
    ----------
    before, after : Importance or Report
        Results of the same method and metric, fresh or loaded. To measure the same groups again,
        pass `before.groups` as `features`. A report counts with its columns and its clusters.
    fdr : float, default=0.05
        The share of the changed features that may, on average, be false alarms.

    Returns
    -------
    Drift

    References
    ----------
    Welch (1947). The generalization of Student's problem when several different population
    variances are involved. Biometrika 34(1-2).

    Benjamini and Hochberg (1995). Controlling the false discovery rate. JRSS B 57(1).

    Examples
    --------
    >>> import numpy as np
    >>> from permutant import drift, importance
    >>> def month(seed, spread):
    ...     X = np.random.default_rng(seed).normal(size=(1000, 3)) * spread
    ...     return importance(lambda X: X.sum(axis=1), X, X.sum(axis=1), random_state=0)
    >>> drift(month(1, [1, 1, 1]), month(2, [1, 2, 1])).changed
    ['x1']
    """
    fdr = check_fraction("fdr", fdr)
    return compare_runs(_results_of(before, "before"), _results_of(after, "after"), fdr)


def _results_of(result: Any, argument: str) -> list[Importance]:
    results = [result.columns, result.clusters] if isinstance(result, Report) else [result]
    if not isinstance(results[0], Importance):
        raise TypeError(
            f"{argument} must be one result of `importance`, `sensitivity` or `report`, got "
            f"{type(result).__name__}. Of several metrics or segments, pass one: result[name]."
        )
    if why := answer_of(results[0]).why_no_interval:
        raise ValueError(f"{argument} has no sampling error to test a change with: {why}.")
    return results
