import re
import subprocess
import sys

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
from checks import assert_as_oracle, assert_as_sklearn, assert_close, friedman, halves, with_missing
from installed import needs
from permutant import importance, permutation_importance
from scipy import sparse

QUIET = {"n_estimators": 12, "verbose": -1, "n_jobs": 1, "random_state": 0}


def regressor(X, y, **settings):
    return lightgbm.LGBMRegressor(**{**QUIET, **settings}).fit(X, y)


def squared_error(y, scores):
    return scores - y, np.ones_like(y)


@pytest.mark.parametrize(
    "settings",
    [
        *({"objective": name} for name in ("l2", "l1", "huber", "fair", "quantile", "mape")),
        *(
            {"objective": name}
            for name in ("poisson", "gamma", "tweedie", "xentropy", "xentlambda")
        ),
        {"objective": squared_error},
        {"reg_sqrt": True},
        {"boosting_type": "dart", "drop_rate": 0.5, "skip_drop": 0},
        {"data_sample_strategy": "goss"},
        {"boosting_type": "rf", "subsample": 0.6, "subsample_freq": 1},
        {"monotone_constraints": [1, 0, 0, 1, 0, 0]},
        {"min_split_gain": 0.1, "learning_rate": 1.0},
    ],
    ids=str,
)
def test_objectives_and_modes(settings):
    X_train, y_train, X, y = friedman()
    assert_as_sklearn(
        regressor(X_train, (np.abs(y_train) + 1) / 35, **settings), X, y / 35, "trees"
    )


@pytest.mark.parametrize(
    ("n_classes", "settings"),
    [
        (2, {}),
        (2, {"sigmoid": 0.7}),
        (2, {"boosting_type": "rf", "subsample": 0.6, "subsample_freq": 1}),
        (3, {}),
        (3, {"objective": "multiclassova"}),
    ],
    ids=str,
)
@pytest.mark.filterwarnings("ignore:The y_(prob|pred) values do not sum to one")
def test_classifiers(n_classes, settings):
    X_train, y_train, X, y = friedman(n_classes)
    names = np.array(["no", "yes", "maybe"])
    model = lightgbm.LGBMClassifier(**QUIET, **settings).fit(X_train, names[y_train])
    scoring = ["accuracy", "neg_log_loss", "roc_auc" if n_classes == 2 else "f1_macro"]
    assert_as_sklearn(model, X, names[y], "trees", scoring=scoring)


@pytest.mark.parametrize(
    "settings", [{}, {"zero_as_missing": True}, {"use_missing": False}], ids=str
)
@pytest.mark.parametrize("trained_with_nan", [False, True])
def test_missing_zero_tiny_and_infinite_values(settings, trained_with_nan):
    X_train, y_train, X, y = friedman()
    X_train, X = (np.where(np.abs(each - 0.5) < 0.1, 0, each - 0.5) for each in (X_train, X))
    if trained_with_nan:
        X_train = with_missing(X_train)
        y_train = y_train + 9 * np.isnan(X_train[:, 5])
    model = regressor(X_train, y_train, **settings)
    X[::7], X[1::7], X[2::29], X[3::29] = 1e-36, -1e-36, np.inf, -np.inf
    assert_as_oracle(model, model.predict, with_missing(X), y, "trees")


@pytest.mark.parametrize("container", [np.asarray, pd.DataFrame])
def test_large_integers_are_rounded_only_in_arrays(container):
    X = 2**25 + np.random.default_rng(0).integers(12, size=(600, 2))
    X_train, y_train, X, y = halves(X, X[:, 0] % 2 + X[:, 1] % 3.0)
    model = regressor(container(X_train.astype(float)), y_train, min_child_samples=5)
    assert_as_oracle(model, model.predict, container(X), y, "trees")


def test_category_codes_in_an_array():
    rng = np.random.default_rng(0)
    X = rng.choice([0, 1, 5, 33, 64, 700], size=(1200, 2)).astype(float)
    X_train, y_train, X, y = halves(X, np.sin(X).sum(axis=1))
    model = lightgbm.LGBMRegressor(**QUIET, min_data_per_group=5).fit(
        X_train, y_train, categorical_feature=[0, 1]
    )
    X[::3] = rng.choice([-1, -0.5, 0.9, 5.5, 7, 1e6, np.nan], size=X[::3].shape)
    assert_as_oracle(model, model.predict, X, y, "trees")


def test_pandas_categories_in_another_order_unseen_and_ordered():
    rng = np.random.default_rng(0)
    codes = rng.integers(7, size=(3, 1200))
    X = pd.DataFrame(
        {
            "text": pd.Categorical(np.array(list("abcdefg"))[codes[0]]),
            "number": rng.normal(size=1200),
            "integers": pd.Categorical(codes[1] * 10),
            "ordered": pd.Categorical(codes[2], categories=[3, 1, 2, 0, 6, 5, 4], ordered=True),
        }
    )
    X_train, y_train, X, y = halves(X, np.sin(3 * codes).sum(axis=0) + X["number"])
    model = regressor(X_train, y_train, min_data_per_group=5)
    X = X.assign(
        text=pd.Categorical(
            X["text"].astype(str).replace({"a": "new", "b": None}), [*"gfedc", "new"]
        )
    )
    assert_as_sklearn(model, X, y, "trees")


@pytest.mark.parametrize("settings", [{}, {"boosting": "rf", "feature_fraction": 0.5}])
def test_a_model_that_is_read_in_pieces(monkeypatch, settings):
    X_train, y_train, X, y = friedman(3)
    settings = {"objective": "multiclass", "num_class": 3, "verbose": -1, **settings}
    booster = lightgbm.train(settings, lightgbm.Dataset(X_train, y_train), 20)
    booster.best_iteration = 17
    expected = importance(booster, X, y, random_state=0, engine="trees")
    monkeypatch.setattr("permutant._models.readers.lightgbm._FIRST_TREES", 6)
    monkeypatch.setattr("permutant._models.readers.lightgbm._PIECE_BYTES", 40_000)
    found = importance(booster, X, y, random_state=0, engine="trees")
    np.testing.assert_array_equal(found.importances, expected.importances)


def test_early_stopping_with_more_trees_held():
    X_train, y_train, X, y = friedman()
    booster = lightgbm.train(
        {"verbose": -1, "learning_rate": 0.9},
        lightgbm.Dataset(X_train, y_train),
        valid_sets=[lightgbm.Dataset(X, y)],
        callbacks=[lightgbm.early_stopping(5, verbose=False)],
        keep_training_booster=True,
    )
    assert booster.best_iteration < booster.num_trees()
    assert_as_oracle(booster, booster.predict, X, y, "trees")


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_bare_booster_gets_its_task_from_its_objective(n_classes):
    X_train, y_train, X, y = friedman(n_classes)
    model = lightgbm.LGBMClassifier(**QUIET).fit(X_train, y_train)
    loaded = lightgbm.Booster(model_str=model.booster_.model_to_string())
    for scoring in (None, "accuracy"):
        expected = importance(model, X, y, scoring=scoring, random_state=0, engine="callback")
        result = importance(loaded, X, y, scoring=scoring, random_state=0, engine="trees")
        assert result.scoring == (scoring or "neg_brier_score")
        assert_close(result.importances, expected.importances)


def test_sparse_input():
    X_train, y_train, X, y = friedman()
    model = regressor(X_train - 0.3, y_train)
    assert_as_oracle(model, model.predict, sparse.csr_matrix(np.where(X < 0.5, 0, X)), y, "trees")


def test_fallbacks():
    X_train, y_train, X, y = friedman(2)
    linear = regressor(X_train, y_train, linear_tree=True)
    assert (
        "linear models in its leaves" in assert_as_sklearn(linear, X, y, "callback").engine_reason
    )
    hasty = lightgbm.LGBMClassifier(
        **QUIET, pred_early_stop=True, pred_early_stop_freq=2, pred_early_stop_margin=0.5
    )
    assert "early" in assert_as_sklearn(hasty.fit(X_train, y_train), X, y, "callback").engine_reason


def test_an_unknown_field_falls_back(monkeypatch):
    X_train, y_train, X, y = friedman()
    model, to_text = regressor(X_train, y_train), lightgbm.Booster.model_to_string
    monkeypatch.setattr(
        lightgbm.Booster,
        "model_to_string",
        lambda self: to_text(self).replace("shrinkage=", "novel="),
    )
    assert "unknown field novel" in assert_as_sklearn(model, X, y, "callback").engine_reason


@pytest.mark.parametrize("bare", [False, True])
def test_columns_in_another_order_are_named(bare):
    X_train, y_train, X, y = friedman()
    names = ["a x", "b", "c", "d", "e", "f"]
    model = regressor(pd.DataFrame(X_train, columns=names), y_train)
    model, X = model.booster_ if bare else model, pd.DataFrame(X, columns=names)
    assert permutation_importance(model, X, y).engine == "trees"
    with pytest.raises(ValueError, match=r"expects \['a x', 'd'\] where X has \['d', 'a x'\]"):
        permutation_importance(model, X[["d", "b", "c", "a x", "e", "f"]], y)


def test_no_optional_library_is_imported():
    program = (
        "import sys, numpy, permutant, sklearn.tree; X = numpy.arange(80.0).reshape(40, 2)\n"
        "permutant.importance(sklearn.tree.DecisionTreeRegressor().fit(X, X[:, 0]), X, X[:, 0])\n"
        "print({'lightgbm', 'xgboost', 'catboost', 'polars', 'matplotlib'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"


@needs("lightgbm", (4, 7), "its own reader of polars frames")
def test_polars_categories_raise_the_models_error():
    X_train, y_train, X, y = friedman()
    model = regressor(X_train.round(), y_train)
    X = pl.DataFrame(X.round()).with_columns(pl.nth(3).cast(pl.String).cast(pl.Categorical))
    with pytest.raises(Exception) as own:  # noqa: PT011
        model.predict(X)
    with pytest.raises(own.type, match=re.escape(str(own.value))):
        permutation_importance(model, X, y)


def test_a_classifier_with_a_custom_objective_is_not_read():
    X_train, y_train, X, y = friedman(2)
    model = lightgbm.LGBMClassifier(**QUIET, objective=squared_error).fit(X_train, y_train)
    with pytest.raises(ValueError, match="classifier with a custom objective"):
        permutation_importance(model, X, y, engine="trees")
