"""Refits train the user's model: with its fit arguments, its groups, its seeds and its threads."""

import pickle

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoost, CatBoostClassifier, CatBoostRegressor, Pool
from checks import assert_close
from lightgbm import LGBMRegressor, early_stopping
from permutant import (
    PermutationSelector,
    cv_importance,
    learner_importance,
    refit_importance,
    reliance_range,
    report,
)
from sklearn import config_context
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.ensemble import VotingRegressor
from sklearn.linear_model import LassoCV, Ridge
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_validate
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBRegressor

pytestmark = pytest.mark.filterwarnings(
    "ignore::UserWarning:lightgbm",
    # LightGBM 4.5 is older than scikit-learn 1.6, which warns of it.
    "ignore:.*_more_tags:DeprecationWarning",
    "ignore:'force_all_finite' was renamed:FutureWarning",
)

FOLDS = KFold(2, shuffle=True, random_state=0)
QUIET = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}


def shops(seed):
    rng = np.random.default_rng(seed)
    price, noise, error = rng.normal(size=(3, 300))
    shop = rng.integers(8, size=300)
    X = pd.DataFrame({"price": price, "shop": shop, "noise": noise})
    return X, price + 2 * (shop % 2) + error / 2


X, Y = shops(0)
X_VALID, Y_VALID = shops(1)
GROUPS = np.arange(len(Y)) // 10


def catboost(**settings):
    return CatBoostRegressor(**{"iterations": 8, "depth": 3, **QUIET, **settings})


def lightgbm(**settings):
    small = {"n_estimators": 8, "min_data_per_group": 5, "num_leaves": 4}
    return LGBMRegressor(**{"verbose": -1, "n_jobs": 1, **small, **settings})


def assert_drops_as_by_hand(found, fit, X=X):
    """`fit` returns a model for some rows of some columns."""

    def scores(table):
        return [
            r2_score(Y[test], fit(table.iloc[train], Y[train]).predict(table.iloc[test]))
            for train, test in FOLDS.split(X)
        ]

    reduced = [scores(X.drop(columns=column)) for column in X]
    assert_close(found.importances, scores(X) - np.array(reduced), 1e-6)


def drop(model, X=X, **keywords):
    return refit_importance(model, X, Y, cv=FOLDS, scoring="r2", **keywords)


def shop_position(table):
    return [at for at, name in enumerate(table) if name == "shop"]


WRAPPERS = {
    "alone": (lambda model: model, ""),
    "pipeline": (
        lambda model: Pipeline([("first", "passthrough"), ("last", model)]),
        "last__",
    ),
    "search": (lambda model: GridSearchCV(model, {"learning_rate": [0.3]}, cv=2), ""),
    "target": (TransformedTargetRegressor, ""),
}


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize(
    ("booster", "name"), [(catboost, "cat_features"), (lightgbm, "categorical_feature")]
)
def test_categorical_columns_from_the_fitted_model_or_from_params(wrapper, booster, name):
    wrap, prefix = WRAPPERS[wrapper]

    def fit(table, y):
        return wrap(booster()).fit(table, y, **{prefix + name: shop_position(table)})

    fitted = fit(X, Y)
    before = pickle.dumps(fitted)
    found = drop(fitted)
    assert_drops_as_by_hand(found, fit)
    assert pickle.dumps(fitted) == before
    passed = drop(wrap(booster()), params={prefix + name: [1]})
    assert_close(passed.importances, found.importances)


@pytest.mark.parametrize(
    ("booster", "name"), [(catboost, "cat_features"), (lightgbm, "categorical_feature")]
)
def test_recorded_columns_are_found_by_name(booster, name):
    def fit(table, y):
        return booster().fit(table, y, **{name: shop_position(table)})

    reordered = X[["shop", "noise", "price"]]
    assert_drops_as_by_hand(drop(fit(X, Y), reordered), fit, reordered)


def test_recorded_columns_behind_a_step_that_moves_them():
    def fit(table, y):
        numbers = [name for name in table if name != "shop"]
        step = make_column_transformer((StandardScaler(), numbers), remainder="passthrough")
        last = [len(numbers)] * ("shop" in table)
        return make_pipeline(step, lightgbm()).fit(
            table, y, lgbmregressor__categorical_feature=last
        )

    assert_drops_as_by_hand(drop(fit(X, Y)), fit)


def test_recorded_columns_overrule_a_frames_categories():
    table = X.assign(noise=pd.Categorical(X.price.round()))

    def fit(table, y):
        return lightgbm().fit(table, y, categorical_feature=shop_position(table))

    assert_drops_as_by_hand(drop(fit(table, Y), table), fit, table)


def test_recorded_columns_of_a_voter_under_routing():
    def fit(table, y):
        member = lightgbm().set_fit_request(categorical_feature="kinds")
        voting = VotingRegressor([("trees", member), ("line", Ridge())])
        return voting.fit(table, y, kinds=shop_position(table))

    with config_context(enable_metadata_routing=True):
        if not routes(VotingRegressor):
            pytest.skip("This version's voting takes no fit arguments.")
        assert_drops_as_by_hand(drop(fit(X, Y)), fit)


def routes(ensemble):
    try:
        return bool(ensemble([("line", Ridge())]).get_metadata_routing())
    except NotImplementedError:
        return False


def validation(table):
    return [(X_VALID[list(table)], Y_VALID)]


STOPPING = {
    "xgboost": (
        lambda: XGBRegressor(n_estimators=40, early_stopping_rounds=2, n_jobs=1),
        lambda: {"verbose": False},
    ),
    "lightgbm": (
        lambda: lightgbm(n_estimators=40, learning_rate=0.8),
        lambda: {"callbacks": [early_stopping(2, verbose=False)]},
    ),
    "catboost": (
        lambda: catboost(iterations=40, learning_rate=0.8),
        lambda: {"early_stopping_rounds": 2},
    ),
}


@pytest.mark.parametrize("name", STOPPING)
@pytest.mark.filterwarnings("ignore:.*eval_set.*deprecated")
def test_an_eval_set_loses_the_dropped_column_and_no_rows(name):
    build, params = STOPPING[name]
    found = drop(build(), params={"eval_set": validation(X), **params()})
    assert_drops_as_by_hand(
        found, lambda table, y: build().fit(table, y, eval_set=validation(table), **params())
    )


@pytest.mark.parametrize("name", ["lightgbm", "catboost"])
@pytest.mark.filterwarnings("ignore:.*eval_set.*deprecated")
def test_without_an_eval_set_a_stopped_model_trains_as_many_rounds(name):
    build, params = STOPPING[name]
    fitted = build().fit(X, Y, eval_set=validation(X), **params())
    if name == "lightgbm":
        rounds = {"n_estimators": fitted.best_iteration_}
    else:
        rounds = {"iterations": fitted.tree_count_}
    assert max(rounds.values()) < 40
    assert_drops_as_by_hand(drop(fitted), lambda *rows: build().set_params(**rounds).fit(*rows))


def test_a_pool_as_eval_set():
    found, expected = (
        drop(catboost(), params={"eval_set": data})
        for data in (Pool(X_VALID, Y_VALID), (X_VALID, Y_VALID))
    )
    np.testing.assert_allclose(found.importances, expected.importances, atol=0.05)


class Spy(Ridge):
    calls = ()

    def fit(self, X, y, marks=None, eval_set=None):
        Spy.calls += ((X, marks, eval_set),)
        return super().fit(X, y)


REFITTERS = {
    "cv": lambda params: cv_importance(Spy(), X, Y, cv=2, params=params),
    "refit": lambda params: refit_importance(Spy(), X, Y, cv=2, features=["shop"], params=params),
    "learner": lambda params: learner_importance(
        Spy(), X, Y, X_VALID[:99], Y_VALID[:99], n_refits=2, params=params
    ),
    "range": lambda params: reliance_range(
        {"spy": Ridge.fit(Spy(), X, Y), "plain": Ridge().fit(X, Y)},
        X_VALID[:99],
        Y_VALID[:99],
        train=(X, Y),
        n_refits=2,
        params={"spy": params},
    ),
    "report": lambda params: report(
        Ridge.fit(Spy(), X, Y), X_VALID, Y_VALID, train=(X, Y), refits=True, params=params
    ),
    "selector": lambda params: PermutationSelector(Spy(), cv=2).fit(X, Y, **params),
}


@pytest.mark.parametrize("name", REFITTERS)
@pytest.mark.parametrize("container", [np.array, list, pd.Series])
def test_values_for_each_row_follow_their_rows(name, container):
    Spy.calls = ()
    REFITTERS[name]({"marks": container(X.price)})
    assert len(Spy.calls) >= 2
    for rows, marks, _ in Spy.calls:
        np.testing.assert_array_equal(marks, X.price[rows.index])


def test_a_shuffle_reaches_the_eval_set_but_not_the_users_own():
    Spy.calls, given = (), X_VALID.copy()
    drop(Spy(), method="permute", features=["price"], params={"eval_set": [(given, Y_VALID)]})
    ((seen, y),) = Spy.calls[-1][2]
    assert abs(np.corrcoef(seen.price, y)[0, 1]) < 0.2
    assert seen.shop.equals(X_VALID.shop)
    assert given.equals(X_VALID)


@pytest.mark.parametrize("routing", [False, True])
def test_groups_reach_an_inner_search(routing):
    search, cv = GridSearchCV(Ridge(), {"alpha": [1, 30, 99]}, cv=GroupKFold(3)), GroupKFold(2)
    with config_context(enable_metadata_routing=routing):
        outer = {} if routing else {"groups": GROUPS}
        params = {"groups": GROUPS}
        expected = cross_validate(search, X, Y, cv=cv, params=params, **outer)["test_score"].mean()
        for keywords in ({"groups": GROUPS}, {"params": params, **outer}):
            found = cv_importance(search, X, Y, cv=cv, scoring="r2", **keywords)
            assert found.baseline_score == pytest.approx(expected)
        # An estimator that does not ask for them does not get them.
        cv_importance(make_pipeline(Ridge()), X, Y, groups=GROUPS)


def test_a_pipeline_routes_arguments_through_the_selector():
    Spy.calls = ()
    with config_context(enable_metadata_routing=True):
        selector = PermutationSelector(Spy().set_fit_request(marks=True), cv=GroupKFold(2))
        pipeline = make_pipeline(selector.set_fit_request(groups=True), Ridge())
        pipeline.fit(X, Y, marks=X.price, groups=GROUPS)
    assert [marks.equals(rows.price) for rows, marks, _ in Spy.calls] == [True, True]


@pytest.mark.parametrize("is_fitted", [False, True])
@pytest.mark.parametrize(
    ("loss", "twin"), [("RMSE", CatBoostRegressor), ("Logloss", CatBoostClassifier)]
)
def test_the_general_catboost_class(loss, twin, is_fitted):
    settings, y = {"iterations": 5, "loss_function": loss, **QUIET}, (Y > 1).astype(int)
    general = CatBoost(settings).fit(X, y) if is_fitted else CatBoost(settings)
    found, expected = (
        cv_importance(each, X, y, cv=2, random_state=0) for each in (general, twin(**settings))
    )
    assert_close(found.importances, expected.importances)


@pytest.mark.parametrize(
    "model",
    [
        lightgbm(colsample_bytree=0.4, seed=1),
        lightgbm(colsample_bytree=0.4, random_seed=1),
        lightgbm(colsample_bytree=0.4, feature_fraction_seed=1),
        XGBRegressor(n_estimators=5, subsample=0.5, n_jobs=1, seed=1),
        catboost(random_state=1),
        LassoCV(cv=KFold(2, shuffle=True, random_state=1)),
    ],
)
def test_new_seeds_replace_a_seed_of_any_name(model):
    found = learner_importance(
        model, X, Y, X_VALID, Y_VALID, n_refits=4, resample=False, random_state=0
    )
    assert found.training_error[0] > 1e-6


def test_an_inner_splitter_without_a_seed_gets_one():
    model = LassoCV(cv=KFold(2, shuffle=True))
    first, second = (cv_importance(model, X, Y, random_state=0).importances for _ in range(2))
    np.testing.assert_array_equal(first, second)
    assert model.cv.random_state is None


def test_threads_are_bounded_under_any_name():
    seen = []

    def scorer(model, X, y):
        seen.append(model.booster_.params["num_threads"])
        return 0.5 * model.score(X, y)

    refit_importance(lightgbm(num_threads=7), X, Y, cv=2, scoring=scorer, n_jobs=1)
    assert set(seen) == {1}
