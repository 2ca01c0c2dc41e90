"""`screen`: the clusters that a fitted model relies on, at a chosen false discovery rate."""

import warnings
from dataclasses import replace
from typing import Any, Literal, Unpack, overload

from .._arguments.call import Arguments, one_or_several
from .._arguments.options import ScreenOptions
from .._evaluate.progress import Progress
from .._inputs.arguments import Seed, check_choice, check_fraction
from .._inputs.features import FeatureSpec
from .._metrics.scorers import OneScoring, ScoringSpec, SeveralScorings
from .._procedures.screening import Given, describe_given, screen_rows, without_targets
from .._results.screening import Screening, screening_result, warnings_of_screen
from .._results.screening_claims import Rule


@overload
def screen(
    model: Any, X: Any, y: Any, *, scoring: OneScoring = None, **options: Unpack[ScreenOptions]
) -> Screening: ...
@overload
def screen(
    model: Any, X: Any, y: Any, *, scoring: SeveralScorings, **options: Unpack[ScreenOptions]
) -> dict[str, Screening]: ...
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
    groups: Any = None,
    time: Any = None,
    random_state: Seed = None,
    n_jobs: int | None = None,
    engine: str = "auto",
    progress: Progress = "auto",
) -> Screening | dict[str, Screening]:
    """Find the columns through which a fitted model predicts y, with few false discoveries.

    Columns are clustered on X alone. Each cluster is tested by swaps inside blocks of eight rows,
    and kept or dropped whole, so twins cannot hide each other. The test asks whether the cluster's
    effect on the predictions goes with y, beyond the effects of the strongest other clusters.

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
        clusters share. By default a cluster may pass as a stand-in for a correlated one.
    adjust : {"bh", "by"}, default="bh"
        Benjamini-Hochberg, or the stricter Benjamini-Yekutieli, which allows any dependence.
    racing : bool, default=True
        Among 50 or more clusters, drop the hopeless ones after one or three of the seven passes.
    scoring : str, scorer, list or dict, optional
        As in `importance`. It sets the importance that is shown and ranked. It decides the test
        only for a model whose output cannot be held against y, and `guarantee` then says so.
    max_samples, sample_weight, groups, time, random_state, n_jobs, engine, progress
        As in `importance`.

    Returns
    -------
    Screening, or a dict of them for several metrics

    References
    ----------
    Benjamini and Hochberg (1995). Controlling the false discovery rate. JRSS B 57(1).

    Shah and Peters (2020). The hardness of conditional independence testing and the generalised
    covariance measure. Annals of Statistics 48(3).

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
    arguments = Arguments(
        X=X,
        y=y,
        scoring=scoring,
        features=features,
        sample_weight=sample_weight,
        groups=groups,
        time=time,
        max_samples=max_samples,
        random_state=random_state,
        n_jobs=n_jobs,
        engine=engine,
        progress=progress,
    )
    call = arguments.for_model(model).subsampled()
    features_left = without_targets(call.features, call.evaluator.data)
    call = replace(call, evaluator=call.evaluator.with_checked_order(), features=features_left)
    rule, scope = Rule(fdr, adjust, describe_given(given, call.features, call.table)), call.scope()
    screened = screen_rows(call.evaluator, call.features, given, call.draws.seed, racing=racing)
    results = {
        key: screening_result(each, call.evaluator, scope, rule) for key, each in screened.items()
    }
    for note in dict.fromkeys(
        note for each in results.values() for note in warnings_of_screen(each)
    ):
        warnings.warn(note, UserWarning, stacklevel=2)
    return one_or_several(results)
