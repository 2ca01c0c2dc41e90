import numpy as np
import pytest
from checks import assert_as_oracle, assert_as_sklearn, assert_close, friedman, halves
from installed import needs_multiclass_brier
from permutant import importance, permutation_importance
from scipy import sparse
from sklearn import inspection, linear_model, svm
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

pytestmark = pytest.mark.filterwarnings(
    "ignore::sklearn.exceptions.ConvergenceWarning", "ignore::FutureWarning"
)

REGRESSORS = [
    *(
        linear_model.LinearRegression(fit_intercept=False),
        linear_model.Ridge(),
        linear_model.RidgeCV(),
    ),
    *(
        linear_model.Lasso(0.1),
        linear_model.ElasticNetCV(),
        linear_model.Lars(),
        linear_model.LassoLarsIC(),
    ),
    *(
        linear_model.OrthogonalMatchingPursuit(),
        linear_model.BayesianRidge(),
        linear_model.ARDRegression(),
    ),
    *(
        linear_model.HuberRegressor(),
        linear_model.QuantileRegressor(alpha=0),
        linear_model.SGDRegressor(),
    ),
    *(linear_model.TheilSenRegressor(max_subpopulation=50), linear_model.PoissonRegressor()),
    *(
        linear_model.GammaRegressor(),
        linear_model.TweedieRegressor(power=0),
        linear_model.TweedieRegressor(power=1.5),
    ),
    *(linear_model.TweedieRegressor(power=0, link="log"), svm.LinearSVR()),
]
CLASSIFIERS = [
    *(
        linear_model.LogisticRegression(),
        linear_model.LogisticRegressionCV(Cs=2),
        linear_model.RidgeClassifier(),
    ),
    *(
        linear_model.SGDClassifier("log_loss"),
        linear_model.SGDClassifier(),
        linear_model.Perceptron(),
    ),
    *(svm.LinearSVC(), LinearDiscriminantAnalysis()),
]


@pytest.mark.parametrize("model", REGRESSORS, ids=str)
def test_regressors(model):
    X_train, y_train, X, y = friedman()
    assert_as_sklearn(model.fit(X_train, np.abs(y_train)), X, y, "linear")


@pytest.mark.parametrize("model", CLASSIFIERS, ids=str)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_classifiers(model, n_classes):
    X_train, y_train, X, y = friedman(n_classes)
    scoring = ["accuracy", "roc_auc" if n_classes == 2 else "f1_macro"]
    scoring += ["neg_log_loss"] * hasattr(model, "predict_proba")
    assert_as_sklearn(model.fit(X_train, y_train), X, y, "linear", scoring=scoring)


@pytest.mark.parametrize(
    ("n_classes", "runs_on"),
    [(2, "linear"), pytest.param(3, "callback", marks=needs_multiclass_brier)],
)
def test_modified_huber(n_classes, runs_on):
    X_train, y_train, X, y = friedman(n_classes)
    model = linear_model.SGDClassifier("modified_huber", random_state=0).fit(X_train, y_train)
    assert_as_sklearn(model, X, y, runs_on, scoring="neg_brier_score")


def test_shapes_of_coefficients():
    X_train, y_train, X, y = friedman()
    for model in (linear_model.LinearRegression(), linear_model.Ridge()):
        assert_as_sklearn(model.fit(X_train, y_train[:, None]), X, y[:, None], "linear")
    model = linear_model.MultiTaskLasso(0.01).fit(X_train, np.c_[y_train, X_train[:, 5]])
    # scikit-learn 1.6 cannot make a scorer of this model's own `score`.
    assert_as_sklearn(model, X, np.c_[y, X[:, 5]], "linear", scoring="r2")
    model = linear_model.LogisticRegression().fit(X_train, y_train > 14).sparsify()
    assert_as_sklearn(model, X, y > 14, "linear")


def test_single_precision():
    X_train, y_train, X, y = friedman(2)
    model = linear_model.LogisticRegression().fit(X_train.astype(np.float32), y_train)
    assert_as_sklearn(
        model, X.astype(np.float32), y, "linear", 1e-4, scoring=["neg_log_loss", "accuracy"]
    )


def test_rows_that_a_swap_makes_equal_tie():
    X_train, y_train, X, y = friedman(2, 2000)
    model = linear_model.LogisticRegression().fit(X_train.round(), y_train)
    assert_as_sklearn(model, X.round(), y, "linear", scoring=["roc_auc", "average_precision"])


@pytest.mark.parametrize("density", [0.002, 0.03, 0.5])
@pytest.mark.parametrize("container", [sparse.csr_matrix, sparse.csc_array])
def test_sparse_input(density, container):
    X = sparse.random(2006, 9, density=density, random_state=0).toarray()
    X_train, y_train, X, y = halves(X, X @ np.arange(9) + np.sin(np.arange(2006)))
    model = linear_model.Ridge(0.1).fit(X_train, y_train)
    groups = {"pair": [1, 8], **{str(column): [column] for column in range(9)}}
    assert_as_oracle(model, model.predict, container(X), y, "linear", features=groups)
    found, expected = (
        importance(model, each, y, random_state=0).to_frame() for each in (container(X), X)
    )
    for column in ("importance", "standard_error", "p_value"):
        assert_close(found[column], expected[column])


def test_a_look_alike_falls_back():
    model = linear_model.RANSACRegressor(random_state=0)
    X_train, y_train, X, y = friedman()
    assert_as_sklearn(model.fit(X_train, y_train), X, y, "callback")


@pytest.mark.parametrize("engine", ["auto", "callback"])
def test_nan_raises_the_models_error_even_in_an_unused_column(engine):
    X_train, y_train, X, y = friedman(n_rows=4000)
    model = linear_model.Lasso(0.3).fit(X_train, y_train)
    assert model.coef_[5] == 0
    X[1777, 5] = np.nan
    with pytest.raises(ValueError, match="Lasso does not accept missing values"):
        permutation_importance(model, X, y, engine=engine)


def test_ranks_that_single_precision_decides_are_left_to_the_model():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 4)).astype(np.float32)
    y = (X[:, :3] + rng.normal(size=(600, 3))).argmax(axis=1)
    model = linear_model.SGDClassifier(loss="log_loss", random_state=0).fit(X, y)
    keywords = {"scoring": "roc_auc_ovr", "n_repeats": 2, "random_state": 0}
    expected = inspection.permutation_importance(model, 10 * X, y, **keywords).importances
    found = permutation_importance(model, 10 * X, y, **keywords).importances
    np.testing.assert_allclose(found, expected, atol=1e-6)
