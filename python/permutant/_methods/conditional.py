"""`conditional_importance`: swaps among rows whose partner columns are alike."""

from typing import Any, Unpack, overload

import numpy as np

from .._arguments.call import Arguments, one_or_several
from .._arguments.options import ConditionalOptions, Partners
from .._evaluate.progress import Progress
from .._inputs.arguments import Seed
from .._inputs.features import FeatureSpec
from .._inputs.given import check_bins, resolve_given
from .._inputs.tables import as_like
from .._metrics.scorers import OneScoring, ScoringSpec, SeveralScorings
from .._procedures.conditional import conditional, find_similarities
from .._procedures.joint import joint_importances
from .._results.answer import Answer
from .._results.conditional import ConditionalImportance, is_within_margin, with_joint
from .._results.notes import warn_if_all_zero


@overload
def conditional_importance(
    model: Any, X: Any, y: Any, *, scoring: OneScoring = None, **options: Unpack[ConditionalOptions]
) -> ConditionalImportance: ...
@overload
def conditional_importance(
    model: Any, X: Any, y: Any, *, scoring: SeveralScorings, **options: Unpack[ConditionalOptions]
) -> dict[str, ConditionalImportance]: ...
def conditional_importance(
    model: Any,
    X: Any,
    y: Any,
    *,
    given: Partners = "auto",
    n_bins: int | None = None,
    train: Any = None,
    scoring: ScoringSpec = None,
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
) -> ConditionalImportance | dict[str, ConditionalImportance]:
    """Measure what each feature adds to a fitted model beyond its partner columns.

    A row borrows the feature only from rows whose partners are alike, so the swapped rows stay
    realistic. With one partner, rows are sorted on it and swap in blocks of four. With several,
    they are sorted on a prediction of the feature from its partners.

    Parameters
    ----------
    model, X, y
        As in `importance`.
    given : "auto", list or dict, default="auto"
        The partners: those that predict each feature; the same columns for all features, each
        leaving itself out; or a dict of feature to columns. A feature without partners gets its
        marginal importance.
    n_bins : int, optional
        Swap inside this many quantile bins instead. This textbook method credits a feature with
        what its partners do within a bin, however many rows there are.
    train : array, frame or sparse matrix, optional
        Other rows of X on which to fit the predictions. A pair `(X_train, y_train)` is fine too:
        y is never used.
    n_repeats : int, default=7
        The most passes to run. Blocks of four allow three, and bins as many as `importance`.
    scoring, features, max_samples, sample_weight, groups, time
        As in `importance`.
    random_state, n_jobs, engine, progress
        As in `importance`.

    Returns
    -------
    ConditionalImportance, or a dict of them for several metrics

    References
    ----------
    Debeer and Strobl (2020). Conditional permutation importance revisited. BMC Bioinformatics 21.

    Examples
    --------
    >>> import numpy as np
    >>> from permutant import conditional_importance
    >>> driver, noise, other = np.random.default_rng(0).normal(size=(3, 2000))
    >>> X = np.column_stack([driver, driver + 0.2 * noise, other])
    >>> y = 2 * driver + other
    >>> result = conditional_importance(lambda X: X @ [1.5, 0.5, 1], X, y, random_state=0)
    >>> result.partners
    {'x0': ['x1'], 'x1': ['x0'], 'x2': []}
    >>> result.adds_information
    array([ True, False,  True])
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
        max_samples=max_samples,
        random_state=random_state,
        n_jobs=n_jobs,
        engine=engine,
        progress=progress,
    )
    call = arguments.for_model(model)
    n_bins, named = (
        check_bins(n_bins, call.n_samples),
        resolve_given(given, call.features, call.table),
    )
    is_pair = isinstance(train, tuple) and len(train) == 2 and len(np.shape(train[0])) == 2
    other = None if train is None else as_like(train[0] if is_pair else train, call.table, "train")
    call = call.subsampled()
    evaluator, column_sets, scope = call.evaluator, call.features.columns, call.scope()
    similarities = find_similarities(evaluator, column_sets, named, call.draws.seed, other)
    by_metric = conditional(evaluator, column_sets, similarities, call.draws, n_bins)
    warn_if_all_zero(each for each, how in by_metric.values() if not how.marginal_importances.any())
    source = "auto" if isinstance(given, str) else "named"
    results = {
        key: ConditionalImportance(Answer.of(each, scope, "conditional", given=source), how)
        for key, (each, how) in by_metric.items()
    }
    is_wanted = np.any([is_within_margin(each) for each in results.values()], axis=0)
    joint = joint_importances(evaluator, column_sets, similarities, call.draws, is_wanted)
    return one_or_several({key: with_joint(each, joint.get(key)) for key, each in results.items()})
