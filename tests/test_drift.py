"""Changes between two runs, and their causes."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import real_data
from checks import halves
from lightgbm import LGBMRegressor
from permutant import conditional_importance, drift, importance, load, report, screen
from results import sample
from scipy import stats
from sklearn.linear_model import LogisticRegression, Ridge

NAMES = list("abcd")
TRAIN, FIRST, SECOND = (sample(seed, NAMES, 800) for seed in range(3))
MODEL = Ridge().fit(*TRAIN)


@pytest.fixture(scope="module")
def churn():
    X_train, y_train, X, y = halves(*real_data.load("wa_churn"))
    return real_data.one_hot(LogisticRegression()).fit(X_train, y_train), X, y


def test_the_test_is_welchs_on_the_blocks():
    before = importance(MODEL, *FIRST, random_state=0)
    after = importance(MODEL, SECOND[0][:200] * [1, 1, 4, 1], SECOND[1][:200], random_state=0)
    summaries = [
        (each.importances_mean, each.standard_error * np.sqrt(blocks), blocks)
        for each, blocks in [(before, 100), (after, 25)]
    ]
    expected = stats.ttest_ind_from_stats(*summaries[0], *summaries[1], equal_var=False).pvalue
    found = drift(before, after)
    table = found.to_frame()
    np.testing.assert_allclose(table.p_value, expected)
    np.testing.assert_allclose(table.adjusted_p_value, stats.false_discovery_control(expected))
    np.testing.assert_array_equal(table.rank_after, stats.rankdata(-after.importances_mean))
    assert (found.changed, found.same_model, found.causes) == (["c"], True, {})
    assert found.baseline_after < found.baseline_before
    assert found.baseline_p_value < 0.01


def test_halvings_of_one_population_rarely_raise_an_alarm(churn):
    model, X, y = churn
    rng, encoded, alarms = np.random.default_rng(0), model[:-1].transform(X), 0
    for _ in range(200):
        parts = np.array_split(rng.permutation(len(y)), 2)
        runs = [
            importance(model[-1], encoded[rows], y.iloc[rows], random_state=rng) for rows in parts
        ]
        alarms += bool(drift(*runs).changed)
    assert alarms <= 16


@pytest.mark.parametrize("method", [importance, report])
def test_upper_cased_labels_are_flagged_and_named_as_the_cause(churn, method, tmp_path):
    model, X, y = churn
    X_old, y_old, X_new, y_new = halves(X, y)
    method(model, X_old, y_old, random_state=0).save(tmp_path / "old.json")
    before, broken = load(tmp_path / "old.json"), X_new.assign(contract=X_new.contract.str.upper())
    found = drift(before, method(model, broken, y_new, features=before.groups, random_state=0))
    assert found.changed[0] == "contract"
    assert found.causes == {"contract": ["the model has stopped reacting to it"]}
    assert "'contract': the model has stopped" in repr(found)


def test_changes_in_the_columns_are_named():
    def model(X):
        return X.a + X.b.astype(float).fillna(0)

    X, y = FIRST
    old = X.assign(kind=np.tile(list("xyz_"), 200), name=[f"n{at % 400}" for at in range(800)])
    new = old.drop(columns="d").assign(
        e=1, b=X.b.mask(X.index < 100), c=X.c.astype(str), kind="x", name=old.name.iloc[:350]
    )
    new["name"] = new.name.fillna("n0")
    found = drift(*(importance(model, each, y, random_state=0) for each in (old, new)))
    assert found.feature_names == ["a", "b", "c", "kind", "name"]
    assert {name: causes[0].split(" from ")[0] for name, causes in found.causes.items()} == {
        "d": "the column is gone",
        "e": "the column is new",
        "b": "its missing share went",
        "c": "its type went",
        "kind": "its number of levels went",
    }
    assert found.same_model is None


def test_another_container_is_no_cause():
    X = FIRST[0].assign(text="word", flag=True, kind=pd.Categorical(["a"] * 800))
    runs = (importance(lambda X: X["a"], each, FIRST[1]) for each in (X, pl.from_pandas(X)))
    assert drift(*runs).causes == {}


def test_a_different_model_is_named():
    found = drift(importance(MODEL, *FIRST), importance(Ridge().fit(*FIRST), *SECOND))
    assert found.same_model is False
    assert "different model" in repr(found)


def test_saved_groups_of_integer_and_repeated_names():
    for names in ([3, 2, 1, 0], list("aabc")):
        X = FIRST[0].set_axis(names, axis=1)
        before = importance(
            lambda X: X.sum(axis=1), X, FIRST[1], features="clusters", random_state=0
        )
        after = importance(
            lambda X: X.sum(axis=1), X, FIRST[1], features=before.groups, random_state=0
        )
        assert not drift(before, after).to_frame().change.any()


def test_the_months_of_real_loans():
    X, y = real_data.load("loans_full_schema", "category")
    X = X.drop(columns=["grade", "sub_grade"])
    months = {
        month: (rows, y[rows.index]) for month, rows in X.groupby("issue_month", observed=True)
    }
    model = LGBMRegressor(n_estimators=30, verbose=-1, n_jobs=1).fit(*months["Jan-2018"])
    runs = [importance(model, *months[month], random_state=0) for month in ("Feb-2018", "Mar-2018")]
    found = drift(*runs)
    assert "paid_interest" in found.changed
    assert (len(found.feature_names), found.same_model) == (X.shape[1], True)


@pytest.mark.parametrize(
    ("after", "error", "message"),
    [
        (lambda: importance(MODEL, *SECOND, scoring="r2"), ValueError, "different metrics"),
        (
            lambda: importance(MODEL, *SECOND, features={"a": ["a", "b"]}),
            ValueError,
            "members.*'b'",
        ),
        (lambda: importance(MODEL, *SECOND, features={"z": ["a"]}), ValueError, "share no feature"),
        (lambda: conditional_importance(MODEL, *SECOND), ValueError, "different questions"),
        (lambda: importance(MODEL, *SECOND).ratio(), ValueError, "different questions"),
        (lambda: importance(MODEL, *SECOND, max_samples=9), ValueError, "no sampling error"),
        (lambda: screen(MODEL, *SECOND), TypeError, "after must be"),
    ],
)
def test_runs_that_cannot_be_compared(after, error, message):
    with pytest.raises(error, match=message):
        drift(importance(MODEL, *FIRST), after())
