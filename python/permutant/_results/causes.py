"""What differs between two runs, and may have caused a change of importance.

Two samples of one population should get any cause at all in less than 5% of pairs. So each kind of
cause has a part of that chance, which it divides among the columns that it looks at.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .._stats import chance
from .._stats.intervals import Floats
from .._stats.odds import has_shift_changed
from .answer import Answer
from .breakages import Values, breakages
from .notes import format_omegas
from .scope import Scope
from .type_names import are_one_type

ODDS = "class odds"
"""The key among the causes for what concerns the model's probabilities, and no single column."""

# The test of the odds takes another 0.005.
_CHANCE_FOR_MISSING_SHARES, _CHANCE_FOR_LEVELS, _CHANCE_FOR_REACTIONS = 0.005, 0.005, 0.03
_CHANCE_FOR_EACH_BREAKAGE = 0.0015


@dataclass(frozen=True)
class Sample:
    """How much evidence the rows of a run hold."""

    n_rows: int
    n_independent: int
    """The rows, or if they depend on one another, the groups or stretches of time."""

    @classmethod
    def of(cls, answer: Answer) -> "Sample":
        n_rows, degrees = answer.scope.n_rows, answer.estimate.baseline_degrees
        if answer.estimate.rule is None or degrees is None:
            return cls(n_rows, n_rows)
        return cls(n_rows, min(n_rows, round(degrees) + 1))

    def share_beside(self, other: "Sample") -> float:
        """Return the chance that something rare, which is in one of the two, is in this one."""
        by_rows = self.n_rows / (self.n_rows + other.n_rows)
        return max(by_rows, self.n_independent / (self.n_independent + other.n_independent))


@dataclass(frozen=True)
class _Column:
    sample: Sample
    type: str
    missing_share: float
    n_levels: int | None
    level_counts: tuple[int, ...]
    values: Values


def column_causes(before: Answer, after: Answer) -> dict[str, list[str]]:
    old, new = _columns_of(before), _columns_of(after)
    causes = {name: ["the column is gone"] for name in old if name not in new}
    pairs = [(old[name], new[name]) for name in new if name in old]
    n_with_gaps = sum(bool(was.missing_share or now.missing_share) for was, now in pairs)
    n_with_levels = sum(bool(was.n_levels and now.n_levels) for was, now in pairs)
    limits = (
        _CHANCE_FOR_MISSING_SHARES / max(1, n_with_gaps),
        _CHANCE_FOR_LEVELS / max(1, n_with_levels),
        _CHANCE_FOR_EACH_BREAKAGE / max(1, len(pairs)),
    )
    for name, now in new.items():
        found = [*_differences(old[name], now, *limits)] if name in old else ["the column is new"]
        if found:
            causes[name] = found
    return causes


def reaction_causes(
    before: Answer, after: Answer, reacts: NDArray[np.bool_], n_moving_rows: Floats
) -> list[str | None]:
    """Take a row for each feature and a column for each run, and return each feature's cause.

    A feature that moves only a few rows may move none in one of two samples by chance.
    """
    first, second = Sample.of(before), Sample.of(after)
    shares = np.array([first.share_beside(second), second.share_beside(first)])
    chances = chance.chance_of_all_in_one_sample(n_moving_rows.sum(axis=1, keepdims=True), shares)
    is_alone = reacts & ~reacts[:, ::-1]
    is_found = is_alone & chance.are_jointly_unlikely(chances, _CHANCE_FOR_REACTIONS)
    return [
        f"the model has {'stopped' if only_before else 'started'} reacting to it"
        if only_before or only_after
        else None
        for only_before, only_after in is_found
    ]


def odds_cause(before: Answer, after: Answer) -> str | None:
    if not has_shift_changed(before.provenance.metric.odds, after.provenance.metric.odds):
        return None
    was, now = (format_omegas(each.provenance.metric) for each in (before, after))
    return (
        f"the odds shift that the default metric undoes went from {was} to {now}, which moves "
        "every importance; scoring='neg_brier_score' leaves the odds as they are"
    )


def _columns_of(answer: Answer) -> dict[str, _Column]:
    profile, sample = answer.scope.columns, Sample.of(answer)
    counts = profile.level_counts or [None] * len(profile.names)
    return {
        name: _Column(
            sample,
            profile.types[at],
            profile.missing_shares[at],
            profile.n_levels[at],
            counts[at] or (),
            _values_of(answer.scope, at, sample),
        )
        for at, name in enumerate(profile.names)
    }


def _values_of(scope: Scope, at: int, sample: Sample) -> Values:
    counts, marks, summary = scope.columns.level_counts, scope.columns.level_marks, scope.values
    if counts and (own := counts[at]):
        shares = tuple(count / sample.n_rows for count in own)
        own_marks = marks[at] if marks else None
        return Values(sample.n_independent, shares[0], level_shares=shares, level_marks=own_marks)
    if summary is None:
        return Values(sample.n_independent)
    return Values(
        min(sample.n_independent, summary.n_sampled),
        summary.top_counts[at] / summary.n_sampled,
        summary.n_zeros[at] / summary.n_sampled,
        summary.n_nonzero[at] / summary.n_sampled,
        summary.log_sizes[at],
        summary.log_spreads[at],
    )


def _differences(
    was: _Column,
    now: _Column,
    limit_for_shares: float,
    limit_for_levels: float,
    limit_for_breakages: float,
) -> Iterator[str]:
    shares = was.missing_share, now.missing_share
    if not are_one_type(was.type, now.type, has_missing_values=any(shares)):
        yield f"its type went from {was.type} to {now.type}"
    counts = was.sample.n_independent, now.sample.n_independent
    are_comparable = shares[0] != shares[1] and not np.isnan(shares).any()
    if are_comparable and chance.chance_of_share_difference(shares, counts) <= limit_for_shares:
        yield "its missing share went from {:.1%} to {:.1%}".format(*shares)
    if was.n_levels and now.n_levels and was.n_levels != now.n_levels:
        more, fewer = (was, now) if was.n_levels > now.n_levels else (now, was)
        if _chance_of_fewer_levels(more, fewer) <= limit_for_levels:
            yield f"its number of levels went from {was.n_levels:,} to {now.n_levels:,}"
    yield from breakages(was.values, now.values, limit_for_breakages)


def _chance_of_fewer_levels(more: _Column, fewer: _Column) -> float:
    """Return about the chance that a sample lacks so many levels only because they are rare."""
    n_more, n_fewer, sample = more.n_levels or 0, fewer.n_levels or 0, more.sample
    share = sample.share_beside(fewer.sample)
    # Were all levels rare, their number would grow with the rows. Twice that leaves a margin.
    explained = 2 * n_fewer * max(1.0, share / (1 - share))
    by_number = chance.chance_of_count_ratio(n_more, explained) if n_more > explained else 1.0
    if n_fewer >= len(more.level_counts):
        return by_number
    # One of the `n_fewer + 1` most frequent levels must be absent from the other sample.
    count = more.level_counts[n_fewer] * sample.n_independent / sample.n_rows
    return min(by_number, (n_fewer + 1) * chance.chance_of_all_in_one_sample(count, share))
