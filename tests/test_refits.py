"""Cross-validation, relearning, training variation and ranges, against loops written by hand."""

import pickle

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
import sensors
from checks import assert_close, friedman
from permutant import (
    cv_importance,
    importance,
    learner_importance,
    refit_importance,
    reliance_range,
)
from permutant._metrics import binding
from scipy import sparse, stats
from sklearn import config_context
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import ExtraTreesRegressor, VotingRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import make_scorer, mean_squared_error, median_absolute_error
from sklearn.model_selection import (
    GridSearchCV,
    KFold,
    LeaveOneOut,
    RepeatedKFold,
    ShuffleSplit,
    TimeSeriesSplit,
    cross_val_score,
)
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

X, Y, X_TEST, Y_TEST = friedman(n_rows=800)
WEIGHTS = np.random.default_rng(0).uniform(0.1, 3, len(Y))
GROUPS = np.arange(len(Y)) // 10
FOLDS = KFold(4, shuffle=True, random_state=0)


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
@pytest.mark.parametrize(
    "cv", [FOLDS, TimeSeriesSplit(3), ShuffleSplit(4, test_size=0.3, random_state=0)]
)
def test_each_fold_is_importance_on_its_held_out_rows(cv, weights):
    keywords = {"sample_weight": weights, "random_state": 0}
    found, expected = cv_importance(Ridge(), X, Y, cv=cv, **keywords), []
    for train, test in cv.split(X, Y):
        fitting, scoring = (None, None) if weights is None else (weights[train], weights[test])
        model = Ridge().fit(X[train], Y[train], fitting)
        result = importance(model, X[test], Y[test], sample_weight=scoring, random_state=0)
        expected.append(result.importances_mean)
    assert_close(found.importances, np.transpose(expected))
    assert_close(found.importances_mean, np.mean(expected, axis=0))
    assert (found.engine, found.n_repeats) == ("linear", 7)
    assert_close(found.standard_error, found.sampling_error + found.training_error)
    listed = cv_importance(Ridge(), X, Y, cv=cv.split(X, Y), **keywords)
    np.testing.assert_array_equal(listed.importances, found.importances)


def test_repeated_folds_do_not_count_a_row_twice():
    once, often = (
        cv_importance(Ridge(), X, Y, cv=RepeatedKFold(n_repeats=count), random_state=0)
        for count in (1, 6)
    )
    assert often.sampling_error[3] == pytest.approx(once.sampling_error[3], rel=0.3)


@pytest.mark.parametrize("method", [cv_importance, refit_importance])
def test_sorted_rows_give_the_answer_of_shuffled_ones(method):
    order = np.argsort(X[:, 3])
    shuffled, ordered = (
        method(KNeighborsRegressor(), X[rows], Y[rows], random_state=0)
        for rows in (slice(None), order)
    )
    assert ordered.importances_mean[3] == pytest.approx(shuffled.importances_mean[3], rel=0.2)


class Spy(Ridge):
    seen = ()

    def fit(self, X, y, sample_weight=None):
        Spy.seen += ((X, sample_weight),)
        return super().fit(X, y, sample_weight)


def test_an_integer_keeps_groups_together_and_classes_in_every_fold():
    Spy.seen = ()
    cv_importance(Spy(), np.column_stack([GROUPS, X]), Y, groups=GROUPS)
    assert len(Spy.seen) == 5
    assert all(set(np.bincount(rows[:, 0].astype(int))) == {0, 10} for rows, _ in Spy.seen)
    rare = np.where(np.arange(len(Y)) < 5, "rare", "usual")
    assert cv_importance(LogisticRegression(), X, rare, scoring="roc_auc").importances.any()


@pytest.mark.parametrize(
    "wrap",
    [
        lambda spy: make_pipeline(StandardScaler(), make_pipeline(spy)),
        lambda spy: TransformedTargetRegressor(make_pipeline(spy)),
        lambda spy: GridSearchCV(spy, {"alpha": [1]}, cv=2),
    ],
)
def test_weights_reach_the_final_model_by_position(wrap):
    Spy.seen, index = (), np.random.default_rng(0).permutation(len(Y))
    cv_importance(
        wrap(Spy()), X, pd.Series(Y, index), cv=FOLDS, sample_weight=pd.Series(WEIGHTS, index)
    )
    np.testing.assert_array_equal(Spy.seen[-1][1], WEIGHTS[list(FOLDS.split(X))[-1][0]])


def test_weights_follow_metadata_routing():
    expected = cv_importance(Ridge(), X, Y, sample_weight=WEIGHTS, random_state=0)
    with config_context(enable_metadata_routing=True):
        routed = make_pipeline(Ridge().set_fit_request(sample_weight=True))
        found = cv_importance(routed, X, Y, sample_weight=WEIGHTS, random_state=0)
    assert_close(found.importances, expected.importances)


SCORERS = {
    "r2": "r2",
    "median": make_scorer(median_absolute_error, greater_is_better=False),
    "own": lambda model, X, y: -np.abs(model.predict(X) - y).mean(),
}


@pytest.mark.parametrize("container", [np.asarray, pd.DataFrame, pl.DataFrame, sparse.coo_array])
def test_dropping_equals_cross_val_score(container):
    model, groups = Ridge(tol=1e-12), {"pair": [0, 3], "one": [4]}
    found = refit_importance(model, container(X), Y, cv=FOLDS, scoring=SCORERS, features=groups)
    for name, scorer in SCORERS.items():
        full, *reduced = (
            cross_val_score(model, each, Y, cv=FOLDS, scoring=scorer)
            for each in (X, np.delete(X, [0, 3], 1), np.delete(X, 4, 1))
        )
        assert_close(found[name].importances, full - np.array(reduced), 1e-6)
        assert found[name].baseline_score == pytest.approx(full.mean())


def test_a_drops_sampling_error_is_that_of_the_rows_losses():
    found, changes = refit_importance(Ridge(), X, Y, cv=FOLDS, random_state=0), []
    for train, test in FOLDS.split(X):
        full, reduced = (
            (Ridge().fit(each[train], Y[train]).predict(each[test]) - Y[test]) ** 2
            for each in (X, np.delete(X, 3, 1))
        )
        changes.extend(reduced - full)
    assert found.sampling_error[3] == pytest.approx(stats.sem(changes), rel=0.15)
    assert np.isnan(found.shuffle_error).all()


def test_four_sensors_dropped():
    found = refit_importance(
        sensors.forest(2, 40), *sensors.four_sensors(), random_state=0, n_jobs=2
    )
    sensors.assert_within_sampling_error(found, [0.183, -0.001, 0.265, 0.004])
    assert (found.p_values() < 0.05).tolist() == [True, False, True, False]


def test_four_sensors_over_five_seeds():
    parts = sensors.split(*sensors.four_sensors())
    found = learner_importance(
        sensors.forest(2), *parts, n_refits=5, resample=False, random_state=0, n_jobs=2
    )
    shares = found.fit_importances[0] / found.fit_importances[:2].sum(axis=0)
    assert len(set(shares)) == 5
    assert 0.70 < shares.min() < shares.max() < 0.81


def test_four_sensors_range():
    X_train, y_train, X, y = sensors.split(*sensors.four_sensors())
    model = sensors.forest(2, 40).fit(X_train, y_train)
    found = reliance_range(
        [model], X, y, train=(X_train, y_train), tolerance=0.25, n_refits=2, random_state=0
    )
    assert (found.lowest[0], found.highest[0]) == pytest.approx((0, 8), abs=0.6)
    assert found.lowest_model[0] == "models[0] without 'x0'"
    assert found.highest_model[0] == "models[0] without 'x1'"
    assert "covers only the models tried" in " ".join(repr(found).split())


COPIES = np.random.default_rng(0).uniform(-1, 1, (4000, 1)).repeat(2, axis=1)


@pytest.mark.parametrize("method", ["drop", "permute", "condition"])
def test_a_copy_stands_in_after_a_refit(method):
    model = make_pipeline(PolynomialFeatures(), LinearRegression())
    found = refit_importance(model, COPIES, COPIES[:, 0] ** 2, method=method, random_state=0)
    assert np.abs(found.importances_mean).max() < 0.01


@pytest.mark.parametrize("method", ["drop", "permute", "condition"])
def test_a_refit_loses_what_only_the_feature_has(method):
    driver, own, other, noise = np.random.default_rng(0).normal(size=(4, 4000))
    X, y = np.column_stack([driver, driver + 0.5 * own, other]), driver + own + other + noise
    found = refit_importance(Ridge(), X, y, method=method, random_state=0)
    sensors.assert_within_sampling_error(found, [0.2, 1, 1])


def test_the_range_of_the_copies_leaves_out_a_poor_model():
    models = {
        "left": lambda X: X[:, 0] ** 2,
        "both": lambda X: X[:, 0] * X[:, 1],
        "right": lambda X: X[:, 1] ** 2,
        "poor": lambda X: 5 * X[:, 0],
    }
    scoring = ["neg_mean_squared_error", "r2"]
    found = reliance_range(models, COPIES, COPIES[:, 0] ** 2, scoring=scoring, random_state=0)
    for result in found.values():
        assert result.accepted.tolist() == [True, True, True, False]
        assert (result.lowest_model, result.highest_model) == (["right", "left"], ["both"] * 2)
    np.testing.assert_allclose(
        found[scoring[0]].to_frame()[["lowest", "highest"]], [[0, 14 / 45]] * 2, atol=0.02
    )


def test_training_variation_joins_the_sampling_error():
    found = learner_importance(Ridge(), X, Y, X_TEST, Y_TEST, random_state=0)
    fixed = importance(Ridge().fit(X, Y), X_TEST, Y_TEST, random_state=0)
    assert_close(found.importances, fixed.importances)
    assert_close(found.sampling_error, fixed.standard_error)
    assert_close(found.training_error, found.fit_importances.std(axis=1, ddof=1))
    assert_close(found.standard_error, np.hypot(found.sampling_error, found.training_error))
    rng, spread = np.random.default_rng(1), []
    for rows in rng.integers(len(Y), size=(200, len(Y))):
        model = Ridge().fit(X[rows], Y[rows])
        spread.append(importance(model, X_TEST, Y_TEST, random_state=0).importances_mean[3])
    assert found.training_error[3] == pytest.approx(np.std(spread), rel=0.4)
    for ends in (found._answer.interval(0.95), found.bootstrap(random_state=0).interval):
        assert 3.6 < np.diff(ends[3]) / found.standard_error[3] < 5
    ratio = found.ratio()
    assert (ratio.standard_error > fixed.ratio().standard_error).all()
    assert_close(ratio.sampling_error[3], found.sampling_error[3] / -found.baseline_score)


def run(method, model, **keywords):
    if method is learner_importance:
        return method(model, X, Y, X_TEST, Y_TEST, n_refits=3, **keywords).fit_importances
    if method is reliance_range:
        return method([model], X_TEST, Y_TEST, train=(X, Y), n_refits=2, **keywords).importances
    return method(model, X, Y, cv=3, **keywords).importances


@pytest.mark.parametrize("seed", [None, np.random.RandomState(0)], ids=["unseeded", "generator"])
@pytest.mark.parametrize(
    "method", [cv_importance, refit_importance, learner_importance, reliance_range]
)
def test_one_seed_gives_one_result_and_leaves_the_estimator_alone(method, seed):
    model = make_pipeline(StandardScaler(copy=False), ExtraTreesRegressor(3, random_state=seed))
    model.fit(X.copy(), Y)
    before = pickle.dumps((model, X, Y))
    serial = run(method, model, random_state=0)
    np.testing.assert_array_equal(run(method, model, random_state=0, n_jobs=2), serial)
    assert (run(method, model, random_state=1) != serial).any()
    assert pickle.dumps((model, X, Y)) == before


@pytest.mark.parametrize("backend", ["multiprocessing", "threading", "sequential"])
@pytest.mark.filterwarnings("ignore:.*fork")
def test_any_joblib_backend_gives_the_same_result(backend):
    expected = run(refit_importance, Ridge(), random_state=0)
    with joblib.parallel_config(backend):
        assert_close(run(refit_importance, Ridge(), random_state=0, n_jobs=2), expected)


class Fussy(Ridge):
    def fit(self, X, y):
        if "c" not in X:
            raise LookupError("I need c")
        return super().fit(X, y)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_a_failing_fit_raises_its_own_error_with_its_fold_and_feature(n_jobs):
    # Among workers, any fold may fail first.
    fold = "1" if n_jobs == 1 else "[1-5]"
    with pytest.raises(LookupError, match=rf"I need c\n.*fold {fold} without 'c'"):
        refit_importance(Fussy(), pd.DataFrame(X, columns=list("abcdef")), Y, n_jobs=n_jobs)


def test_one_fold_has_no_interval():
    found = cv_importance(Ridge(), X, Y, cv=ShuffleSplit(1))
    with pytest.warns(UserWarning, match="one fold shows no variation"):
        assert np.isnan(found.interval()).all()


@pytest.mark.parametrize("method", [cv_importance, refit_importance])
def test_tiny_folds_still_give_intervals(method):
    found = method(Ridge(), X[:20], Y[:20], scoring=SCORERS, random_state=0)
    assert all(
        np.isfinite(each.to_frame()[["lower", "upper"]]).all(axis=None) for each in found.values()
    )


def test_progress_counts_fits(capsys):
    refit_importance(Ridge(), X, Y, progress=True)
    assert "100%" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: cv_importance(np.sum, X, Y), TypeError, "can be fitted again"),
        (lambda: cv_importance(Ridge, X, Y), TypeError, "Pass an instance"),
        (lambda: cv_importance(Ridge(), X, Y, params=[1]), TypeError, "params must be a dict"),
        (lambda: cv_importance(Ridge(), X, Y, cv=1), ValueError, "cv must be between"),
        (lambda: cv_importance(Ridge(), X, Y, cv="five"), TypeError, "cv must be"),
        (lambda: cv_importance(Ridge(), X, Y, cv=[]), ValueError, "cv must give"),
        (lambda: cv_importance(Ridge(), X, Y, cv=LeaveOneOut()), ValueError, "1 test rows"),
        (lambda: cv_importance(Ridge(), X, Y, cv=[([0, 1], [1, 2])]), ValueError, "also trains"),
        (lambda: cv_importance(Ridge(), X, Y, cv=[([0, 1], [999])]), ValueError, "not a pair"),
        (lambda: cv_importance(Ridge(), X, Y, groups=[1]), ValueError, "groups has shape"),
        (
            lambda: cv_importance(KNeighborsRegressor(), X, Y, sample_weight=WEIGHTS),
            TypeError,
            "KNeighborsRegressor.fit does not take",
        ),
        (lambda: refit_importance(Ridge(), X, Y, method="zero"), ValueError, "method must be"),
        (lambda: refit_importance(Ridge(), X, Y, n_bins=4), ValueError, "for method='condition'"),
        (lambda: refit_importance(Ridge(), X, Y, scoring=mean_squared_error), ValueError, "Wrap"),
        (lambda: learner_importance(Ridge(), X[:, :2], Y, X, Y), ValueError, "X_train must have"),
        (lambda: learner_importance(Ridge(), X, Y[1:], X, Y), ValueError, "training rows, y has"),
        (lambda: learner_importance(Ridge(), X, Y, X, Y, n_refits=10**9), ValueError, "n_refits"),
        (lambda: reliance_range([], X, Y), ValueError, "models is empty"),
        (lambda: reliance_range([np.sum, Ridge()], X, Y), ValueError, r"models\[1\].*not fitted"),
        (lambda: reliance_range([np.sum], X, Y, tolerance=-1), ValueError, "tolerance"),
        (lambda: reliance_range([np.sum], X, Y, train=X), TypeError, "train must be a pair"),
        (lambda: reliance_range([np.sum], X, Y, train=(X, Y)), TypeError, "none of the models"),
    ],
)
def test_bad_input(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_a_frozen_model_is_neither_fitted_again_nor_changed():
    frozen = pytest.importorskip("sklearn.frozen")
    forest = ExtraTreesRegressor(2, n_jobs=2).fit(X, Y)
    with pytest.raises(TypeError, match="fitted again"):
        cv_importance(frozen.FrozenEstimator(forest), X, Y)
    before = forest.get_params()
    voting = VotingRegressor([("old", frozen.FrozenEstimator(forest)), ("new", Ridge())])
    learner_importance(voting, X, Y, X_TEST, Y_TEST, n_refits=2, n_jobs=1)
    assert forest.get_params() == before


def test_a_class_that_training_lacks_has_a_probability_of_zero():
    y, (train, test) = np.digitize(Y, [12, 16]), np.split(np.arange(len(Y)), 2)
    y[test[:5]] = 3
    chances = LogisticRegression().fit(X[train], y[train]).predict_proba(X[test])
    expected = ((np.pad(chances, [(0, 0), (0, 1)]) - np.eye(4)[y[test]]) ** 2).sum(axis=1).mean()
    found = cv_importance(LogisticRegression(), X, y, cv=[(train, test)])
    assert found.baseline_score == pytest.approx(-expected)


def test_rows_that_no_fold_uses_are_left_alone():
    broken, cv = np.vstack([X, np.full(6, np.nan)]), list(FOLDS.split(X))
    found = cv_importance(Ridge(), broken, np.r_[Y, 0], cv=cv, random_state=0)
    assert_close(
        found.standard_error, cv_importance(Ridge(), X, Y, cv=cv, random_state=0).standard_error
    )


def test_a_folds_fits_share_the_check_of_the_metric(monkeypatch):
    check, calls = binding._score_in_sklearn, []
    monkeypatch.setattr(binding, "_score_in_sklearn", lambda *args: calls.append(1) or check(*args))
    result = refit_importance(Ridge(), X, pd.Series(Y), cv=FOLDS, scoring="r2", features=[0, 3])
    assert len(calls) == FOLDS.n_splits
    full, *rest = (
        cross_val_score(Ridge(), np.delete(X, dropped, axis=1), Y, cv=FOLDS)
        for dropped in ([], 0, 3)
    )
    assert_close(result.importances, full - np.array(rest))


def test_a_later_fit_with_bad_probabilities_is_still_refused():
    class Overconfident(LogisticRegression):
        def predict_proba(self, given):
            return super().predict_proba(given) * (1 if given.shape[1] == X.shape[1] else 5)

    with pytest.raises(ValueError, match="greater than 1"):
        refit_importance(Overconfident(), X, np.median(Y) < Y, scoring="neg_brier_score")
