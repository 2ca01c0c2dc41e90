import numpy as np
import pandas as pd
import pytest
from checks import assert_as_sklearn, friedman, halves, with_missing
from installed import needs
from permutant import permutation_importance
from sklearn import feature_selection, impute, preprocessing
from sklearn.compose import (
    make_column_selector,
    make_column_transformer,
)
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline, make_union

COLUMNWISE = [
    *(preprocessing.StandardScaler(), preprocessing.MinMaxScaler(), preprocessing.MaxAbsScaler()),
    *(
        preprocessing.RobustScaler(),
        preprocessing.PowerTransformer(),
        preprocessing.Binarizer(threshold=0.5),
    ),
    *(preprocessing.QuantileTransformer(n_quantiles=20), preprocessing.OrdinalEncoder()),
    *(preprocessing.OneHotEncoder(drop="first"), preprocessing.OneHotEncoder(min_frequency=28)),
    *(preprocessing.KBinsDiscretizer(3), preprocessing.KBinsDiscretizer(3, encode="ordinal")),
    *(preprocessing.SplineTransformer(), preprocessing.TargetEncoder(target_type="continuous")),
    *(preprocessing.FunctionTransformer(np.log1p), feature_selection.VarianceThreshold(0.085)),
    feature_selection.SelectKBest(feature_selection.f_regression, k=3),
    make_union(preprocessing.StandardScaler(), preprocessing.OneHotEncoder()),
    "passthrough",
]
MIXING = [
    *(preprocessing.Normalizer(), PCA(2), preprocessing.PolynomialFeatures(), impute.KNNImputer()),
    preprocessing.FunctionTransformer(lambda X: X[:, ::-1] * X),
]


def data(n_classes=0):
    X_train, y_train, X, y = friedman(n_classes)
    return X_train.round(1), y_train, X.round(1), y


@pytest.mark.parametrize("step", COLUMNWISE, ids=lambda step: type(step).__name__)
def test_columnwise_steps_run_once(step):
    X_train, y_train, X, y = data()
    result = assert_as_sklearn(make_pipeline(step, Ridge()).fit(X_train, y_train), X, y, "linear")
    assert result.engine_reason.endswith("steps ran once.")


@pytest.mark.parametrize("step", MIXING, ids=lambda step: type(step).__name__)
def test_a_mixing_step_sends_only_its_columns_through_the_pipeline(step):
    X_train, y_train, X, y = data()
    runs_on = "linear" if isinstance(step, PCA) else "callback"
    assert_as_sklearn(make_pipeline(step, Ridge()).fit(X_train, y_train), X, y, runs_on)
    steps = make_column_transformer(
        (step, [0, 3]), (preprocessing.StandardScaler(), [3, 4]), remainder="passthrough"
    )
    model = make_pipeline(steps, HistGradientBoostingRegressor(max_iter=9)).fit(X_train, y_train)
    assert (
        "every pass for 2 of the features" in assert_as_sklearn(model, X, y, "trees").engine_reason
    )


def test_a_step_that_mixes_rows_gets_whole_passes():
    X_train, y_train, X, y = data()
    steps = make_column_transformer(
        (preprocessing.FunctionTransformer(lambda X: X - X.mean(axis=0)), [0, 3]),
        remainder="passthrough",
    )
    model = make_pipeline(steps, Ridge()).fit(X_train, y_train)
    assert "one whole pass" in assert_as_sklearn(model, X, y, "callback").engine_reason


@pytest.mark.filterwarnings("ignore:Skipping features without any observed values")
@pytest.mark.parametrize(
    "step",
    [
        impute.SimpleImputer(add_indicator=True),
        impute.SimpleImputer(keep_empty_features=True),
        impute.MissingIndicator(),
    ],
    ids=str,
)
def test_imputers_drop_and_append_columns(step):
    X_train, y_train, X, y = data()
    X_train[:, 3:], X[:, 3:], X_train[:, 1] = (
        with_missing(X_train[:, 3:]),
        with_missing(X[:, 3:]),
        np.nan,
    )
    assert_as_sklearn(make_pipeline(step, Ridge()).fit(X_train, y_train), X, y, "linear")


def test_a_target_encoder_with_a_column_for_each_class():
    X_train, y_train, X, y = data(3)
    model = make_pipeline(preprocessing.TargetEncoder(), LogisticRegression()).fit(X_train, y_train)
    assert_as_sklearn(model, X, y, "linear", scoring="neg_log_loss")


@pytest.mark.parametrize("output", ["default", "pandas"])
@pytest.mark.parametrize(
    ("final", "runs_on"), [(Ridge(), "linear"), (KNeighborsRegressor(p=3), "callback")]
)
def test_branches_by_name_with_clashing_output_names(output, final, runs_on):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "a": rng.choice(["b_c", "d"], 400),
            "n": rng.normal(size=400),
            "a_b": rng.choice(["c", "e"], 400),
            "unused": 1,
        }
    )
    X_train, y_train, X, y = halves(X, X["n"] + (X["a"] == "d") + 3 * (X["a_b"] == "c"))
    encoder = preprocessing.OneHotEncoder(sparse_output=False)
    steps = make_column_transformer(
        *(
            [(encoder, ["a_b", "a"])]
            if output == "default"
            else [(encoder, ["a_b"]), (encoder, ["a"])]
        ),
        (preprocessing.StandardScaler(), make_column_selector(dtype_include=float)),
        (PCA(), []),
        ("passthrough", ["n"]),
    ).set_output(transform=output)
    model = make_pipeline(
        make_pipeline(steps), make_pipeline(preprocessing.MaxAbsScaler(), final)
    ).fit(X_train, y_train)
    result = assert_as_sklearn(model, X[["unused", "a_b", "n", "a"]], y, runs_on)
    assert result.engine_reason.endswith("steps ran once.")
    assert not result.importances[0].any()


@pytest.mark.parametrize(("engine", "runs_on"), [("auto", "linear"), ("callback", "callback")])
def test_a_text_column(engine, runs_on):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "text": [" ".join(rng.choice(["good", "bad", "007", "12"], 3)) for _ in range(300)],
            "n": rng.normal(size=300),
        }
    )
    X_train, y_train, X, y = halves(X, X["text"].str.count("good") + X["n"])
    model = make_pipeline(
        make_column_transformer((TfidfVectorizer(), "text"), remainder="passthrough"), Ridge()
    )
    assert_as_sklearn(model.fit(X_train, y_train), X, y, runs_on, ours={"engine": engine})


@pytest.mark.parametrize("scoring", [None, "neg_mean_absolute_error"])
def test_searches_are_seen_through(scoring):
    X_train, y_train, X, y = data()
    pipeline = make_pipeline(preprocessing.StandardScaler(), Ridge())
    search = GridSearchCV(pipeline, {"ridge__alpha": [1, 99]}, scoring=scoring).fit(
        X_train, y_train
    )
    assert_as_sklearn(search, X, y, "linear")


@needs("sklearn", (1, 6), "FrozenEstimator")
@pytest.mark.parametrize("scoring", [None, "neg_mean_absolute_error"])
def test_frozen_models_are_seen_through(scoring):
    from sklearn.frozen import FrozenEstimator

    X_train, y_train, X, y = data()
    pipeline = make_pipeline(preprocessing.StandardScaler(), Ridge())
    search = GridSearchCV(pipeline, {"ridge__alpha": [1, 99]}, scoring=scoring)
    assert_as_sklearn(FrozenEstimator(search.fit(X_train, y_train)), X, y, "linear")


def test_an_unknown_category_raises_the_pipelines_error():
    X_train, y_train, X, y = data()
    model = make_pipeline(preprocessing.OneHotEncoder(), Ridge()).fit(X_train, y_train)
    X[200, 2] = 7
    with pytest.raises(ValueError, match="unknown categories"):
        permutation_importance(model, X, y)
