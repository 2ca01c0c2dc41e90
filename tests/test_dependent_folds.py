"""The methods that refit, on rows in groups or in time."""

import numpy as np
import permutant
import pytest
from permutant import cv_importance, learner_importance, refit_importance
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import make_scorer
from sklearn.model_selection import KFold, LeaveOneGroupOut, TimeSeriesSplit

SITES = np.repeat(np.arange(10), 80)


def sites(seed=0, groups=SITES, site_noise=0.0):
    """Draw a column that is constant at a site, one that varies, and one that is null."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(len(groups), 3))
    X[:, 0], luck = rng.normal(size=(2, groups.max() + 1))[:, groups]
    return X, 3 * X[:, 0] + X[:, 1] + site_noise * luck + 0.3 * rng.normal(size=len(groups))


def own_squared_error(y, predicted):
    return np.mean((y - predicted) ** 2)


def opaque(model, X, y):
    return -own_squared_error(y, model.predict(X))


class Spy(RegressorMixin, BaseEstimator):
    """Notes the first column of each training set."""

    seen = []  # noqa: RUF012

    def fit(self, X, y):
        Spy.seen.append(X[:, 0])
        self.inner_ = Ridge().fit(X, y)
        return self

    def predict(self, X):
        return self.inner_.predict(X)


@pytest.fixture
def seen():
    Spy.seen.clear()
    return Spy.seen


@pytest.mark.parametrize(
    "scoring", [None, make_scorer(own_squared_error, greater_is_better=False), opaque]
)
@pytest.mark.parametrize("cv", [LeaveOneGroupOut(), 5])
def test_a_column_that_is_constant_in_a_fold_keeps_its_importance(cv, scoring):
    X, y = sites()
    found = cv_importance(Ridge(), X, y, cv=cv, groups=SITES, scoring=scoring, random_state=0)
    # Donors come from the nine other sites.
    assert found.importances_mean[0] == pytest.approx(2 * 9 * X[::80, 0].var(ddof=1), rel=0.1)
    assert found.importances_mean[1] == pytest.approx(2, rel=0.15)
    lower, upper = found.interval()[0]
    assert lower < 2 * 9 < upper
    assert found.row_dependence == "groups"


def test_folds_that_follow_sites_need_no_groups_to_keep_it():
    X, y = sites()
    folds = list(LeaveOneGroupOut().split(X, y, SITES))
    found = cv_importance(Ridge(), X, y, cv=folds, groups=False, random_state=0)
    assert found.importances_mean[0] == pytest.approx(2 * 9 * X[:, 0].var(), rel=0.1)


@pytest.mark.parametrize("cv", [5, TimeSeriesSplit(4)])
def test_a_trend_keeps_its_importance_in_stretches_of_time(cv):
    rng = np.random.default_rng(0)
    time = np.linspace(0, 1, 1000)
    X = np.column_stack([time, rng.normal(size=1000)])
    y = 3 * time + 0.1 * rng.normal(size=1000)
    found = cv_importance(Ridge(1e-6), X, y, cv=cv, time=time, random_state=0)
    assert found.importances_mean[0] == pytest.approx(2 * 9 / 12, rel=0.2)


def test_an_integer_cv_holds_out_whole_stretches_of_time(seen):
    rng = np.random.default_rng(0)
    days = rng.permutation(np.repeat(np.arange(50), 4))
    X = np.column_stack([days, rng.normal(size=200)])
    cv_importance(Spy(), X, X[:, 1], time=days, n_jobs=1, random_state=0)
    held_out = [sorted(set(range(50)) - set(each)) for each in seen]
    assert held_out == np.arange(50).reshape(5, 10).tolist()


@pytest.mark.parametrize("method", [cv_importance, refit_importance])
@pytest.mark.parametrize("cv", [5, KFold(5)])
def test_the_order_check_widens_errors_and_moves_no_estimate(method, cv, tmp_path):
    X, y = sites(groups=np.repeat(np.arange(40), 20), site_noise=1)
    checked, plain = (
        method(Ridge(), X, y, cv=cv, groups=groups, random_state=0) for groups in (None, False)
    )
    np.testing.assert_array_equal(checked.importances, plain.importances)
    np.testing.assert_allclose(checked.independent_error, plain.standard_error)
    assert (checked.standard_error >= plain.standard_error * (1 - 1e-9)).all()
    if cv == 5:
        assert checked.standard_error[0] > 1.5 * plain.standard_error[0]
    checked.save(tmp_path / "result.json")
    loaded = permutant.load(tmp_path / "result.json")
    np.testing.assert_array_equal(loaded.interval(), checked.interval())
    assert str(loaded) == str(checked)


@pytest.mark.parametrize("method", [cv_importance, refit_importance])
@pytest.mark.parametrize("strength", [3, 0.3])
def test_intervals_over_grouped_folds_cover(method, strength):
    groups, results = np.repeat(np.arange(30), 10), []
    for seed in range(60):
        X, y = sites(seed, groups, site_noise=1)
        y += (strength - 3) * X[:, 0]
        results.append(method(Ridge(), X, y, groups=groups, random_state=seed, n_jobs=1))
    truth = np.mean([each.importances_mean for each in results], axis=0)
    lower, upper = np.transpose([each.interval() for each in results], (2, 0, 1))
    assert ((lower <= truth) & (truth <= upper)).mean(axis=0).min() >= 0.88


@pytest.mark.parametrize("declared", ["train_groups", "train_time", None])
def test_refits_resample_rows_that_belong_together(declared, seen):
    groups = np.repeat(np.arange(48), 25)
    X, y = sites(groups=groups, site_noise=1)
    keywords = {declared: groups} if declared else {}
    learner_importance(Spy(), X, y, *sites(1), n_refits=3, n_jobs=1, random_state=0, **keywords)
    counts = np.array([[np.sum(each == value) for value in X[::25, 0]] for each in seen[1:]])
    assert (counts % 25 == 0).all()
    assert (counts != 25).any(axis=1).all()


def test_groups_false_also_resamples_single_training_rows(seen):
    X, y = sites()
    learner_importance(Spy(), X, y, X, y, n_refits=2, groups=False, n_jobs=1, random_state=0)
    assert (np.unique(seen[1], return_counts=True)[1] % 10).any()


def test_a_site_with_odds_of_its_own_is_not_taken_for_a_shifted_model():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(8), 300)
    X = rng.normal(size=(len(groups), 2))
    y = X[:, 0] + rng.normal(size=8)[groups] + rng.logistic(size=len(groups)) > 0
    found, plain = (
        cv_importance(
            LogisticRegression(),
            X,
            y,
            cv=LeaveOneGroupOut(),
            groups=groups,
            scoring=scoring,
            random_state=0,
        )
        for scoring in (None, "neg_brier_score")
    )
    np.testing.assert_allclose(found.importances, plain.importances, atol=1e-12)


def test_training_groups_of_the_wrong_length_are_named():
    X, y = sites()
    with pytest.raises(ValueError, match="For the training rows, groups has shape"):
        learner_importance(Ridge(), X, y, X, y, train_groups=SITES[1:])


def test_boosted_trees_get_half_the_training_error():
    class Hidden(HistGradientBoostingRegressor):
        """The same model, from no library that is known."""

    X, y = sites()
    known, hidden = (
        cv_importance(kind(max_iter=5), X, y, groups=False, n_jobs=1, random_state=0)
        for kind in (HistGradientBoostingRegressor, Hidden)
    )
    np.testing.assert_allclose(known.training_error, hidden.training_error / 2, rtol=1e-5)
