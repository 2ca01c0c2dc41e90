"""Compares two runs, which is the work of `drift`."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from .._display.sheets import list_some
from .._evaluate.evaluation import MetricUsed
from .._metrics.scorers import is_scorer_name
from .._models.members.hashing import is_same_model
from .._stats.chance import count_moving_rows
from .._stats.changes import Changes, error_on_other_rows
from .answer import Answer
from .causes import ODDS, column_causes, odds_cause, reaction_causes
from .conditional import ConditionalImportance, conditioning_of
from .drift import Drift
from .importance import Importance, answer_of

# With fewer rows that move, a sample has probably seen too little to know its own error.
_FEW_ROWS = 10


@dataclass(frozen=True)
class _Feature:
    members: frozenset[str]
    n_rows: int
    value: float
    error: float
    degrees: float
    rank: int
    reacts: bool
    n_moving_rows: float


def compare_runs(before: list[Importance], after: list[Importance], fdr: float) -> Drift:
    """Take each run's results. The first of each tells what was measured, and on which rows."""
    first, second = answer_of(before[0]), answer_of(after[0])
    _check_questions(before[0], after[0])
    _check_metrics(first.provenance.metric, second.provenance.metric)
    old, new = _features_of(before), _features_of(after)
    names = [name for name in old if name in new]
    _check_members(names, old, new)
    causes, pairs = column_causes(first, second), [(old[name], new[name]) for name in names]
    reacts = np.array([[each.reacts for each in pair] for pair in pairs])
    n_moving_rows = np.array([[each.n_moving_rows for each in pair] for pair in pairs])
    for at, reaction in enumerate(reaction_causes(first, second, reacts, n_moving_rows)):
        if reaction:
            causes.setdefault(names[at], []).append(reaction)
        else:
            pairs[at] = _with_safe_error(*pairs[at]), _with_safe_error(*pairs[at][::-1])
    if shift := odds_cause(first, second):
        causes.setdefault(ODDS, []).append(shift)
    numbers = np.array([[(f.value, f.error, f.degrees, f.rank) for f in pair] for pair in pairs])
    baselines = Changes(*np.transpose([[_baseline(first), _baseline(second)]], (2, 0, 1)))
    hashes = first.provenance.engine.model_hash, second.provenance.engine.model_hash
    return Drift(
        tuple(names),
        Changes(numbers[..., 0], numbers[..., 1], numbers[..., 2]),
        numbers[..., 3],
        "log ratio" if first.is_ratio else "importance",
        {name: tuple(each) for name, each in causes.items()},
        tuple(_cause_of(name, old[name].members, causes) for name in names),
        tuple(name for name in old | new if (name in old) != (name in new)),
        first.provenance.metric.name,
        fdr,
        float(baselines.values[0, 0]),
        float(baselines.values[0, 1]),
        float(baselines.p_values()[0]),
        is_same_model(*hashes),
    )


def _with_safe_error(own: _Feature, other: _Feature) -> _Feature:
    """Raise an error that rests on few rows to what the other run predicts for it.

    A sample that happens to lack a feature's rare values has a low importance and a low error,
    which together look like a clear change.
    """
    if own.n_moving_rows >= _FEW_ROWS:
        return own
    predicted = error_on_other_rows(other.error, other.n_rows, own.n_rows)
    return replace(own, error=max(own.error, predicted))


def _check_metrics(before: MetricUsed, after: MetricUsed) -> None:
    # A version 1 file does not tell its levels.
    has_other_levels = before.levels and after.levels and before.levels != after.levels
    if before.name == after.name and not has_other_levels:
        return
    scoring = repr(before.name) if is_scorer_name(before.name) else "the first run's scorer"
    if len(before.levels) == 1:
        level = before.levels[0]
        scoring = f"make_scorer(mean_pinball_loss, alpha={level:g}, greater_is_better=False)"
    first, second = (
        f"{each.name} at {list(each.levels)}" if each.levels else each.name
        for each in (before, after)
    )
    raise ValueError(
        f"The runs measured different metrics: {first} and {second}. To compare them, repeat the "
        f"second with scoring={scoring}."
    )


def _check_questions(before: Importance, after: Importance) -> None:
    first, second = answer_of(before).provenance, answer_of(after).provenance
    if not first.asks_the_same(second):
        raise ValueError(
            f"The runs answer different questions: {before.question!r} and {after.question!r}"
        )
    if isinstance(before, ConditionalImportance) and isinstance(after, ConditionalImportance):
        bins = conditioning_of(before).n_bins, conditioning_of(after).n_bins
        if bins[0] != bins[1]:
            raise ValueError(
                f"The runs answer different questions: n_bins was {bins[0]} and {bins[1]}."
            )
        old, new = before.partners, after.partners
        others = [name for name in old if name in new and set(old[name]) != set(new[name])]
        # Partners that were searched for may differ by chance.
        if others and "named" in (first.given, second.given):
            raise ValueError(
                f"The runs answer different questions: they give {list_some(others)} other "
                "partners. Pass before.partners as given."
            )


def _check_members(names: list[str], old: dict[str, _Feature], new: dict[str, _Feature]) -> None:
    if not names:
        raise ValueError("The two runs share no feature. Pass before.groups as features.")
    if differing := [name for name in names if old[name].members != new[name].members]:
        name = differing[0]
        raise ValueError(
            f"The group {name!r} has different members in the two runs: only one has "
            f"{list_some(sorted(old[name].members ^ new[name].members))}. Pass before.groups as "
            "features to measure the same groups."
        )


def _features_of(results: list[Importance]) -> dict[str, _Feature]:
    features: dict[str, _Feature] = {}
    for answer in map(answer_of, results):
        scope, spread, seen = answer.scope, answer.spread, Counter[str]()
        ranks, reacts = np.argsort(answer.order) + 1, answer.estimate.has_moved
        n_moving = count_moving_rows(answer.estimate.spread, answer.estimate.bundles)
        numbers = spread.centres, spread.errors, spread.degrees, ranks, reacts, n_moving
        rows = zip(*(each.tolist() for each in numbers), strict=True)
        for name, columns, own in zip(
            scope.feature_names, scope.feature_columns, rows, strict=True
        ):
            seen[name] += 1
            key = name if seen[name] == 1 else f"{name} ({seen[name]})"
            members = frozenset(scope.columns.names[at] for at in columns)
            features.setdefault(key, _Feature(members, scope.n_rows, *own))
    return features


def _baseline(answer: Answer) -> tuple[float, float, float]:
    """Return the score of the model's own output, as a new correction could hide a breakage."""
    spread, odds = answer.estimate.baseline.spread, answer.provenance.metric.odds
    if odds and odds.is_shifted:
        return odds.unadjusted_score, odds.unadjusted_error, spread.degrees[0]
    return spread.centres[0], spread.errors[0], spread.degrees[0]


def _cause_of(name: str, members: frozenset[str], causes: dict[str, list[str]]) -> str:
    of_members = [
        f"{member}: {cause}"
        for member in sorted(members - {name})
        for cause in causes.get(member, ())
    ]
    return "; ".join([*causes.get(name, ()), *of_members])
