"""Steps that mix columns or are not known: folded into a linear model, or run before a member."""

import numpy as np
import pandas as pd
import permutant
import polars as pl
import pytest
from checks import assert_as_sklearn, assert_close, friedman, halves
from lightgbm import LGBMRegressor
from permutant._models.members.reading import Reading
from scipy import sparse
from sklearn import cross_decomposition, decomposition, preprocessing, random_projection
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.tree import DecisionTreeClassifier


def trees():
    return HistGradientBoostingRegressor(max_iter=8, categorical_features="from_dtype")


def add_ratio(X):
    if isinstance(X, pd.DataFrame):
        return X.assign(ratio=X["0"] / X["1"])
    if isinstance(X, pl.DataFrame):
        return X.with_columns(ratio=pl.col("0") / pl.col("1"))
    return np.column_stack([X, X[:, 0] / X[:, 1]])


@pytest.fixture
def new_rows(monkeypatch):
    """Note how many rows are evaluated afresh."""
    counts, original = [], Reading._predict_new_rows

    def count(self, model, responses, table):
        counts.append(table.n_rows)
        return original(self, model, responses, table)

    monkeypatch.setattr(Reading, "_predict_new_rows", count)
    return counts


@pytest.mark.parametrize(
    "step",
    [
        decomposition.PCA(3),
        decomposition.PCA(3, whiten=True),
        decomposition.IncrementalPCA(3),
        decomposition.TruncatedSVD(3),
        decomposition.FastICA(3, random_state=0, tol=0.1),
        random_projection.SparseRandomProjection(3, random_state=0),
        LinearDiscriminantAnalysis(),
        LinearDiscriminantAnalysis(solver="eigen"),
    ],
    ids=str,
)
def test_linear_maps_are_folded(step):
    X_train, y_train, X, y = friedman(3)
    steps = preprocessing.PowerTransformer(), step, preprocessing.RobustScaler()
    model = make_pipeline(*steps, LogisticRegression()).fit(X_train, y_train)
    before = model[-1].coef_.copy()
    assert_as_sklearn(model, X, y, "linear", scoring="neg_log_loss")
    np.testing.assert_array_equal(model[-1].coef_, before)


def test_partial_least_squares():
    X_train, y_train, X, y = friedman()
    X_train, X = X_train * np.arange(1, 7), X * np.arange(1, 7)
    model = cross_decomposition.PLSRegression(2).fit(X_train, y_train)
    assert_as_sklearn(model, X, y, "linear")
    behind = make_pipeline(model, Ridge().fit(model.transform(X_train), y_train))
    assert_as_sklearn(behind, X, y, "linear")


@pytest.mark.parametrize("library", [None, pd, pl])
def test_only_the_features_behind_a_new_column_are_evaluated_afresh(library, new_rows):
    X_train, y_train, X, y = friedman()
    if library:
        X_train, X = (
            library.DataFrame(dict(zip("012345", each.T, strict=True))) for each in (X_train, X)
        )
    model = make_pipeline(FunctionTransformer(add_ratio), trees()).fit(X_train, y_train)
    expected = permutant.importance(model, X, y, n_repeats=15, random_state=0, engine="callback")
    found = permutant.importance(model, X, y, n_repeats=15, random_state=0)
    assert found.engine == "trees"
    assert_close(found.importances, expected.importances)
    assert 2 <= sum(new_rows) / (found.importances.shape[1] * len(y)) < 3


def test_a_step_that_mixes_columns_in_a_single_row_is_not_missed():
    X_train, y_train, X, y = friedman()

    def step(X):
        X[:, 3] = np.where((X[:, 0] > 0.98) & (X[:, 5] > 0.9), 0, X[:, 3])
        return X

    model = make_pipeline(FunctionTransformer(step), trees()).fit(X_train.copy(), y_train)
    found, expected = (
        permutant.importance(model, X, y, n_repeats=15, random_state=0, engine=engine)
        for engine in ("trees", "callback")
    )
    assert_close(found.importances, expected.importances)


@pytest.mark.parametrize("scoring", ["neg_log_loss", "roc_auc"])
@pytest.mark.parametrize("step", [decomposition.PCA(4), FunctionTransformer(sparse.csr_matrix)])
def test_steps_between_traced_ones_and_a_wrapper(step, scoring):
    X_train, y_train, X, y = friedman(2)
    calibrated = CalibratedClassifierCV(DecisionTreeClassifier(max_depth=4), cv=2)
    model = make_pipeline(StandardScaler(), step, calibrated).fit(X_train, y_train)
    assert_as_sklearn(model, X, y, "trees", scoring=scoring)


def test_a_new_value_that_the_model_refuses_raises_its_error():
    X_train, y_train, X, y = friedman()

    def step(X):
        return np.column_stack(
            [X, np.where((X[:, 0] == lone[0]) & (X[:, 1] != lone[1]), np.inf, 0)]
        )

    lone = X[7]
    model = make_pipeline(FunctionTransformer(step), RandomForestRegressor(2, max_depth=3))
    with pytest.raises(ValueError, match="infinity"):
        permutant.importance(model.fit(X_train, y_train), X, y, n_repeats=15)


def test_out_of_bag_behind_an_untraced_step():
    X, y, _, _ = friedman()
    forest = RandomForestRegressor(3, max_depth=4, random_state=0)
    model = make_pipeline(FunctionTransformer(lambda X: X[:, ::-1]), forest).fit(X, y)
    found, expected = (
        permutant.oob_importance(model, X, y, random_state=0, engine=engine)
        for engine in ("auto", "callback")
    )
    assert_close(found.importances, expected.importances)


class ToCategories(TransformerMixin, BaseEstimator):
    def fit(self, X, y):
        self.levels_ = sorted(set(X["town"]))
        return self

    def transform(self, X):
        return X.assign(town=pd.Categorical(X["town"], self.levels_))


def encoder_of(library):
    if library is None:
        return ToCategories()
    module = pytest.importorskip(library)
    if library == "skrub":
        return module.TableVectorizer()
    return module.TargetEncoder() if library == "category_encoders" else module.MeanEncoder()


@pytest.mark.parametrize("library", [None, "skrub", "category_encoders", "feature_engine.encoding"])
def test_other_libraries_encoders_need_no_row_to_be_evaluated_afresh(library, new_rows):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"town": rng.choice(list("abcd"), 400), "size": rng.normal(size=400)})
    X_train, y_train, X, y = halves(X, X["size"] + (X["town"] > "b"))
    booster = LGBMRegressor(n_estimators=5, min_data_per_group=5, n_jobs=1, verbose=-1)
    assert_as_sklearn(
        make_pipeline(encoder_of(library), booster).fit(X_train, y_train), X, y, "trees"
    )
    assert not new_rows
