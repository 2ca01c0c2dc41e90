import catboost
import numpy as np
import pandas as pd
import pytest
from checks import assert_as_oracle, assert_as_sklearn, assert_close, friedman, with_missing
from permutant import _core, importance

QUIET = {"iterations": 12, "verbose": 0, "thread_count": 1, "allow_writing_files": False}


@pytest.mark.parametrize(
    "settings",
    [
        *({"loss_function": name} for name in ("RMSE", "MAE", "Quantile", "Huber:delta=1")),
        *(
            {"loss_function": name}
            for name in ("Poisson", "Tweedie:variance_power=1.5", "LogLinQuantile")
        ),
        *({"grow_policy": name} for name in ("Depthwise", "Lossguide")),
        {"nan_mode": "Max"},
        {"depth": 1},
        {"depth": 10},
    ],
    ids=str,
)
def test_losses_and_shapes_of_trees(settings):
    X_train, y_train, X, y = friedman()
    X_train[:, :3] = with_missing(X_train[:, :3])
    model = catboost.CatBoostRegressor(**QUIET, **settings).fit(X_train, np.abs(y_train) / 10)
    assert_as_sklearn(model, with_missing(X), y / 10, "trees", 1e-6)


@pytest.mark.parametrize(
    ("n_classes", "settings"),
    [
        (2, {}),
        (2, {"class_names": ["yes", "no"]}),
        (2, {"loss_function": "MultiClass"}),
        (3, {}),
        (3, {"grow_policy": "Depthwise"}),
        (3, {"loss_function": "MultiClassOneVsAll"}),
    ],
    ids=str,
)
@pytest.mark.filterwarnings("ignore:The y_(prob|pred) values do not sum to one")
def test_classifiers(n_classes, settings):
    X_train, y_train, X, y = friedman(n_classes)
    names = np.array(["no", "yes", "maybe"])
    model = catboost.CatBoostClassifier(**QUIET, **settings).fit(X_train, names[y_train])
    scoring = ["accuracy", "neg_log_loss", "roc_auc" if n_classes == 2 else "f1_macro"]
    assert_as_sklearn(model, X, names[y], "trees", 1e-6, scoring=scoring)
    assert_as_sklearn(model, X, names[y], "trees", 1e-6)


def test_threshold_scale_bias_and_borders():
    X_train, y_train, X, y = friedman(2)
    model = catboost.CatBoostClassifier(**QUIET).fit(X_train, y_train)
    model.set_scale_and_bias(1.7, 0.2)
    model.set_probability_threshold(0.7)
    X[::2, 3] = np.resize(model.get_borders()[3], len(X[::2]))
    assert_as_sklearn(model, X, y, "trees", 1e-6, scoring=["accuracy", "neg_brier_score"])


def test_several_outputs_and_the_best_model():
    X_train, y_train, X, y = friedman()
    Y_train, Y = np.c_[y_train, X_train[:, 5]], np.c_[y, X[:, 5]]
    model = catboost.CatBoostRegressor(
        **{**QUIET, "iterations": 60}, loss_function="MultiRMSE", learning_rate=1
    )
    assert model.fit(X_train, Y_train, eval_set=(X, Y)).tree_count_ < 60
    assert_as_sklearn(model, X, Y, "trees", 1e-6, scoring="r2")


def test_groups_of_columns_and_many_passes():
    X_train, y_train, X, y = friedman()
    model = catboost.CatBoostRegressor(**QUIET, depth=8).fit(X_train, y_train)
    groups = {"a": [0, 1], "b": [1, 3, 4], "c": [2]}
    assert_as_oracle(model, model.predict, X, y, "trees", features=groups)
    assert_as_sklearn(model, X, y, "trees", n_repeats=19)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_binary_form_and_json_give_the_same_trees(n_classes, monkeypatch):
    X_train, y_train, X, y = friedman(n_classes)
    X_train[:, 0] = 1
    model = catboost.CatBoostClassifier(**QUIET, nan_mode="Max").fit(with_missing(X_train), y_train)
    model.set_scale_and_bias(0.7, [0.1, 0.2, 0.3][: 1 if n_classes == 2 else 3])
    hashes = []
    for missing in ("save_model", "_serialize_model"):
        with monkeypatch.context() as patch:
            patch.setattr(
                catboost.CatBoostClassifier, missing, property(lambda model: model.absent)
            )
            hashes.append(importance(model, X, y, engine="trees").model_hash)
    assert hashes[0] == hashes[1]


def test_a_damaged_binary_form_is_read_or_refused():
    X_train, y_train, *_ = friedman()
    model = catboost.CatBoostRegressor(**QUIET, depth=2).fit(X_train, y_train)
    model.get_metadata()["params"] = "{}"
    saved, refused = bytes(model._serialize_model()), 0
    for at in range(len(saved)):
        changed = (saved[:at] + byte + saved[at + 1 :] for byte in (b"\0", b"\x7f", b"\xff"))
        for damaged in (saved[:at], *changed):
            try:
                _core.Ensemble.from_catboost(damaged, range(6), 6)
            except ValueError:
                refused += 1
    assert 0 < refused < 4 * len(saved)


def test_the_base_class():
    X_train, y_train, X, y = friedman(2)
    model = catboost.CatBoost({**QUIET, "loss_function": "Poisson"}).fit(X_train, y_train)
    assert_as_oracle(model, model.predict, X, y, "trees")
    bare, wrapped = (
        catboost.CatBoost({**QUIET, "loss_function": "Logloss"}),
        catboost.CatBoostClassifier(**QUIET),
    )
    results = [
        importance(each.fit(X_train, y_train), X, y, random_state=0, engine="trees")
        for each in (bare, wrapped)
    ]
    assert_close(results[0].importances, results[1].importances)


def test_frames_are_matched_by_name():
    X_train, y_train, X, y = friedman()
    model = catboost.CatBoostRegressor(**QUIET).fit(
        pd.DataFrame(X_train, columns=list("abcdef")), y_train
    )
    assert_as_sklearn(model, pd.DataFrame(X, columns=list("abcdef"))[list("fdbeca")], y, "trees")


def test_the_callback_leaves_a_fortran_array_writable():
    X_train, y_train, X, y = friedman()
    model, X = catboost.CatBoostRegressor(**QUIET).fit(X_train, y_train), np.asfortranarray(X)
    assert_as_oracle(model.predict, model.predict, X, y, "callback")
    assert X.flags.writeable


def test_fallbacks():
    X_train, y_train, X, y = friedman(3)
    extra = catboost.CatBoostClassifier(**QUIET, classes_count=5, loss_function="MultiClass").fit(
        X_train, y_train
    )
    assert_as_sklearn(extra, X, y, "callback")
    uncertain = catboost.CatBoostRegressor(**QUIET, loss_function="RMSEWithUncertainty").fit(
        X_train, y_train
    )
    assert_as_sklearn(uncertain, X, np.c_[y, y], "callback", scoring="r2")
    X_train, X = (
        pd.DataFrame(each).assign(text=(4 * each[:, 3]).astype(int).astype(str)).rename(columns=str)
        for each in (X_train, X)
    )
    model = catboost.CatBoostClassifier(**QUIET, cat_features=["text"]).fit(X_train, y_train)
    assert "categorical" in assert_as_sklearn(model, X, y, "callback").engine_reason
