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


def with_categories(n_classes=0):
    """Return frames in which the target depends on pairs of categories, and on numbers."""
    rng = np.random.default_rng(0)
    levels = {"few": 2, "some": 5, "many": 60, "wide": 200}
    X = pd.DataFrame({name: rng.integers(count, size=1600) for name, count in levels.items()})
    X["a"], X["b"] = rng.random((2, len(X)))
    y = (X.some + X.few) % 2 + (X.many + X.wide) % 3 / 2 + X.many % 2 * (X.a > 0.5) + X.b
    y = pd.qcut(y, n_classes, labels=False) if n_classes else y
    X.loc[::9, "a"] = np.nan
    # The hash of a text has a case for each of several lengths.
    X["many"] = ["é" * level + "x" * (level % 2) for level in X.many]
    X["some"] = X.some.map("level {}".format)
    X["wide"] -= 100
    X.loc[1550:, "many"] = "unseen"
    return X[:1300], y[:1300], X[1300:], y[1300:]


# With few trees, CatBoost would not combine categories by default.
CATEGORIES = {**QUIET, "cat_features": ["few", "some", "many", "wide"], "max_ctr_complexity": 4}


@pytest.mark.parametrize(
    "settings",
    [
        {"iterations": 40},
        {"one_hot_max_size": 100},
        {"one_hot_max_size": 5, "nan_mode": "Max"},
        {"grow_policy": "Depthwise"},
        {"grow_policy": "Lossguide", "depth": 12, "max_leaves": 200, "one_hot_max_size": 5},
        {"simple_ctr": "Buckets:TargetBorderCount=3", "combinations_ctr": "Counter"},
        {"simple_ctr": "Borders:TargetBorderCount=3", "combinations_ctr": "Borders:Prior=2"},
        {"simple_ctr": "BinarizedTargetMeanValue:TargetBorderCount=3"},
    ],
    ids=str,
)
def test_categories(settings):
    X_train, y_train, X, y = with_categories()
    model = catboost.CatBoostRegressor(**{**CATEGORIES, **settings}).fit(X_train, y_train)
    assert_as_sklearn(model, X, y, "trees", 1e-6)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_categories_in_classifiers(n_classes):
    X_train, y_train, X, y = with_categories(n_classes)
    model = catboost.CatBoostClassifier(**CATEGORIES).fit(X_train, y_train)
    assert_as_sklearn(model, X, y, "trees", 1e-6, scoring=["accuracy", "neg_log_loss"])


def test_categories_in_any_container_and_in_groups():
    X_train, y_train, X, y = with_categories()
    model = catboost.CatBoostRegressor(**CATEGORIES).fit(X_train, y_train)
    ordered = pd.CategoricalDtype(sorted(set(X.some), reverse=True), ordered=True)
    typed = X.astype({"some": ordered, "many": "category", "wide": "category", "few": bool})
    mixed = X.assign(wide=[str(each) if at % 2 else each for at, each in enumerate(X.wide)])
    settings = {"features": {"pair": [0, 2], "trio": [1, 2, 4], "one": [3]}, "random_state": 0}
    expected = importance(model, X, y, engine="callback", **settings).importances
    for given in (X, typed, mixed, X.to_numpy(object)):
        found = importance(model, given, y, engine="trees", **settings)
        assert_close(found.importances, expected)
    assert_as_sklearn(model, X[["wide", "few", "some", "many", "b", "a"]], y, "trees")


def test_a_missing_category_gets_the_library_s_error():
    X_train, y_train, X, y = with_categories()
    model = catboost.CatBoostRegressor(**CATEGORIES).fit(X_train, y_train)
    with pytest.raises(catboost.CatBoostError, match="NaN"):
        importance(model, X.assign(some=X.some.mask(X.b > 0.99)), y)


@pytest.mark.parametrize("grow_policy", ["SymmetricTree", "Depthwise"])
def test_a_damaged_binary_form_is_read_or_refused(grow_policy):
    X_train, y_train, *_ = with_categories()
    settings = {**QUIET, "iterations": 3, "depth": 3, "grow_policy": grow_policy}
    model = catboost.CatBoostRegressor(**settings, cat_features=[0, 1], max_ctr_complexity=2)
    model.fit(X_train[["few", "some", "a"]], y_train)
    metadata = model.get_metadata()
    for key in list(metadata):
        del metadata[key]
    saved, refused = bytes(model._serialize_model()), 0
    columns = [(0, [b"0", b"1"]), (1, [b"level 0", b"level 1"]), (2, [])]
    for at in range(len(saved)):
        changed = (saved[:at] + byte + saved[at + 1 :] for byte in (b"\0", b"\x7f", b"\xff"))
        for damaged in (saved[:at], *changed):
            try:
                _core.Ensemble.from_catboost(damaged, columns, 3)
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
