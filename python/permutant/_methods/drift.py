"""`drift`: whether importances changed between two sets of rows."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._inputs.arguments import check_fraction
from .._results.causes import column_causes
from .._results.drift import Drift, Estimates
from .._results.importance import Importance
from .._results.notes import list_some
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
    runs = _results_of(before, "before"), _results_of(after, "after")
    first, second = runs[0][0], runs[1][0]
    _check_alike(first, second)
    old, new = map(_features_of, runs)
    names = [name for name in old if name in new]
    if not names:
        raise ValueError("The two runs share no feature. Pass before.groups as features.")
    if differing := [name for name in names if old[name].members != new[name].members]:
        name = differing[0]
        raise ValueError(
            f"The group {name!r} has different members in the two runs: only one has "
            f"{list_some(sorted(old[name].members ^ new[name].members))}. Pass before.groups as "
            "features to measure the same groups."
        )
    causes = column_causes(first._subject, second._subject)
    for name in names:
        if old[name].reacts != new[name].reacts and max(old[name].z, new[name].z) > _CLEARLY:
            verb = "stopped" if old[name].reacts else "started"
            causes.setdefault(name, []).append(f"the model has {verb} reacting to it")
    numbers = np.array([[run[name].numbers for run in (old, new)] for name in names])
    baselines = np.array([[_baseline(first), _baseline(second)]])
    hashes = first.model_hash, second.model_hash
    return Drift(
        tuple(names),
        Estimates(*np.moveaxis(numbers[..., :3], 2, 0)),
        numbers[..., 3],
        "log ratio" if first._is_ratio else "importance",
        {name: tuple(each) for name, each in causes.items()},
        tuple(_cause_of(name, old[name].members, causes) for name in names),
        tuple(name for name in old | new if (name in old) != (name in new)),
        first.scoring,
        fdr,
        first.baseline_score,
        second.baseline_score,
        float(Estimates(*np.moveaxis(baselines, 2, 0)).p_values()[0]),
        None if None in hashes else hashes[0] == hashes[1],
    )


# A feature that only moves a few rows may move none in another sample.
_CLEARLY = 2.0


@dataclass(frozen=True)
class _Feature:
    members: frozenset[str]
    numbers: tuple[float, float, float, float]
    """The estimate, its standard error, the degrees of freedom and the rank."""
    reacts: bool

    @property
    def z(self) -> float:
        return abs(self.numbers[0]) / self.numbers[1] if self.numbers[1] else 0


def _results_of(result: Any, argument: str) -> list[Importance]:
    results = [result.columns, result.clusters] if isinstance(result, Report) else [result]
    if not isinstance(results[0], Importance):
        raise TypeError(
            f"{argument} must be one result of `importance` or `report`, got "
            f"{type(result).__name__}. Only those know their sampling error."
        )
    if why := results[0]._why_no_interval:
        raise ValueError(f"{argument} has no sampling error to test a change with: {why}.")
    return results


def _check_alike(before: Importance, after: Importance) -> None:
    if before.scoring != after.scoring:
        raise ValueError(
            f"The runs measured different metrics: {before.scoring} and {after.scoring}."
        )
    first, second = (each.question.replace(each._subject.each, "") for each in (before, after))
    if first != second:
        raise ValueError(
            f"The runs answer different questions: {before.question!r} and {after.question!r}"
        )


def _features_of(results: list[Importance]) -> dict[str, _Feature]:
    features: dict[str, _Feature] = {}
    for result in results:
        subject, seen = result._subject, Counter[str]()
        degrees, ranks = result._measurement.findings.n_blocks - 1, np.argsort(result._order) + 1
        numbers = np.column_stack([result._centres, result._errors, degrees, ranks]).tolist()
        parts = subject.feature_names, subject.feature_columns, numbers, result._moved.tolist()
        for name, columns, own, moved in zip(*parts, strict=True):
            seen[name] += 1
            key = name if seen[name] == 1 else f"{name} ({seen[name]})"
            members = frozenset(subject.columns.names[at] for at in columns)
            features.setdefault(key, _Feature(members, own, moved))
    return features


def _baseline(result: Importance) -> tuple[float, float, float]:
    groups = result._measurement.findings.baseline_groups[0]
    degrees = len(groups) - 1
    return result.baseline_score, np.sqrt(groups @ groups * len(groups) / degrees), degrees


def _cause_of(name: str, members: frozenset[str], causes: dict[str, list[str]]) -> str:
    of_members = [
        f"{member}: {cause}"
        for member in sorted(members - {name})
        for cause in causes.get(member, ())
    ]
    return "; ".join([*causes.get(name, ()), *of_members])
