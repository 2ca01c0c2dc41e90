"""Recursive elimination."""

import pickle

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
import real_data
from lightgbm import LGBMRegressor
from permutant import PermutationEliminator, load
from scipy import sparse
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import KFold, LeaveOneGroupOut, TimeSeriesSplit, cross_val_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.utils.estimator_checks import check_estimator

pytestmark = pytest.mark.filterwarnings(
    # LightGBM 4.5 is older than scikit-learn 1.6, which warns of it.
    "ignore:.*_more_tags:DeprecationWarning",
    "ignore:'force_all_finite' was renamed:FutureWarning",
)

RNG = np.random.default_rng(0)
X = RNG.normal(size=(400, 6))
Y = X @ [0, 3, 0, 2, 1, 0] + RNG.normal(size=400)


def fitted(X=X, y=Y, model=None, fit=None, **settings):
    settings = {"cv": 2, "random_state": 0, **settings}
    return PermutationEliminator(model or Ridge(), **settings).fit(X, y, **fit or {})


def kept(*arguments, **settings):
    return fitted(*arguments, **settings).get_support(indices=True).tolist()


@pytest.mark.filterwarnings("ignore")
def test_estimator_checks():
    check_estimator(PermutationEliminator(Ridge(), cv=2, random_state=0))


def test_the_scores_and_errors_are_those_of_cross_validation():
    cv = KFold(4, shuffle=True, random_state=0)
    found = fitted(cv=cv)
    record = found.elimination_
    assert (record.selected, found.n_features_) == (["x1", "x3", "x4"], 3)
    assert found.ranking_[[1, 3, 4]].tolist() == [1, 1, 1]
    for size, columns in {6: range(6), 3: [1, 3, 4], 2: [1, 3], 1: [1]}.items():
        scores = cross_val_score(Ridge(), X[:, columns], Y, cv=cv, scoring=record.scoring)
        assert record.scores[record.n_columns == size] == pytest.approx(scores.mean())
        assert record.columns_at(size) == [f"x{at}" for at in columns]
    # A squared normal has the variance 2.
    assert record.tolerance == pytest.approx(np.sqrt(2 / 400), rel=0.4)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"tolerance": 2}, [1, 3]),
        ({"max_features": 1}, [1]),
        ({"max_features": 5}, [1, 3, 4]),
        ({"features": {"a": [0, 1], "b": [2, 5], "c": [3], "d": [4]}}, [0, 1, 3, 4]),
        ({"features": {"a": [0, 1, 2], "b": [3], "c": [4], "d": [5]}, "max_features": 2}, [3, 4]),
        ({"features": {"a": [1, 3], "b": [3, 4], "c": [0, 2, 4, 5]}}, [1, 3, 4]),
        ({"features": [0, 1, 3, 4, 5]}, [1, 2, 3, 4]),
        ({"scoring": lambda model, X, y: -np.mean((model.predict(X) - y) ** 2)}, [1, 3, 4]),
    ],
)
def test_what_is_kept(settings, expected):
    assert kept(**settings) == expected


def test_no_step_passes_over_the_cap():
    X = RNG.normal(size=(300, 40))
    record = fitted(X, X.sum(axis=1), max_features=29).elimination_
    assert len(record.selected) == 29
    assert "max_features=29" in repr(record)


def test_one_of_many_copies_survives_beside_a_stronger_signal_and_noise():
    rng = np.random.default_rng(1)
    signals = rng.normal(size=(600, 3))
    copies = signals.repeat([8, 30, 1], axis=1) + 0.02 * rng.normal(size=(600, 39))
    X = np.hstack([copies, rng.normal(size=(600, 60))])
    found = fitted(X, signals @ [3, 0.7, 1] + rng.normal(size=600), Ridge(10))
    assert np.add.reduceat(found.support_.astype(int), [0, 8, 38, 39]).tolist() == [1, 1, 1, 0]
    assert len(found.elimination_.scores) < 20


def test_the_curve_of_a_target_of_noise_stays_at_chance():
    # Among so many columns some fit y by chance, which a score on the same rows would reward.
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(120, 400)), rng.permutation(120) % 2
    found = fitted(X, y, LogisticRegression(), scoring="roc_auc", cv=3, max_features=10)
    assert abs(found.elimination_.scores.mean() - 0.5) < 0.08
    chosen = [int(name[1:]) for name in found.elimination_.columns_at(10)]
    assert cross_val_score(LogisticRegression(), X[:, chosen], y, scoring="roc_auc").mean() > 0.7


def test_groups_stay_together_in_every_fit():
    rng, groups = np.random.default_rng(0), np.arange(400) % 20
    y = X[:, 0] + 2 * rng.normal(size=20)[groups]
    with_label = np.column_stack([X[:, 0], 10 * rng.permutation(20)[groups]])
    settings = {"model": KNeighborsRegressor(), "max_features": 1, "cv": 4}
    assert kept(with_label, y, fit={"groups": False}, **settings) == [1]
    assert fitted(with_label, y, fit={"groups": groups}, **settings).elimination_.scores.max() < -3
    with pytest.warns(UserWarning, match="may be too good|groups parameter is ignored") as warned:
        fitted(fit={"groups": groups}, cv=KFold(2))
    assert any("may be too good" in str(each.message) for each in warned)


@pytest.mark.parametrize(
    ("fit", "cv"),
    [
        ({"time": np.arange(400)}, 3),
        ({"time": np.arange(400)}, TimeSeriesSplit(2)),
        ({"groups": np.arange(400) % 3}, LeaveOneGroupOut()),
        ({}, [(np.arange(200), np.arange(200, 400))]),
    ],
)
def test_other_folds(fit, cv):
    assert kept(fit=fit, cv=cv, tolerance=0.3) == [1, 3, 4]


def test_weights_decide_in_fitting_and_scoring():
    counts = np.arange(400) % 2 == 0
    y = np.where(counts, X[:, 0], 5 * X[:, 2]) + 0.1 * X[::-1, 5]
    assert kept(y=y, fit={"sample_weight": counts * 1.0, "groups": False}) == [0]


def test_fit_arguments_follow_the_columns_that_are_left():
    codes = np.column_stack([X[:, :2], np.arange(400) * 7 % 11])
    y = np.sin(5 * codes[:, 2]) + 0.1 * X[:, 5]
    model = LGBMRegressor(n_estimators=5, min_data_per_group=5, verbose=-1, n_jobs=1)
    assert kept(codes, y, model, {"categorical_feature": [2]}, tolerance=0.05) == [2]


@pytest.mark.parametrize("convert", [sparse.csr_array, pd.DataFrame, pl.DataFrame])
def test_containers_agree(convert):
    found, expected = (fitted(each, model=LinearRegression()) for each in (convert(X), X))
    np.testing.assert_array_equal(found.ranking_, expected.ranking_)
    np.testing.assert_allclose(found.elimination_.scores, expected.elimination_.scores, rtol=1e-3)


def test_workers_agree():
    with joblib.parallel_config("threading"):
        shared = fitted(n_jobs=2)
    pd.testing.assert_frame_equal(shared.elimination_.to_frame(), fitted().elimination_.to_frame())


def test_a_pipeline_on_a_frame_with_text():
    X, y = real_data.load("wa_churn", n_rows=600)
    X = X[["female", "contract", "partner", "payment_method"]]
    found = fitted(X, y, real_data.one_hot(LogisticRegression()), max_features=1)
    pd.testing.assert_frame_equal(found.transform(X), X[["contract"]])


def test_y_among_the_columns_is_left_out():
    with pytest.warns(UserWarning, match="X holds y itself, as 'x6'"):
        assert kept(np.column_stack([X, Y])) == [1, 3, 4]


def test_the_record_is_drawn_and_saved(tmp_path):
    found = fitted()
    record, ax = found.elimination_, found.plot()
    ax.figure.canvas.draw()
    np.testing.assert_array_equal(ax.lines[0].get_data(), [record.n_columns, -record.scores])
    assert ax.lines[-1].get_xdata().tolist() == [3]
    record.save(tmp_path / "record.json")
    assert load(tmp_path / "record.json").selected == record.selected
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(found)).transform(X), X[:, [1, 3, 4]])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"tolerance": -1}, "tolerance must be"),
        ({"max_features": 0}, "max_features must be at least 1"),
        ({"max_features": 3, "features": [0, 1]}, "no room for any feature"),
        ({"scoring": ["r2"]}, "one metric"),
        ({"fit": {"groups": np.arange(400) % 2}}, "two groups"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(ValueError, match=message):
        fitted(**settings)
