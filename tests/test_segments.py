"""`segment_importance`, `row_importance` and `sensitivity`, on the swaps of `importance`."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from attribution_models import MODELS, fitted, sample
from numpy.testing import assert_allclose, assert_array_equal
from permutant import (
    drift,
    importance,
    load,
    report,
    row_importance,
    segment_importance,
    sensitivity,
)
from scipy import sparse
from sklearn.linear_model import Perceptron, Ridge
from sklearn.metrics import make_scorer, roc_auc_score
from sklearn.neighbors import NearestCentroid

ROWS = np.arange(149)
COUNTINGS = [{}, {"sample_weight": ROWS % 4, "groups": ROWS // 3}, {"time": ROWS, "n_repeats": 3}]


@pytest.mark.parametrize("name", MODELS)
def test_rows_and_segments_average_to_the_importance(name):
    (model, X, y), options = fitted(name), {"random_state": 0, **COUNTINGS[MODELS.index(name) % 3]}
    expected, weights = (
        importance(model, X, y, **options),
        options.get("sample_weight", 1 + 0 * ROWS),
    )
    rows = row_importance(model, X, y, **options)
    assert_array_equal(rows.isna().any(axis=1), weights == 0)
    assert_allclose(weights @ rows.fillna(0) / weights.sum(), expected.importances_mean, atol=1e-12)
    assert_allclose(row_importance(model, X, y, engine="callback", **options), rows, atol=1e-5)
    if weights.all():
        segments = segment_importance(model, X, y, by=ROWS % 3, **options).values()
        assert_allclose(
            [each.importances_mean for each in segments], rows.groupby(ROWS % 3).mean(), atol=1e-12
        )
        baseline = sum(each.baseline_score * each.n_rows for each in segments) / len(X)
        assert baseline == pytest.approx(expected.baseline_score)


def test_a_row_of_one_block_borrows_from_every_other():
    X, y = np.arange(8.0)[:, np.newaxis], np.arange(8.0) ** 2
    losses = (y[:, np.newaxis] - X.T) ** 2
    expected = (losses.sum(axis=1) - 8 * np.diag(losses)) / 7
    assert_allclose(row_importance(lambda X: X[:, 0], X, y)[:, 0], expected)


@pytest.mark.parametrize("options", COUNTINGS)
def test_both_ways_to_score_a_segment_agree(options):
    """R² is run for each segment. It is the squared error over the segment's variance."""
    (model, X, y), options = fitted("lightgbm"), {"by": ROWS % 3 > 0, "random_state": 0, **options}
    by_loss = segment_importance(model, X, y, **options)
    by_r2 = segment_importance(model, X, y, scoring="r2", **options)
    by_root = segment_importance(model, X, y, scoring="neg_root_mean_squared_error", **options)
    for label, each in by_loss.items():
        variance = each.baseline_score / (by_r2[label].baseline_score - 1)
        assert_allclose(by_r2[label].importances_mean * variance, each.importances_mean)
        assert by_root[label].baseline_score ** 2 == pytest.approx(-each.baseline_score)


def test_a_segment_of_nearly_all_rows_has_the_errors_of_the_whole():
    (model, *_), (X, y) = fitted("lightgbm"), sample(2000, 2)
    rows = np.arange(2000)
    for options in ({}, {"groups": rows // 20, "sample_weight": 1 + rows % 3}, {"time": rows}):
        whole = importance(model, X, y, random_state=0, **options)
        segments = segment_importance(model, X, y, by=rows == 0, random_state=0, **options)
        assert_allclose(segments[False].standard_error, whole.standard_error, rtol=0.03)
        assert np.isnan(segments[True].standard_error).all()
        assert segments.differences()["p_value"].isna().all()


def test_only_real_differences_are_found():
    X, _ = sample(3000, 0)
    X["side"] = pd.Categorical(
        np.where(X.pop("b") % 0.1 > 0.05, "right", "left"), ["right", "left"]
    )

    def model(X):
        return X["a"] + X["c"] * (X["side"] == "left")

    y = model(X) + np.random.default_rng(1).normal(size=3000)
    result = segment_importance(model, X, y, by="side", features=["a", "c", "d"], random_state=0)
    found = result.differences()
    assert list(result) == ["right", "left"]
    assert found["differs"].tolist() == [False, True, False] * 2
    assert found["lower"][4] < 2 < found["upper"][4]
    assert (found["lower"] * found["upper"] > 0)[found["p_value"] < 0.05].all()
    assert "is 1 clear difference" in repr(result)
    assert ("c in left" in repr(result), "c in right" in repr(result)) == (True, False)
    assert "'c' matters more for segment 'left'" in " ".join(report(model, X, y, by="side").summary)


def test_small_segments_that_miss_a_features_rare_values_do_not_differ():
    rng, n_flagged = np.random.default_rng(0), 0
    for _ in range(30):
        X = rng.lognormal(sigma=1.5, size=(1000, 2))
        y, by = X.sum(axis=1) + rng.normal(size=1000), rng.integers(20, size=1000)
        result = segment_importance(lambda X: X.sum(axis=1), X, y, by=by, random_state=rng)
        n_flagged += result.differences()["differs"].any()
    assert n_flagged <= 3


@pytest.mark.parametrize("scoring", [None, "r2"])
def test_each_output_is_scored_as_if_it_were_alone(scoring):
    X, y = sample(200, 0)
    Y, seeded = (
        pd.DataFrame({"u": y, "v": X["d"] + 0.1 * y}),
        {"scoring": scoring, "random_state": 0},
    )
    result = segment_importance(Ridge().fit(X, Y), X, Y, by="output", **seeded)
    for name in Y:
        alone = importance(Ridge().fit(X, Y[name]), X, Y[name], **seeded)
        assert_allclose(
            result[name].to_frame().iloc[:, 1:], alone.to_frame().iloc[:, 1:], atol=1e-9
        )


def test_a_metric_in_python_is_scored_within_each_segment():
    model, X, y = fitted("boosting")
    own = make_scorer(lambda y, p: roc_auc_score(y, p), response_method="decision_function")
    options = {"by": ROWS % 2, "features": ["a"], "n_repeats": 1, "random_state": 0}
    first, second = (
        segment_importance(model, X, y, scoring=each, **options) for each in (own, "roc_auc")
    )
    assert first[1].baseline_score == pytest.approx(
        roc_auc_score(y[1::2], model.decision_function(X[1::2]))
    )
    assert_allclose(first.differences()["difference"], second.differences()["difference"])
    with pytest.raises(ValueError, match=r"segment 0: .*only one class.*neg_brier_score"):
        segment_importance(model, X, y, by="class", scoring="roc_auc")


def test_labels_are_taken_as_users_hold_them():
    model, X, y = fitted("lightgbm")
    days = pd.to_datetime(["2024-02-01", "2024-01-01", None])[ROWS % 3]
    for by, labels in [
        (pd.qcut(ROWS, 2), ["(-0.001, 74.0]", "(74.0, 148.0]"]),
        (pl.Series([None, "b", "a"] * 50)[1:], ["a", "b", "missing"]),
        ([1.5, np.nan] * 74 + [0], [0, 1.5, "missing"]),
        (pl.Series(["b", "a"] * 75, dtype=pl.Categorical)[1:], ["a", "b"]),
        (pl.DataFrame({"by": ["a", "b"] * 75}, {"by": pl.Enum(["b", "a"])})[1:], ["b", "a"]),
        (pl.Series([2**60, 2**60 + 1, None] * 50)[1:], [2**60, 2**60 + 1, "missing"]),
        (pd.array([2**60, 2**60 + 1, None] * 50, "Int64")[1:], [2**60, 2**60 + 1, "missing"]),
        (pd.Categorical([2, 1, None] * 50, [2, 1])[1:], [2, 1, "missing"]),
        (np.float32([0.1, 0.2])[ROWS % 2], [0.1, 0.2]),
        (["missing", None, "z", np.str_("z")] * 37 + ["z"], ["missing", "z"]),
        ((ROWS % 2 * 3600 * 10**9).astype("m8[ns]"), ["0:00:00", "1:00:00"]),
        (days, ["2024-01-01", "2024-02-01", "missing"]),
    ]:
        result = segment_importance(model, X, y, by=by, sample_weight=ROWS > 0)
        assert list(result) == labels
        assert sum(each.n_rows for each in result.values()) == 148
    assert result[days[0]] is result[labels[1]]


@pytest.mark.parametrize("weights", [None, ROWS % 5])
def test_labels_in_another_order_than_the_rows_are_refused(weights):
    model, X, y = fitted("lightgbm")
    by, options = pd.Series(ROWS // 50, X.index), {"sample_weight": weights, "random_state": 0}
    with pytest.raises(ValueError, match=r"by\.loc\[X\.index\]"):
        segment_importance(model, X, y, by=by[::-1], **options)
    expected = repr(segment_importance(model, X, y, by=by.to_numpy(), **options))
    for same in (by, by.set_axis(ROWS + 1000)):
        assert repr(segment_importance(model, X, y, by=same, **options)) == expected


@pytest.mark.parametrize("method", [segment_importance, report])
def test_a_segment_of_one_row_is_saved_and_said_to_be_untested(method, tmp_path):
    result = method(*fitted("lightgbm"), by=ROWS == 0, random_state=0)
    result.save(tmp_path / "result.json")
    assert str(load(tmp_path / "result.json")) == str(result)
    text = " ".join(str(result).split())
    assert "no interval or test" in text or "differ could not be tested" in text
    assert "No segment clearly differs" not in text
    assert "No clear difference" not in text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "z"}, "not a column"),
        ({"by": "e"}, "nothing to compare"),
        ({"by": "a"}, "300 segments"),
        ({"by": [0, 1]}, "X has 300 rows"),
        ({"by": None}, "by must be"),
        ({"by": "output"}, "several columns"),
        ({"by": "a", "scoring": ["r2"]}, "one metric"),
        ({"by": "a", "n_repeats": 16}, "n_repeats"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        segment_importance(fitted("lightgbm")[0], *sample(300, 0), **options)


def test_rows_come_in_the_container_of_x():
    X, y = sample(100, 0)
    X = X.where(X > 1, 0).set_index(np.arange(100) * 2)
    model = Ridge().fit(X.to_numpy(), y)
    expected = row_importance(model, X.to_numpy(), y, random_state=0)
    found = row_importance(model, sparse.csc_matrix(X), y, random_state=0)
    assert type(found) is sparse.csc_matrix
    assert_allclose(found.toarray(), expected, atol=1e-12)
    model.fit(X, y)
    frame = pd.DataFrame(expected, X.index, X.columns)
    pd.testing.assert_frame_equal(row_importance(model, X, y, random_state=0), frame)
    found = row_importance(
        model, pl.DataFrame(X.to_dict("list")), y, features=["d", "a"], random_state=0
    )
    assert found.columns == ["d", "a"]
    assert_allclose(found, expected[:, [3, 0]], atol=1e-12)
    with pytest.raises(ValueError, match="not a mean of one loss"):
        row_importance(model, X, y, scoring="r2")


@pytest.mark.parametrize("name", ["lightgbm", "boosting", "xgboost", "mixing pipeline"])
def test_sensitivity_is_the_importance_against_the_models_own_output(name):
    (model, X, _), options = fitted(name), {"random_state": 0, **COUNTINGS[1]}
    predict = getattr(model, "predict_proba", model.predict)
    expected = importance(predict, X, predict(X), scoring="neg_mean_squared_error", **options)
    assert_allclose(sensitivity(model, X, **options).interval(), expected.interval(), atol=1e-6)


def test_sensitivity_reads_scores_or_labels_without_probabilities():
    _, X, y = fitted("logistic")
    model = Perceptron().fit(X, y > 0)
    expected = 2 * model.coef_[0] ** 2 * X.var()
    assert_allclose(sensitivity(model, X, random_state=0).importances_mean, expected, rtol=0.2)
    predict = NearestCentroid().fit(X := X.drop(columns="e"), np.array(list("pqr"))[y]).predict
    expected = importance(predict, X, predict(X), scoring="accuracy", random_state=0)
    assert_allclose(sensitivity(predict, X, random_state=0).importances, expected.importances)


def test_drift_compares_sensitivities():
    (model, *_), (before, _), (after, _) = fitted("lightgbm"), sample(1000, 2), sample(1000, 3)
    runs = [sensitivity(model, X, random_state=0) for X in (before, after.assign(d=after["d"] / 3))]
    assert drift(*runs).changed[0] == "d"
    assert "Baseline" not in repr(drift(*runs)) + repr(runs[0])
    with pytest.raises(ValueError, match="different questions"):
        drift(importance(*fitted("lightgbm")), runs[0])
