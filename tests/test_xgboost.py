import numpy as np
import pandas as pd
import polars as pl
import pytest
import xgboost
from checks import assert_as_oracle, assert_as_sklearn, assert_close, friedman, halves, with_missing
from installed import is_at_least, needs
from permutant import importance, permutation_importance
from scipy import sparse
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

FLOAT32 = 1e-4
SMALL = {"n_estimators": 12, "n_jobs": 1, "enable_categorical": True}

pytestmark = pytest.mark.filterwarnings("ignore:.*deprecated")


def regressor(X, y, **settings):
    return xgboost.XGBRegressor(**{**SMALL, **settings}).fit(X, y)


@pytest.mark.parametrize(
    "settings",
    [
        *({"objective": f"reg:{name}"} for name in ("squarederror", "squaredlogerror", "logistic")),
        *({"objective": f"reg:{name}"} for name in ("pseudohubererror", "absoluteerror", "gamma")),
        *({"objective": name} for name in ("reg:tweedie", "count:poisson", "survival:cox")),
        {"objective": "reg:quantileerror", "quantile_alpha": 0.3},
        {"objective": "binary:logitraw"},
        {"booster": "dart", "rate_drop": 0.5},
        {"num_parallel_tree": 3, "subsample": 0.6},
        {"tree_method": "exact", "gamma": 0.02, "enable_categorical": False},
        {"max_depth": 12, "min_child_weight": 0},
    ],
    ids=str,
)
def test_objectives_and_modes(settings):
    X_train, y_train, X, y = friedman()
    model = regressor(with_missing(X_train), (np.abs(y_train) + 1) / 35, **settings)
    assert_as_sklearn(model, with_missing(X), y / 35, "trees", FLOAT32)


@pytest.mark.parametrize(
    ("n_classes", "kind", "settings"),
    [
        (2, xgboost.XGBClassifier, {}),
        (2, xgboost.XGBRFClassifier, {}),
        (2, xgboost.XGBClassifier, {"objective": "binary:hinge"}),
        (3, xgboost.XGBClassifier, {}),
        (3, xgboost.XGBClassifier, {"objective": "multi:softmax"}),
        (3, xgboost.XGBClassifier, {"multi_strategy": "multi_output_tree"}),
    ],
)
def test_classifiers(n_classes, kind, settings):
    X_train, y_train, X, y = friedman(n_classes)
    model = kind(**SMALL, **settings).fit(X_train, y_train)
    scoring = ["accuracy", "neg_log_loss", "roc_auc" if n_classes == 2 else "roc_auc_ovr"]
    assert_as_sklearn(model, X, y, "trees", FLOAT32, scoring=scoring)


def test_log_loss_is_clipped_in_single_precision():
    X_train, y_train, X, y = friedman(2)
    model = xgboost.XGBClassifier(
        n_estimators=40, learning_rate=1.5, reg_lambda=0, min_child_weight=0
    )
    assert (model.fit(X_train, y_train).predict_proba(X) == 1).any()
    assert_as_sklearn(model, X, y, "trees", FLOAT32, scoring=["neg_log_loss", "roc_auc"])


@pytest.mark.parametrize("strategy", ["one_output_per_tree", "multi_output_tree"])
def test_several_outputs(strategy):
    X_train, y_train, X, y = friedman()
    Y_train, Y = (
        np.c_[y_train, 30 * X_train[:, 5], 30 * X_train[:, 0]],
        np.c_[y, 30 * X[:, 5], 30 * X[:, 0]],
    )
    assert_as_sklearn(regressor(X_train, Y_train, multi_strategy=strategy), X, Y, "trees", FLOAT32)
    model = xgboost.XGBClassifier(**SMALL, multi_strategy=strategy).fit(X_train, Y_train > 14)
    assert_as_sklearn(model, X, (Y > 14).astype(int), "trees", FLOAT32)


def test_sums_round_as_the_models_do_around_a_large_intercept():
    X_train, y_train, X, y = friedman()
    model = regressor(X_train, y_train + 1e6, n_estimators=100)
    assert_as_oracle(model, model.predict, X, y + 1e6, "trees")


def test_values_on_thresholds_go_right():
    X_train, y_train, X, y = friedman()
    assert_as_sklearn(regressor(X_train.round(1), y_train), X.round(1), y, "trees", FLOAT32)


def test_only_the_wrapper_stops_early():
    X_train, y_train, X, y = friedman()
    model = xgboost.XGBRegressor(learning_rate=1, early_stopping_rounds=5).fit(
        X_train, y_train, eval_set=[(X, y)], verbose=False
    )
    booster = model.get_booster()
    assert model.best_iteration + 1 < booster.num_boosted_rounds()
    assert_as_oracle(model, model.predict, X, y, "trees", FLOAT32)
    assert_as_oracle(booster, booster.inplace_predict, X, y, "trees", FLOAT32)


@pytest.mark.parametrize(
    ("n_classes", "objective"),
    [(2, "binary:logistic"), (3, "multi:softprob"), (3, "multi:softmax")],
)
def test_a_bare_booster_gets_its_task_from_its_objective(n_classes, objective):
    X_train, y_train, X, y = friedman(n_classes)
    model = xgboost.XGBClassifier(**SMALL, objective=objective).fit(X_train, y_train)
    expected = importance(model, X, y, random_state=0, engine="callback")
    assert_close(
        importance(model.get_booster(), X, y, random_state=0, engine="trees").importances,
        expected.importances,
        FLOAT32,
    )


def test_the_wrappers_own_missing_value():
    X_train, y_train, X, y = friedman()
    X_train, X = (np.nan_to_num(with_missing(each), nan=-9.9) for each in (X_train, X))
    assert_as_sklearn(regressor(X_train, y_train, missing=-9.9), X, y, "trees", FLOAT32)


def test_absent_sparse_entries_are_missing():
    X_train, y_train, X, y = friedman()
    model = regressor(with_missing(X_train), y_train)
    for given, runs_on in ((model, "trees"), (model.predict, "callback")):
        assert_as_oracle(
            given, model.predict, sparse.csr_matrix(np.where(X < 0.4, 0, X)), y, runs_on, FLOAT32
        )
    pipeline = make_pipeline(OneHotEncoder(), xgboost.XGBRegressor(**SMALL)).fit(
        X_train.round(1), y_train
    )
    assert_as_sklearn(pipeline, X.round(1), y, "trees", FLOAT32)


def categorical(names):
    rng = np.random.default_rng(0)
    codes = rng.integers(len(names), size=(2, 800))
    X = pd.DataFrame(
        {
            "number": rng.normal(size=800),
            "text": pd.Categorical(np.array(names)[codes[0]], names),
            "integers": pd.Categorical(codes[1] * 7),
        }
    )
    X.loc[::13, "text"] = np.nan
    X_train, y_train, X, y = halves(X, np.sin(3 * codes).sum(axis=0) + X["number"])
    return regressor(X_train, y_train), X, y


def test_categories_are_recoded_by_value():
    model, X, y = categorical(list("qwertyu"))
    X = X.assign(text=X["text"].cat.reorder_categories(list("eqrtuwy")))
    assert_as_sklearn(model, X, y, "trees", FLOAT32)


@needs("xgboost", (3, 1), "polars categories")
def test_polars_categories():
    _, X, y = categorical(list("qwertyu"))
    X = pl.from_pandas(X.drop(columns="integers").astype({"text": "str"})).cast(
        {"text": pl.Enum(list("qwertyu"))}
    )
    model, X = regressor(X, y), X.cast({"text": pl.String}).cast({"text": pl.Enum(list("eqrtuwy"))})
    results = [
        permutation_importance(model, X, y, random_state=0, engine=each)
        for each in ("trees", "callback")
    ]
    assert_close(results[0].importances, results[1].importances, FLOAT32)


def test_codes_in_an_array():
    rng = np.random.default_rng(0)
    X = rng.integers(9, size=(800, 2)).astype(float)
    X_train, y_train, X, y = halves(X, np.sin(3 * X).sum(axis=1))
    model = regressor(with_missing(X_train), y_train, feature_types=["c", "c"])
    X[::3] = rng.choice([-1, -0.5, 2.5, 40, 1e9, np.nan], size=X[::3].shape)
    assert_as_sklearn(model, X, y, "trees", FLOAT32)


@pytest.mark.parametrize(
    ("names", "reason"), [(list("qwerty"), "never saw"), (list("aébcdö"), "outside ASCII")]
)
def test_doubtful_categories_are_left_to_the_model(names, reason):
    model, X, y = categorical(names)
    if reason == "never saw":
        X = X.assign(text=X["text"].cat.rename_categories({"q": "f"}))
    if is_at_least("xgboost", (3, 1)):
        with pytest.raises(ValueError, match=reason):
            permutation_importance(model, X, y, engine="trees")
    else:
        # These releases read the frame's codes and never the names, so nothing is in doubt.
        assert_as_sklearn(model, X, y, "trees", FLOAT32)


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (xgboost.XGBClassifier(booster="gblinear", n_estimators=9), "gblinear"),
        (xgboost.XGBClassifier(**SMALL, objective="binary:logitraw"), "logitraw"),
    ],
)
def test_fallbacks(model, reason):
    X_train, y_train, X, y = friedman(2)
    assert reason in assert_as_sklearn(model.fit(X_train, y_train), X, y, "callback").engine_reason


def test_several_quantiles_fall_back():
    X_train, y_train, X, y = friedman()
    model = regressor(X_train, y_train, objective="reg:quantileerror", quantile_alpha=[0.45, 0.55])
    assert_as_sklearn(model, X, np.c_[y, y], "callback", FLOAT32)


@needs("xgboost", (3, 3), "expectiles")
def test_expectiles_fall_back():
    X_train, y_train, X, y = friedman()
    model = regressor(X_train, y_train, objective="reg:expectileerror", expectile_alpha=0.3)
    assert "expectile" in assert_as_sklearn(model, X, y, "callback", FLOAT32).engine_reason


def test_a_classifier_with_a_custom_objective_still_gets_the_sigmoid():
    X_train, y_train, X, y = friedman(2)
    model = xgboost.XGBClassifier(**SMALL, objective=lambda y, raw: (raw - y, np.ones(len(y))))
    assert_as_sklearn(model.fit(X_train, y_train), X, y, "trees", FLOAT32, scoring="neg_log_loss")
