"""`screen`: the clusters that a fitted model relies on, at a chosen false discovery rate."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

from .._dependence.factor import factor_likenesses
from .._inputs.arguments import Seed, check_choice, check_fraction
from .._inputs.features import FeatureSpec
from .._inputs.scoring import ScoringSpec
from .._results.findings import Measurement
from .._results.screening import Rule, Screening
from .._runs.donors import Donors, RandomBlocks, SimilarRows
from .._runs.jackknife import N_GROUPS
from .._runs.measure import ByMetric, for_each_metric, measure, unread_features
from .._runs.study import Engine, Progress, Study, check_study
from .conditional import find_likenesses, resolve_given

Given = Literal["factor"] | Sequence[Any] | None

_BLOCK = 8
# With fewer rows than this, the test would miss the last block, which holds the leftover rows.
_FEW_ROWS = 512
# With fewer features, the last look of a race would be stricter than the test itself.
_FEWEST_TO_RACE = 50


def screen(
    model: Any,
    X: Any,
    y: Any,
    *,
    fdr: float = 0.1,
    features: FeatureSpec = "clusters",
    given: Given = None,
    adjust: Literal["bh", "by"] = "bh",
    racing: bool = True,
    scoring: ScoringSpec = None,
    max_samples: float | None = None,
    sample_weight: Any = None,
    random_state: Seed = None,
    n_jobs: int | None = None,
    engine: Engine = "auto",
    progress: Progress = "auto",
) -> Any:
    """Find the columns that a fitted model relies on, with few false discoveries.

    Columns are clustered on X alone. Each cluster is tested by swaps inside blocks of eight rows,
    and kept or dropped whole, so twins cannot hide each other.

    Parameters
    ----------
    model, X, y
        As in `importance`. The rows must be ones that the model was not trained on.
    fdr : float, default=0.1
        The share of the kept clusters that may, on average, be false discoveries.
    features : "clusters", list, dict or None, default="clusters"
        What is tested. None tests each column alone, which also works past 55,000 columns.
    given : "factor" or list of columns, optional
        Test what each cluster adds beyond these columns, or beyond the main factor that the other
        clusters share. By default a cluster is kept even if it matters only through such a
        factor, as the model does rely on it.
    adjust : {"bh", "by"}, default="bh"
        Benjamini-Hochberg, or the stricter Benjamini-Yekutieli, which allows any dependence.
    racing : bool, default=True
        Among 50 or more clusters, drop the hopeless ones after one or three of the seven passes.
    scoring, max_samples, sample_weight, random_state, n_jobs, engine, progress
        As in `importance`.

    Returns
    -------
    Screening, or a dict of them for several metrics

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.linear_model import Lasso
    >>> from permutant import screen
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(800, 2000))
    >>> X[:, 1] = X[:, 0]
    >>> y = X[:, 0] + X[:, 7] + rng.normal(size=800)
    >>> model = Lasso(alpha=0.1).fit(X[:400], y[:400])
    >>> screen(model, X[400:], y[400:], random_state=0).selected
    ['x0', 'x1', 'x7']
    """
    fdr = check_fraction("fdr", fdr)
    check_choice("adjust", adjust, ("bh", "by"))
    check_choice("racing", racing, (True, False))
    study = check_study(
        model,
        X,
        y,
        scoring=scoring,
        features=features,
        sample_weight=sample_weight,
        max_samples=max_samples,
        random_state=random_state,
        n_jobs=n_jobs,
        engine=engine,
        progress=progress,
    ).subsample()
    rule, subject = Rule(fdr, adjust, describe_given(given, study)), study.subject()
    races = racing and len(study.features.names) >= _FEWEST_TO_RACE

    def result(measurement: Measurement) -> Screening:
        return Screening.of(measurement, subject, rule)

    return for_each_metric(result, measure_for_screening(study, given, races=races))


def describe_given(given: Given, study: Study) -> str | None:
    """Check `given`, and return it in words."""
    if given is None:
        return None
    if isinstance(given, str):
        if given != "factor":
            raise ValueError(f"given must be 'factor' or a list of columns, got {given!r}.")
        return "the factor that the others share"
    resolve_given(given, study)
    return "the given columns"


def measure_for_screening(study: Study, given: Given, *, races: bool = False) -> ByMetric:
    n_rows = study.table.n_rows
    size = min(_BLOCK, 1 << n_rows.bit_length() - 1)
    if n_rows < _FEW_ROWS:
        study = replace(study, n_samples=n_rows - n_rows % size).subsample()
    blocks = RandomBlocks(study.table.n_rows, size, size - 1, study.seed)
    donors: Donors = blocks
    if isinstance(given, str):
        with study.bounded_threads():
            likenesses = factor_likenesses(study.table, study.features, study.threads, study.seed)
        donors = SimilarRows(likenesses, blocks)
    elif given is not None:
        named = resolve_given(given, study)
        # Several partners cost a fit for each feature.
        for feature in unread_features(study) if max(len(each or ()) for each in named) > 1 else ():
            named[feature] = []
        donors = SimilarRows(find_likenesses(study, named), blocks)
    return measure(study, donors, most_groups=N_GROUPS, races=races)
