import numpy as np
import pandas as pd
import polars as pl
import pytest
from checks import assert_as_oracle, assert_as_sklearn, assert_close, friedman, halves, with_missing
from installed import is_at_least, needs
from permutant import permutation_importance
from scipy import sparse
from sklearn import ensemble, tree
from sklearn.linear_model import Ridge

CLASSIFICATION = ["accuracy", "neg_log_loss", "roc_auc_ovr", "f1_macro"]
SETTINGS = {
    "DecisionTree": {},
    "ExtraTree": {},
    "RandomForest": {"n_estimators": 7, "min_samples_leaf": 3},
    "ExtraTrees": {"n_estimators": 7},
    "Bagging": {"n_estimators": 7, "max_features": 5, "bootstrap_features": True},
    "GradientBoosting": {"n_estimators": 15},
    "HistGradientBoosting": {"max_iter": 15},
}


def refuses_missing_values(stem):
    if stem.startswith("ExtraTree"):
        return not is_at_least("sklearn", (1, 6))
    return stem == "GradientBoosting"


def make(stem, task, **changes):
    kind = getattr(ensemble, stem + task, None) or getattr(tree, stem + task)
    return kind(random_state=0, **{**SETTINGS[stem], **changes})


@pytest.mark.parametrize("stem", SETTINGS)
@pytest.mark.parametrize("n_classes", [0, 2, 3])
@pytest.mark.parametrize("missing", ["none", "in_both", "unseen_in_training"])
def test_each_model(stem, n_classes, missing):
    X_train, y_train, X, y = friedman(n_classes)
    model = make(stem, "Classifier" if n_classes else "Regressor")
    if missing != "none":
        X = with_missing(X)
        if refuses_missing_values(stem):
            with pytest.raises(ValueError, match="NaN"):
                permutation_importance(model.fit(X_train, y_train), X, y)
            return
    model.fit(with_missing(X_train) if missing == "in_both" else X_train, y_train)
    scoring = [*CLASSIFICATION, "roc_auc"][: 7 - n_classes] if n_classes else ["r2"]
    assert_as_sklearn(model, X, y, "trees", scoring=scoring, n_repeats=2)


@pytest.mark.parametrize("stem", ["DecisionTree", "RandomForest", "HistGradientBoosting"])
def test_values_on_and_beside_thresholds(stem):
    X_train, y_train, X, y = friedman()
    model = make(stem, "Regressor").fit(X_train, y_train)
    if stem == "HistGradientBoosting":
        nodes = np.concatenate([each.nodes for (each,) in model._predictors])
        columns, thresholds = (
            np.where(nodes["is_leaf"], -1, nodes["feature_idx"]),
            nodes["num_threshold"],
        )
    else:
        first = getattr(model, "estimators_", [model])[0].tree_
        columns, thresholds = first.feature, first.threshold
    rng = np.random.default_rng(0)
    for column in np.unique(columns[columns >= 0]):
        on = thresholds[columns == column]
        beside = [
            np.nextafter(on.astype(kind), kind(side))
            for kind in (np.float32, np.float64)
            for side in (-9, 9)
        ]
        X[:, column] = rng.choice(np.concatenate([on, on.astype(np.float32), *beside]), len(X))
    assert_as_sklearn(model, X, y, "trees")


@pytest.mark.parametrize("stem", ["DecisionTree", "RandomForest"])
def test_several_outputs(stem):
    X_train, y_train, X, y = friedman()

    def numbers(X, y):
        return np.column_stack([y, 50 * X[:, 5]])

    def labels(X, y):
        return np.column_stack([y > 14, X[:, 5] > 0.5, X[:, 0] > 0.3]).astype(int)

    model = make(stem, "Regressor").fit(X_train, numbers(X_train, y_train))
    errors = ["r2", "neg_root_mean_squared_error", "neg_mean_absolute_error"]
    assert_as_sklearn(model, X, numbers(X, y), "trees", scoring=errors)
    model = make(stem, "Classifier").fit(X_train, labels(X_train, y_train))
    assert_as_sklearn(model, X, labels(X, y), "trees", scoring=["accuracy", "roc_auc", "f1_macro"])


@pytest.mark.parametrize(
    ("stem", "settings"),
    [
        ("HistGradientBoosting", {"loss": "poisson"}),
        ("HistGradientBoosting", {"loss": "gamma"}),
        ("HistGradientBoosting", {"loss": "quantile", "quantile": 0.8}),
        ("HistGradientBoosting", {"early_stopping": True, "max_iter": 200, "learning_rate": 0.6}),
        ("GradientBoosting", {"loss": "huber", "init": "zero"}),
        ("GradientBoosting", {"n_iter_no_change": 2, "n_estimators": 200, "learning_rate": 0.6}),
        ("RandomForest", {"criterion": "poisson"}),
    ],
)
def test_losses_and_early_stopping(stem, settings):
    X_train, y_train, X, y = friedman()
    assert_as_sklearn(
        make(stem, "Regressor", **settings).fit(X_train, np.abs(y_train)), X, y, "trees"
    )


def test_exponential_loss_and_class_weights():
    X_train, y_train, X, y = friedman(2)
    for model in (
        make("GradientBoosting", "Classifier", loss="exponential"),
        make("RandomForest", "Classifier", class_weight={0: 1, 1: 4}),
    ):
        assert_as_sklearn(model.fit(X_train, y_train), X, y, "trees", scoring=CLASSIFICATION)


@pytest.mark.parametrize("stem", ["GradientBoosting", "HistGradientBoosting"])
def test_a_score_of_zero_goes_to_the_models_own_class(stem):
    X, y = np.repeat([[0.0], [1.0], [2.0]], 40, axis=0), np.r_[[0] * 40, [0, 1] * 20, [1] * 40]
    model = make(stem, "Classifier").fit(X, y)
    assert model.decision_function([[1.0]]) == 0
    assert_as_sklearn(model, X, (X[:, 0] > 0).astype(int), "trees")


def test_bagged_trees_that_miss_a_class():
    X_train, y_train, X, y = friedman(5)
    model = make("Bagging", "Classifier", max_samples=6).fit(X_train, y_train)
    assert_as_sklearn(model, X, y, "trees", scoring=CLASSIFICATION)


@pytest.mark.parametrize("n_levels", [5, 100])
@pytest.mark.parametrize("max_leaf_nodes", [31, 1500])
def test_categorical_splits(n_levels, max_leaf_nodes):
    rng = np.random.default_rng(0)
    levels, numbers = rng.integers(n_levels, size=(2, 4000)), rng.normal(size=4000)
    y = numbers + rng.normal(size=n_levels)[levels].sum(axis=0) + rng.normal(size=4000)
    X = pd.DataFrame(
        {"number": numbers, "text": pd.Categorical(levels[0].astype(str)), "code": 10.0 * levels[1]}
    )
    X.loc[::9, "text"] = np.nan
    X_train, y_train, X, y = halves(X, y)
    model = ensemble.HistGradientBoostingRegressor(
        max_iter=5,
        max_leaf_nodes=max_leaf_nodes,
        min_samples_leaf=1,
        categorical_features=["text", "code"],
    ).fit(X_train, y_train)
    X = X.assign(
        text=X["text"].cat.reorder_categories(X["text"].cat.categories[::-1]),
        code=X["code"].mask(X.index % 11 == 0, 5.0),
    )
    expected = assert_as_sklearn(model, X, y, "trees").importances
    from_polars = permutation_importance(
        model, pl.from_pandas(X), y, n_repeats=3, random_state=0, engine="trees"
    )
    assert_close(from_polars.importances, expected)


@pytest.mark.parametrize("container", [sparse.csr_array, sparse.csc_matrix])
@pytest.mark.parametrize("density", [0.01, 0.4])
def test_sparse_input(container, density):
    X = sparse.random(2000, 8, density=density, random_state=0).toarray()
    X_train, y_train, X, y = halves(X, X @ np.arange(8))
    model = make("RandomForest", "Regressor").fit(X_train, y_train)
    assert_as_oracle(model, model.predict, container(X), y, "trees")


def test_more_features_than_one_layer_holds():
    X_train, y_train, X, y = friedman(n_rows=3000, n_features=700)
    model = ensemble.ExtraTreesRegressor(3, max_features=2, random_state=0).fit(X_train, y_train)
    results = [
        permutation_importance(model, X[:70], y[:70], n_repeats=1, random_state=0, engine=engine)
        for engine in ("trees", "callback")
    ]
    assert_close(results[0].importances, results[1].importances)


class Shifted(ensemble.RandomForestRegressor):
    def predict(self, X):
        return super().predict(X) + X[:, 5]


def patched(model):
    model.predict = lambda X: type(model).predict(model, X) + X[:, 5]
    return model


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (Shifted(3), "no native engine reads this Shifted"),
        (patched(ensemble.RandomForestRegressor(3)), "unchanged classes"),
        (ensemble.GradientBoostingRegressor(n_estimators=3, init=Ridge()), "custom init"),
        (ensemble.BaggingRegressor(Shifted(2), 2), "no native engine reads this Shifted"),
        (ensemble.VotingRegressor([("shifted", Shifted(2))]), "reads this Shifted"),
    ],
)
def test_fallbacks_say_why(model, reason):
    X_train, y_train, X, y = friedman()
    assert reason in assert_as_sklearn(model.fit(X_train, y_train), X, y, "callback").engine_reason
    with pytest.raises(ValueError, match=f"engine='trees' cannot serve.*{reason}"):
        permutation_importance(model, X, y, engine="trees")


def test_a_reading_that_disagrees_falls_back(monkeypatch):
    X_train, y_train, X, y = friedman()
    model, predict = (
        make("DecisionTree", "Regressor").fit(X_train, y_train),
        tree.DecisionTreeRegressor.predict,
    )
    monkeypatch.setattr(
        tree.DecisionTreeRegressor,
        "predict",
        lambda self, X, check_input=True: predict(self, X) * 1.001,
    )
    assert "did not reproduce" in assert_as_sklearn(model, X, y, "callback").engine_reason


@needs("sklearn", (1, 10), "categories in trees")
@pytest.mark.parametrize("stem", ["DecisionTree", "RandomForest"])
def test_categorical_trees_fall_back(stem):
    X_train, y_train, X, y = friedman()
    X_train[:, 3], X[:, 3] = np.floor(5 * X_train[:, 3]), np.floor(5 * X[:, 3])
    model = make(stem, "Regressor", categorical_features=[3]).fit(X_train, y_train)
    assert "categorical" in assert_as_sklearn(model, X, y, "callback").engine_reason


@pytest.mark.filterwarnings("ignore:overflow encountered")
@pytest.mark.parametrize("value", [np.inf, 1e300])
def test_one_value_that_the_model_rejects_raises_its_error(value):
    X_train, y_train, X, y = friedman(n_rows=8000)
    model = tree.DecisionTreeRegressor(max_depth=1).fit(X_train, y_train)
    X[3777, 5] = value
    with pytest.raises(ValueError, match="infinity or a value too large"):
        permutation_importance(model, X, y)
