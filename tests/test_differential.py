"""A fixed set of the differential test's seeds. `make differential` tries many more."""

from collections import Counter
from functools import cache

import pytest
from differential.columns import ODDITIES
from differential.comparison import REFUSED, judge
from differential.containers import CONTAINERS
from differential.models import FAMILIES
from differential.wrappers import WRAPPERS

SEEDS = range(300)
NATIVE_ENGINES = ("trees", "linear", "kernel", "neighbors", "network")

verdict_of = cache(judge)


def compared_cases():
    verdicts = map(verdict_of, SEEDS)
    engines = {*NATIVE_ENGINES, "callback"}
    return [each.case for each in verdicts if set(each.outcome.split("+")) <= engines]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_case_agrees_with_the_references(seed):
    verdict = verdict_of(seed)
    if verdict.faults:
        pytest.fail(str(verdict), pytrace=False)


def test_many_cases_run_natively():
    # Otherwise the callback engine would only be compared with itself.
    outcomes = Counter(verdict_of(seed).outcome for seed in SEEDS)
    assert outcomes["trees"] >= 0.25 * len(SEEDS), outcomes
    assert outcomes["linear"] >= 0.07 * len(SEEDS), outcomes


def test_some_cases_must_raise():
    verdicts = [verdict_of(seed) for seed in SEEDS]
    assert any(verdict.outcome == REFUSED for verdict in verdicts)
    assert any(verdict.order_was_refused for verdict in verdicts)


@pytest.mark.parametrize(
    ("choice", "table"), [("family", FAMILIES), ("wrapper", WRAPPERS), ("container", CONTAINERS)]
)
def test_every_choice_gives_numbers_to_compare(choice, table):
    # A broken entry would be drawn again, or count as refused, and never fail.
    assert {case.drawn[choice] for case in compared_cases()} == set(table)


def test_every_oddity_gives_numbers_to_compare():
    assert {name for case in compared_cases() for name in case.drawn["oddities"]} == set(ODDITIES)
