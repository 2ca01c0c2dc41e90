"""The fit of a feature to its partners, on columns in any unit and of any kind."""

from itertools import chain

import numpy as np
import pandas as pd
import pytest
from permutant import cluster_features, conditional_importance, off_support
from row_designs import DESIGNS


@pytest.mark.parametrize("unit", [1e-150, 1e150])
def test_the_support_does_not_depend_on_units_threads_or_instructions(unit, monkeypatch):
    a, b, c, noise = np.random.default_rng(0).normal(size=(4, 3000))
    X = np.column_stack([a, b, a * b + 0.1 * noise, c, np.where(c > 1, np.nan, c), c * 0])
    expected = off_support(X, random_state=0)
    assert expected["x2"] > 0.2
    assert expected["x5"] == 0
    assert off_support(X * unit, random_state=0) == pytest.approx(expected, abs=0.02)
    monkeypatch.setenv("PERMUTANT_SIMD", "scalar")
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert off_support(X, random_state=0) == expected


def awkward_column(rng, n_rows, other):
    special = rng.choice([np.nan, np.inf, -np.inf, 0, 1e300, 1e-300, 1])
    values = [other, other * 1e200, other.round(), other > 1, rng.normal(size=n_rows), other * 0]
    column = np.where(
        rng.random(n_rows) < rng.choice([0, 0, 0.1, 0.9, 1]), special, values[rng.integers(6)]
    )
    return pd.Categorical(column) if rng.random() < 0.25 else column


@pytest.mark.filterwarnings("ignore:Every importance is exactly zero")
@pytest.mark.parametrize("seed", range(60))
def test_awkward_columns_give_shares_and_partners(seed):
    rng = np.random.default_rng(seed)
    n_rows, n_columns = rng.choice([2, 3, 20, 33, 200]), rng.choice([1, 2, 5, 20])
    y = rng.normal(size=2 * n_rows)
    both = pd.DataFrame({f"c{at}": awkward_column(rng, 2 * n_rows, y) for at in range(n_columns)})
    X, train = both[:n_rows], both[n_rows:] if seed % 2 else None
    result = conditional_importance(
        lambda X: y[X.index], X, -y[:n_rows], train=train, random_state=0
    )
    assert all(name not in partners for name, partners in result.partners.items())
    shares = [
        *result.swapped_share,
        *(off_support(X, random_state=0).values() if n_rows >= 20 else ()),
    ]
    assert all(0 <= share <= 1 for share in shares)
    assert sorted(chain(*cluster_features(X).values())) == sorted(X.columns)


@pytest.mark.parametrize(("n_rows", "share"), [(200, 0.1), (500, 0.02), (2000, 0.005)])
def test_rare_columns_that_meet_by_chance_are_no_partners(n_rows, share):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 1000)) * (rng.random((n_rows, 1000)) < share)
    X[:, -1] = X[:, 0] * rng.normal(1, 0.1, n_rows)

    def model(X):
        return X[:, :20].sum(axis=1)

    result = conditional_importance(model, X, model(X), features=range(20), random_state=0)
    assert "x999" in result.partners["x0"]
    assert result.importances_mean[1:].sum() > 0.85 * result.marginal_importances[1:].sum()


def slow_columns(design, n_rows=900, n_columns=8, seed=0):
    """Return unrelated columns that follow the design, in shuffled rows if it is declared."""
    rng = np.random.default_rng(seed)
    X, declared = DESIGNS[design].draw(rng, n_rows, n_columns)
    if not DESIGNS[design].is_declared:
        return X, {}
    order = rng.permutation(n_rows)
    return X[order], {name: values[order] for name, values in declared.items()}


def partners_of(X, **keywords):
    def model(X):
        return X[:, 0]

    y = X[:, 0] + np.random.default_rng(0).normal(size=len(X))
    return conditional_importance(model, X, y, random_state=0, **keywords).partners


SLOW = ["30 groups", "100 unequal groups", "time, AR(0.98)", "100 groups, not passed"]


@pytest.mark.parametrize("design", SLOW)
def test_columns_that_follow_groups_or_time_are_no_partners_by_chance(design):
    X, declared = slow_columns(design)

    def count(by_feature):
        return sum(map(bool, by_feature.values()))

    assert count(partners_of(X, groups=False)) == 8
    # One of the 28 pairs may still pass by chance.
    assert count(partners_of(X, **declared)) <= 2
    assert count(off_support(X, random_state=0, **declared)) <= 2
    train = slow_columns(design, seed=1)[0]
    if "time" not in declared:
        assert count(partners_of(X, train=train, **declared)) <= 2


@pytest.mark.parametrize("design", SLOW)
@pytest.mark.parametrize("n_columns", [40, 400])
def test_real_partners_are_found_among_such_columns(design, n_columns):
    X, declared = slow_columns(design, n_columns=n_columns)
    rng = np.random.default_rng(1)
    X[:, 1] = X[:, 0] + 0.3 * X[:, 1]
    # This one explains less than several slow columns do by chance.
    X[:, 3] = rng.normal(size=len(X))
    X[:, 2] += 0.3 * X[:, 3]
    partners = partners_of(X, features=[0, 2], **declared)
    assert (partners["x0"][0], partners["x2"][0]) == ("x1", "x3")


def test_a_trend_keeps_its_partners_in_both_directions():
    rng, days = np.random.default_rng(0), np.arange(1500.0)
    X = np.column_stack([days, days // 365, days + 900 * rng.normal(size=1500)])
    assert partners_of(X[:, :2], time=days) == {"x0": ["x1"], "x1": ["x0"]}
    assert partners_of(X[:, ::2], time=days) == {"x0": ["x1"], "x1": ["x0"]}


def test_a_column_that_names_the_groups_is_the_partner_of_their_constants():
    X, declared = slow_columns("30 groups", n_columns=1)
    frame = pd.DataFrame({"size": X[:, 0], "shop": pd.Categorical(declared["groups"])})
    result = conditional_importance(lambda X: X["size"], frame, X[:, 0] + 1, **declared)
    assert result.partners["size"] == ["shop"]


def test_the_search_among_very_many_columns_finds_what_hides_behind_a_first_partner():
    X = np.random.default_rng(0).normal(size=(600, 900))
    X[:, 0] = X[:, 500] + 0.05 * X[:, 700] ** 2 + 0.1 * X[:, 500] * X[:, 800] + 0.01 * X[:, 0]
    # Alone, x3 tells nothing about x1.
    X[:, 2] = X[:, 1] + X[:, 3] + 0.1 * X[:, 2]
    partners = partners_of(X, features=[0, 1, 4])
    found = {name: set(own) for name, own in partners.items()}
    assert found == {"x0": {"x500", "x700", "x800"}, "x1": {"x2", "x3"}, "x4": set()}


@pytest.mark.parametrize("given", ["auto", {"x0": ["x1"]}])
def test_a_feature_of_groups_swaps_between_groups_with_like_partners(given):
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(400), rng.integers(5, 25, 400))
    partner, own = rng.normal(size=(2, 400))
    X = np.column_stack([partner + 0.5 * own, partner])[groups]
    y = X[:, 0] + 0.1 * rng.normal(size=len(X))
    found = conditional_importance(
        lambda X: X[:, 0], X, y, given=given, groups=groups, random_state=0
    )
    # Two draws of the part that the partner leaves open differ by twice its variance.
    assert found.importances_mean[0] == pytest.approx(2 * 0.5**2, rel=0.2)
