"""Changes between two runs, and their causes."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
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
    assert (found.changed, found.same_model, [*found.causes]) == (["c"], True, ["c"])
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
    renamed = "levels that were absent or rare hold 100% of the rows and others have gone"
    causes = [f"{renamed}, as when levels are renamed", "the model has stopped reacting to it"]
    assert found.causes == {"contract": causes}
    assert "'contract': levels that were absent" in repr(found)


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
        "name": "its most frequent level went",
    }
    assert found.same_model is None


def causes_between(*frames, **keywords):
    def run(X):
        return importance(lambda X: np.asarray(X["a"]), X, FIRST[1], random_state=0, **keywords)

    return drift(*map(run, frames)).causes


@pytest.mark.parametrize(
    "convert",
    [
        pl.from_pandas,
        pa.Table.from_pandas,
        pd.DataFrame.convert_dtypes,
        lambda X: X.convert_dtypes(dtype_backend="pyarrow"),
        lambda X: X.astype({"c": "Sparse[float64]", "when": "datetime64[s]", "text": object}),
    ],
)
def test_another_container_is_no_cause(convert):
    when = pd.date_range("2020", periods=800)
    X = FIRST[0].assign(text="word", flag=True, kind=pd.Categorical(["a"] * 800), when=when)
    X = X.assign(b=X.b.astype("f4"), zoned=when.tz_localize("UTC"), age=when - when[0])
    X = X.assign(day=when.date, count=np.r_[np.nan, np.arange(799)])
    assert causes_between(X, convert(X)) == {}


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
def test_the_usual_breakages_are_named_from_a_file(convert, tmp_path):
    def run(X):
        return importance(lambda X: np.asarray(X["a"]), convert(X), FIRST[1], random_state=0)

    kinds = np.random.default_rng(0).permutation(np.repeat(["north", "south", "east", "west"], 200))
    X = FIRST[0].assign(celsius=15 + 5 * FIRST[0].a, renamed=kinds, grown=kinds, filled=kinds)
    is_hit = np.arange(800) % 4 == 0
    broken = X.assign(
        b=X.b * 1000,
        c=X.c / 2.54,
        d=X.d.mask(is_hit, -999),
        celsius=X.celsius * 1.8 + 32,
        renamed=X.renamed.replace("east", "East"),
        grown=X.grown.mask(is_hit, "centre"),
        filled=X.filled.mask(X.filled == "west", "north"),
    )
    run(X).save(tmp_path / "before.json")
    found = drift(load(tmp_path / "before.json"), run(broken)).causes
    new = "levels that were absent or rare hold 25% of the rows"
    filled = "of the rows, as when a constant fills rows"
    assert {name: causes[-1] for name, causes in found.items()} == {
        "b": "its values are typically about 1,000 times larger, as after a change of unit",
        "c": "its values are typically about 2.5 times smaller, as after a change of unit",
        "d": f"its most frequent value other than zero went from 0.1% to 25.0% {filled}",
        "celsius": "its values are typically about 4.1 times larger",
        "renamed": f"{new} and others have gone, as when levels are renamed",
        "grown": new,
        "filled": f"its most frequent level went from 25.0% to 50.0% {filled}",
    }


def test_a_file_tells_neither_a_constant_nor_a_rare_value_nor_a_rare_level(tmp_path):
    def saved(secret):
        X = FIRST[0].assign(
            constant=secret,
            rare=np.r_[secret, np.zeros(799)],
            name=[f"patient {secret}"] * 7 + ["other"] * 793,
        )
        importance(lambda X: X.a, X, FIRST[1], random_state=0).save(tmp_path / "run.json")
        return json.loads((tmp_path / "run.json").read_text())["subject"]

    assert saved(52_000.0) == saved(87_500.0)


def test_one_missing_value_among_integers_is_no_cause_but_another_width_is():
    X = FIRST[0].assign(count=np.arange(800))
    assert causes_between(X, X.assign(count=np.r_[np.nan, np.arange(799)])) == {}
    assert list(causes_between(X, X.astype({"b": "f4", "count": "f8"}))) == ["b", "count"]


@pytest.mark.parametrize(("n_rows", "is_named"), [(2, False), (40, True)])
def test_lost_levels_are_a_cause_only_if_they_were_common(n_rows, is_named, tmp_path):
    X = FIRST[0].assign(kind=np.repeat(list("xyz"), [800 - 2 * n_rows, n_rows, n_rows]))
    X = X.assign(kind=np.random.default_rng(0).permutation(X.kind))
    importance(lambda X: X.a, X, FIRST[1], random_state=0).save(tmp_path / "before.json")
    after = importance(lambda X: X.a, X.assign(kind="x"), FIRST[1], random_state=0)
    assert bool(drift(load(tmp_path / "before.json"), after).causes) == is_named


def test_gaps_in_two_whole_groups_are_no_cause():
    groups = np.random.default_rng(0).permutation(800) // 20
    frames = FIRST[0], FIRST[0].assign(b=FIRST[0].b.mask(groups < 2))
    assert list(causes_between(*frames)) == ["b"]
    assert causes_between(*frames, groups=groups) == {}


@pytest.mark.filterwarnings("ignore:Every importance is exactly zero")
def test_a_perfect_score_that_falls_to_chance_has_changed():
    X, y = FIRST[0], FIRST[0].a > 0
    runs = [
        importance(lambda X: X.a + 0 * X.b, each, y, scoring="roc_auc", random_state=0)
        for each in (X, X.assign(a=np.arange(800) * 0.0))
    ]
    assert drift(*runs).baseline_p_value == 0


def test_conditional_runs_must_have_the_same_named_partners():
    def run(rows, given):
        return conditional_importance(MODEL, *rows, given=given, random_state=0)

    before = run(FIRST, {"a": ["b"]})
    assert drift(before, run(SECOND, before.partners)).changed == []
    drift(run(FIRST, "auto"), run(SECOND, "auto"))
    for given in ({"a": ["c"]}, {"a": ["b", "c"]}, "auto"):
        with pytest.raises(ValueError, match="other partners"):
            drift(before, run(SECOND, given))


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
