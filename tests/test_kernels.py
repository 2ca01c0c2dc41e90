"""The `kernel` engine, and what it shares with `neighbors` and `network`."""

import numpy as np
import pandas as pd
import permutant
import pytest
from checks import assert_as_oracle, assert_as_sklearn, assert_close, coded, friedman
from scipy import sparse
from sklearn import naive_bayes, svm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import BaggingRegressor, VotingRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process import kernels as gp
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics import accuracy_score, make_scorer, roc_auc_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

pytestmark = pytest.mark.filterwarnings(
    "ignore::sklearn.exceptions.ConvergenceWarning", "ignore::FutureWarning"
)

ERROR = "neg_mean_squared_error"
GROUPS = {"pair": [0, 1], "one": [2], "rest": [3, 4, 5]}


def process(kernel):
    return GaussianProcessRegressor(kernel, alpha=0.1, optimizer=None, normalize_y=True)


def network(build, *sizes):
    return build(hidden_layer_sizes=sizes, max_iter=8, learning_rate_init=0.02, random_state=0)


REGRESSORS = [
    *(svm.SVR(kernel=name, coef0=0.5) for name in ("linear", "rbf", "poly")),
    svm.NuSVR(kernel="sigmoid", gamma=0.1),
    # From one bin to many, and then beyond the reach of bins.
    *(svm.SVR(gamma=gamma) for gamma in (0.01, 30, 400)),
    *(KernelRidge(kernel=name) for name in ("linear", "rbf", "laplacian", "poly", "sigmoid")),
    process(None),
    process(2 * gp.RBF([1, 2, 3, 1, 2, 3]) + gp.WhiteKernel() + 0.5),
    *(process(gp.Matern(2.0, nu=nu)) for nu in (0.5, 1.5, 2.5, np.inf)),
    process((gp.RBF(2.0) + 1) * gp.Matern([1, 2, 3, 1, 2, 3]) + gp.DotProduct()),
    process(gp.RationalQuadratic(alpha=0.7)),
]
ONE_OF_EACH = [
    pytest.param(svm.SVR(), "kernel", id="rbf"),
    pytest.param(process(gp.Matern(2.0, nu=0.5)), "kernel", id="matern"),
    pytest.param(KNeighborsRegressor(), "neighbors", id="neighbors"),
    pytest.param(network(MLPRegressor, 10), "network", id="one layer"),
    pytest.param(network(MLPRegressor, 70, 9), "network", id="two layers"),
]


@pytest.mark.parametrize("model", REGRESSORS, ids=lambda model: " ".join(str(model).split()))
def test_regressors(model):
    train, y_train, X, y = friedman(n_rows=300)
    model.fit(train, y_train)
    assert_as_sklearn(model, X, y, "kernel", scoring=ERROR)
    assert_as_oracle(model, model.predict, X, y, "kernel", features=GROUPS)


@pytest.mark.parametrize("model", [KernelRidge(kernel="rbf"), process(gp.Matern())], ids=type)
def test_several_outputs_and_more_vectors_than_one_part(model):
    X, y, *_ = friedman(n_rows=2300)
    y = np.column_stack([y, X[:, 0]])
    assert_as_sklearn(model.fit(X[70:], y[70:]), X[:70], y[:70], "kernel", n_repeats=2)


@pytest.mark.parametrize("n_classes", [2, 3, 4])
@pytest.mark.parametrize(
    "model",
    [
        svm.SVC(probability=True, random_state=0),
        svm.SVC(kernel="linear", probability=True, random_state=0),
        svm.NuSVC(kernel="poly", probability=True, break_ties=True, random_state=0),
    ],
    ids=lambda model: model.kernel,
)
def test_classifiers(model, n_classes):
    train, y_train, X, y = friedman(n_classes, n_rows=300)
    scoring = ["accuracy", "neg_log_loss", "roc_auc" if n_classes == 2 else "top_k_accuracy"]
    assert_as_sklearn(model.fit(train, y_train), X, y, "kernel", scoring=scoring)


def test_one_class():
    train, _, X, _ = friedman(n_rows=300)
    scoring = {
        "labels": make_scorer(accuracy_score),
        "scores": make_scorer(
            lambda y, scores: roc_auc_score(y, scores), response_method="decision_function"
        ),
    }
    model, y = svm.OneClassSVM().fit(train), np.where(abs(X[:, 0] - 0.5) < 0.3, 1, -1)
    for scorer in scoring.values():
        found, expected = (
            permutant.permutation_importance(
                model, X, y, scoring=scorer, random_state=0, engine=engine
            )
            for engine in ("kernel", "callback")
        )
        assert_close(found.importances, expected.importances)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    ("model", "engine"),
    [
        (naive_bayes.GaussianNB(), "kernel"),
        (naive_bayes.MultinomialNB(), "linear"),
        (naive_bayes.ComplementNB(), "linear"),
    ],
    ids=str,
)
def test_naive_bayes(model, engine, n_classes):
    train, y_train, X, y = friedman(n_classes)
    assert_as_sklearn(model.fit(train, y_train), X, y, engine, scoring=["accuracy", "neg_log_loss"])


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (svm.SVR(kernel=lambda a, b: a @ b.T), "its kernel is code"),
        (svm.SVR(kernel="precomputed"), "'precomputed'"),
        (KernelRidge(kernel="precomputed"), "'precomputed'"),
        (KernelRidge(kernel="chi2", gamma=1.0), "'chi2'"),
        (KernelRidge(kernel="poly", degree=1.5), "'poly'"),
        (process(gp.RBF() ** 2), "Exponentiation"),
        (process(gp.Matern(nu=1.0)), "Matern"),
        (process(type("RBF", (gp.RBF,), {})()), "RBF"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_other_kernels_take_the_callback(model, reason):
    train, y_train, X, y = friedman(n_rows=40)
    if reason == "'precomputed'":
        train, X = train @ train.T, X @ train.T
    result = assert_as_sklearn(model.fit(train, y_train), X, y, "callback", 1e-6, n_repeats=2)
    assert reason in result.engine_reason


@pytest.mark.parametrize(
    ("model", "engine"),
    [
        (svm.SVC(), "kernel"),
        (svm.SVC(kernel="poly"), "kernel"),
        (network(MLPClassifier, 16), "network"),
        (network(MLPClassifier, 16, 8), "network"),
    ],
    ids=["rbf", "poly", "one layer", "two layers"],
)
def test_rows_that_a_swap_makes_equal_still_tie(model, engine):
    # Whole tiles of rows, since a BLAS may round the last few in another way.
    train, y_train, X, y = coded(n_classes=2, n_rows=512)
    assert_as_sklearn(model.fit(train, y_train), X, y, engine, scoring="roc_auc")


@pytest.mark.parametrize(("model", "engine"), ONE_OF_EACH)
def test_one_hot_pipeline(model, engine):
    train, y_train, X, y = coded()
    train, X = (pd.DataFrame(each).add_prefix("c") for each in (train, X))
    steps = make_column_transformer(
        (OneHotEncoder(), ["c0", "c1", "c2"]), remainder=StandardScaler(), sparse_threshold=0
    )
    assert_as_sklearn(make_pipeline(steps, model).fit(train, y_train), X, y, engine)


@pytest.mark.parametrize(("model", "engine"), ONE_OF_EACH)
def test_a_swap_that_takes_away_a_huge_value(model, engine):
    train, y_train, X, y = friedman(n_rows=300)
    X = X.copy()
    X[::9, 1] = -1e13
    # Only the rows that get an ordinary value move this score.
    bounded = make_scorer(lambda y, found: -np.minimum(np.abs(y - found), 30).mean())
    assert_as_sklearn(model.fit(train, y_train), X, y, engine, scoring=bounded)


@pytest.mark.parametrize(("model", "engine"), ONE_OF_EACH)
def test_every_plan_agrees_with_the_callback(model, engine):
    train, y_train, X, y = friedman(n_rows=400)
    X = np.column_stack([X[:, :5], X[:, 0] + 0.2 * X[:, 5]])
    model.fit(train, y_train)
    for method, keywords in [
        (permutant.importance, {"n_repeats": 20, "groups": np.arange(len(y)) // 4}),
        (permutant.importance, {"features": GROUPS, "scoring": "neg_median_absolute_error"}),
        (permutant.conditional_importance, {}),
    ]:
        found, expected = (
            method(model, X, y, random_state=0, engine=each, **keywords)
            for each in (engine, "callback")
        )
        assert_close(found.importances_mean, expected.importances_mean)
        assert_close(found.standard_error, expected.standard_error, 1e-6)


@pytest.mark.parametrize(("model", "engine"), ONE_OF_EACH)
def test_threads_and_instruction_sets_give_the_same_bits(model, engine, monkeypatch):
    train, y_train, X, y = friedman(n_rows=400)
    model.fit(train, y_train)
    results = []
    for n_jobs, level in [(1, "avx512"), (2, "avx2"), (2, "scalar")]:
        monkeypatch.setenv("PERMUTANT_SIMD", level)
        results.append(
            permutant.importance(model, X, y, random_state=0, n_jobs=n_jobs, engine=engine)
        )
    for other in results[1:]:
        np.testing.assert_array_equal(other.importances, results[0].importances)


@pytest.mark.parametrize(("model", "engine"), ONE_OF_EACH)
def test_single_precision(model, engine):
    train, y_train, X, y = (each.astype(np.float32) for each in friedman(n_rows=300))
    assert_as_sklearn(model.fit(train, y_train), X, y, engine, 1e-4)


@pytest.mark.parametrize(("model", "engine"), ONE_OF_EACH)
def test_missing_values_raise_the_models_error(model, engine):
    train, y_train, X, y = friedman(n_rows=300)
    X = X.copy()
    X[77, 2] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        permutant.importance(model.fit(train, y_train), X, y)


@pytest.mark.parametrize(("model", "engine"), [ONE_OF_EACH[at] for at in (0, 2, 3)])
def test_sparse_input(model, engine):
    train, y_train, X, y = coded()
    model.fit(sparse.csr_matrix(train), y_train)

    def predict(rows):
        return model.predict(sparse.csr_matrix(rows))

    expected = permutant.permutation_importance(predict, X, y, scoring=ERROR, random_state=0)
    found = permutant.permutation_importance(
        model, sparse.csr_matrix(X), y, scoring=ERROR, random_state=0, engine=engine
    )
    assert_close(found.importances, expected.importances)


@pytest.mark.parametrize(("model", "engine"), ONE_OF_EACH)
def test_shapley_values_and_interactions_agree_with_the_callback(model, engine):
    train, y_train, X, y = friedman(n_rows=200)
    model.fit(train, y_train)
    both = [{"random_state": 0, "engine": each} for each in (engine, "callback")]
    assert_close(*(permutant.shapley_importance(model, X, y, **each).importances for each in both))
    assert_close(*(permutant.interactions(model, X, **each).strength for each in both), 1e-7)


@pytest.mark.parametrize(
    ("model", "n_classes", "engine"),
    [
        (CalibratedClassifierCV(svm.SVC(), cv=2), 2, "kernel"),
        (CalibratedClassifierCV(svm.SVC(), cv=2), 3, "kernel"),
        (
            BaggingRegressor(KNeighborsRegressor(), 3, max_features=4, random_state=0),
            0,
            "neighbors",
        ),
        (
            VotingRegressor([(each.id, each.values[0]) for each in ONE_OF_EACH]),
            0,
            "kernel+neighbors+network",
        ),
        (make_pipeline(PCA(4), svm.SVR()), 0, "kernel"),
    ],
    ids=["calibrated", "calibrated classes", "bagging", "voting", "behind PCA"],
)
def test_as_members(model, n_classes, engine):
    train, y_train, X, y = friedman(n_classes, n_rows=300)
    scoring = "neg_log_loss" if n_classes else ERROR
    assert_as_sklearn(model.fit(train, y_train), X, y, engine, scoring=scoring)


@pytest.mark.parametrize(
    ("model", "n_columns", "dtype", "reason"),
    [
        (KNeighborsRegressor(), 1, np.float64, "a tree searches"),
        (KNeighborsRegressor(500), 6, np.float64, "so many neighbours"),
        (network(MLPRegressor, 8, 4), 6, np.float64, "narrow"),
        (
            network(MLPRegressor, 8, 300, 300).set_params(max_iter=1),
            6,
            np.float32,
            "single precision",
        ),
    ],
    ids=["tree", "many neighbours", "narrow", "single precision"],
)
def test_auto_takes_the_callback_where_that_is_faster(model, n_columns, dtype, reason):
    X, y, *_ = (each.astype(dtype) for each in friedman(n_rows=1400))
    X = X[:, :n_columns]
    result = permutant.importance(model.fit(X[40:], y[40:]), X[:40], y[:40], n_repeats=1)
    assert result.engine == "callback"
    assert reason in result.engine_reason


def test_a_model_beyond_the_memory_budget_is_not_read():
    train = sparse.random(
        300, 30_000, density=0.002, format="csr", random_state=np.random.default_rng(0)
    )
    X, y = train[:20], np.arange(300.0)
    with pytest.raises(ValueError, match="a copy of it would take over 64 MB"):
        permutant.importance(KernelRidge(kernel="rbf").fit(train, y), X, y[:20], engine="kernel")


def test_very_sparse_input_takes_the_callback_unless_the_engine_is_named():
    X = sparse.random(200, 300, density=0.003, format="csr", random_state=0)
    y = X @ np.arange(300.0)
    model = svm.SVR().fit(X, y)
    auto, named = (
        permutant.importance(model, X, y, random_state=0, engine=engine)
        for engine in ("auto", "kernel")
    )
    assert (auto.engine, named.engine) == ("callback", "kernel")
    assert "very sparse" in auto.engine_reason
    assert_close(named.importances, auto.importances)


def test_naive_bayes_in_half_precision_is_called_itself():
    X_train, y_train, X, y = friedman(2)
    model = naive_bayes.GaussianNB().fit(X_train.astype(np.float16), y_train)
    # Older releases compute in double precision, whatever they are given.
    engine = "callback" if model.var_.dtype == np.float16 else "kernel"
    assert_as_sklearn(model, X.astype(np.float16), y, engine)
