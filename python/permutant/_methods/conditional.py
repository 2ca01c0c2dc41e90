"""`conditional_importance`: swaps among rows whose partner columns are alike."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._dependence.partners import Likeness, Partners
from .._inputs.arguments import Seed, check_count, core_context
from .._inputs.features import Features, FeatureSpec, resolve_features
from .._inputs.scoring import ScoringSpec
from .._inputs.tables import Table, as_like
from .._results.conditional import ConditionalImportance, Conditioning
from .._results.findings import Floats, Measurement
from .._results.notes import warn_if_all_zero
from .._runs.donors import RandomBlocks, SimilarRows
from .._runs.measure import for_each_metric, measure
from .._runs.study import Engine, Progress, Study, check_study

SORTED_BLOCK = 4


def conditional_importance(
    model: Any,
    X: Any,
    y: Any,
    *,
    given: str | Sequence[Any] | Mapping[Any, Any] = "auto",
    n_bins: int | None = None,
    train: Any = None,
    scoring: ScoringSpec = None,
    features: FeatureSpec = None,
    n_repeats: int = 7,
    max_samples: float | None = None,
    sample_weight: Any = None,
    random_state: Seed = None,
    n_jobs: int | None = None,
    engine: Engine = "auto",
    progress: Progress = "auto",
) -> Any:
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
    scoring, features, max_samples, sample_weight, random_state, n_jobs, engine, progress
        As in `importance`.

    Returns
    -------
    ConditionalImportance, or a dict of them for several metrics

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
    study = check_study(
        model,
        X,
        y,
        scoring=scoring,
        features=features,
        sample_weight=sample_weight,
        n_repeats=n_repeats,
        max_samples=max_samples,
        random_state=random_state,
        n_jobs=n_jobs,
        engine=engine,
        progress=progress,
    )
    n_bins = check_bins(n_bins, study)
    named = resolve_given(given, study)
    is_pair = isinstance(train, tuple) and len(train) == 2 and len(np.shape(train[0])) == 2
    other = None if train is None else as_like(train[0] if is_pair else train, study.table, "train")
    study = study.subsample()
    return measure_conditionally(study, find_likenesses(study, named, other), n_bins, warns=True)


def check_bins(n_bins: int | None, study: Study) -> int | None:
    most = max(2, study.n_samples // 2)
    return None if n_bins is None else check_count("n_bins", n_bins, 2, most)


def find_likenesses(
    study: Study, named: Sequence[list[int] | None], train: Table | None = None
) -> list[Likeness]:
    """Return what makes rows similar for each feature, from its partners where they are named."""
    table, own = study.table, study.features
    needed = set(range(table.n_columns)) if None in named else set()
    for columns, partners in zip(own.columns, named, strict=True):
        needed.update([*columns, *partners] if partners and len(partners) > 1 else partners or ())
    finder = Partners(table, train, sorted(needed), study.seed)
    with study.bounded_threads():
        return finder.likenesses(own.columns, named, core_context(study.threads))


def measure_conditionally(
    study: Study, likenesses: list[Likeness], n_bins: int | None, *, warns: bool
) -> Any:
    table, own, seed = study.table, study.features, study.seed
    # Features with partners run a second time without them, for their marginal importance.
    again = [at for at, likeness in enumerate(likenesses) if likeness.partners]
    count = len(likenesses)
    both = own.take([*range(count), *again])
    blocks = RandomBlocks.of(
        table.n_rows, study.n_repeats if n_bins else min(study.n_repeats, SORTED_BLOCK - 1), seed
    )
    donors = SimilarRows([*likenesses, *[Likeness([])] * len(again)], blocks, n_bins)
    measured = measure(replace(study, features=both), donors)
    if warns:
        warn_if_all_zero(measured, stacklevel=4)
    subject = study.subject()
    is_fitted = any(each.is_fitted and each.partners for each in likenesses)
    partner_names = tuple(tuple(table.names[at] for at in each.partners) for each in likenesses)
    shares = _swapped_shares(table, own, donors)

    def result(measurement: Measurement) -> ConditionalImportance:
        means = measurement.findings.importances.mean(axis=1)
        marginal = means[:count].copy()
        marginal[again] = means[count:]
        question = (
            f"What does {subject.each} add to this fitted model beyond its partners: how far does "
            f"{measurement.scoring} fall when the values come from a row with like partners?"
        )
        conditioning = Conditioning(partner_names, marginal, shares, n_bins, is_fitted)
        conditional = replace(measurement, findings=measurement.findings.take(np.arange(count)))
        return ConditionalImportance(conditional, subject, question, _conditioning=conditioning)

    return for_each_metric(result, measured)


def _swapped_shares(table: Table, features: Features, donors: SimilarRows) -> Floats:
    """Return the share of rows that some pass gives another value of each feature."""

    def codes(column: int) -> NDArray[np.uint64]:
        known = table.codes(column)
        return table.all_rows.astype(np.uint64) if known is None else known

    shares = np.empty(len(features.names))
    for wave in donors.waves(list(range(len(shares)))):
        (plan,) = donors.select(wave).plans()
        for at, feature in enumerate(wave):
            shares[feature] = plan.swapped_share(at, map(codes, features.columns[feature]))
    return shares


def resolve_given(given: Any, study: Study) -> list[list[int] | None]:
    """Return each feature's partners, or None where they are to be found."""
    table, features = study.table, study.features
    if isinstance(given, str):
        if given != "auto":
            raise ValueError(f"given must be 'auto', a list of columns or a dict, got {given!r}.")
        return [None] * len(features.names)

    def positions(columns: Any) -> list[int]:
        if isinstance(columns, list | tuple) and not columns:
            return []
        return resolve_features({"partners": columns}, table, "given").columns[0]

    if not isinstance(given, Mapping):
        if not hasattr(given, "__iter__"):
            raise TypeError(f"given must be 'auto', a list of columns or a dict, got {given!r}.")
        shared = positions(list(given))
        return [[at for at in shared if at not in columns] for columns in features.columns]
    named: list[list[int] | None] = [[] for _ in features.names]
    for key, columns in given.items():
        at = _feature_of(key, features, table)
        named[at] = partners = positions(columns)
        if itself := set(partners).intersection(features.columns[at]):
            raise ValueError(
                f"given makes {table.names[min(itself)]!r} a partner of the feature "
                f"{features.names[at]!r}, which it belongs to. A feature cannot be given itself."
            )
    return named


def _feature_of(key: Any, features: Features, table: Table) -> int:
    if features.names.count(str(key)) == 1:
        return features.names.index(str(key))
    (columns,) = resolve_features([key], table, "given").columns
    if columns not in features.columns:
        raise ValueError(f"given has the key {key!r}, which is not one of the measured features.")
    return features.columns.index(columns)
