import catboost
import lightgbm
import numpy as np
import pytest
import xgboost
from attribution_models import MODELS, fitted, sample
from numpy.testing import assert_allclose
from permutant import interactions
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestClassifier
from sklearn.linear_model import LogisticRegression, PoissonRegressor
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import SplineTransformer, StandardScaler


def test_one_block_gives_the_mean_over_all_pairs_of_rows():
    rng = np.random.default_rng(0)
    X, weights, groups = rng.normal(size=(13, 3)), rng.uniform(0.2, 3, 13), np.arange(13) // 2

    def model(X):
        return np.sin(X[..., 0] * X[..., 1]) + X[..., 1] * X[..., 2] ** 2

    def swapped(*columns):
        return model(np.where(np.isin(range(3), columns), X[np.newaxis], X[:, np.newaxis]))

    counts = np.outer(weights, weights) * np.not_equal.outer(groups, groups)
    expected = [
        np.average((swapped() - swapped(a) - swapped(b) + swapped(a, b)) ** 2, weights=counts) / 4
        for a, b in [(0, 1), (0, 2), (1, 2)]
    ]
    result = interactions(model, X, sample_weight=weights, groups=groups)
    assert_allclose(result.strength, expected, atol=1e-20)
    assert sorted(result.top()) == [("x0", "x1"), ("x1", "x2")]


ADDITIVE = {
    "splines": (make_pipeline(SplineTransformer(), LogisticRegression()), "raw score"),
    "lightgbm": (lightgbm.LGBMClassifier(num_leaves=2, verbose=-1), "raw score"),
    "xgboost": (make_pipeline(StandardScaler(), xgboost.XGBClassifier(max_depth=1)), "raw score"),
    "counts": (xgboost.XGBRegressor(max_depth=1, objective="count:poisson"), "raw score"),
    "bayes": (GaussianNB(), "log odds"),
    "stumps": (RandomForestClassifier(10, max_depth=1), "probability"),
    "poisson": (PoissonRegressor(), "log prediction"),
    "boosted poisson": (
        HistGradientBoostingRegressor(loss="poisson", max_depth=1, max_iter=20),
        "log prediction",
    ),
}


@pytest.mark.parametrize("name", ADDITIVE)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_an_additive_model_on_correlated_columns_shows_none(name, n_classes):
    (X, y), (model, margin) = sample(200, 0), ADDITIVE[name]
    model.fit(X := X.drop(columns="e"), np.digitize(y, [0.0, 1.0][: n_classes - 1]))
    for engine in ("auto", "callback"):
        result = interactions(model, X, engine=engine, random_state=0)
        assert (result.margin, result.top()) == (margin, [])
        assert not result.interval().any()
    assert "6 of 6 pairs showed no interaction" in repr(result)


@pytest.mark.parametrize("name", MODELS)
def test_every_engine_gives_the_same(name):
    model, X, _ = fitted(name)
    groups = {"ad": ["a", "d"], "b": "b", "c": "c", "e": "e"}
    options = {"random_state": 0, "features": None if name.startswith("light") else groups}
    native = interactions(model, X, **options)
    called = interactions(
        model.predict if "mixing" in name else model, X, engine="callback", **options
    )
    assert native.engine != "callback" or name == "mixing pipeline"
    assert_allclose(native.strength, called.strength, rtol=1e-4)
    assert_allclose(native.standard_error, called.standard_error, rtol=1e-4)
    assert ("b", "c") in native.top(3) or name == "logistic"


def test_raw_scores_are_read_behind_samplers_and_from_rankers():
    imblearn = pytest.importorskip("imblearn")
    X, y = sample(200, 0)
    steps = "passthrough", imblearn.under_sampling.RandomUnderSampler()
    booster = lightgbm.LGBMClassifier(n_estimators=5, num_leaves=2, verbose=-1)
    sampled = imblearn.pipeline.make_pipeline(*steps, booster).fit(X, y > 1)
    ranker = catboost.CatBoostRanker(5, depth=1, verbose=0, allow_writing_files=False)
    for model in (sampled, ranker.fit(X, y > 1, group_id=np.arange(200) // 10)):
        assert interactions(model, X, engine="callback").top() == []


def test_wide_data_pairs_the_most_sensitive_features_and_says_so():
    X = np.random.default_rng(0).normal(size=(64, 25))

    def model(X):
        return X[:, 4:].sum(axis=1) + 3 * X[:, 23] * X[:, 24] + 0.1 * X[:, 0] * X[:, 1]

    result = interactions(model, X, random_state=0)
    assert (len(result.pairs), result.top()) == (190, [("x23", "x24")])
    assert "20 most sensitive of 25" in repr(result)
    assert interactions(model, X, pairs="all").top() == [("x23", "x24"), ("x0", "x1")]
    named = interactions(model, X, pairs=[("x24", 23), (0, 5)], random_state=0)
    assert named.pairs == [("x23", "x24"), ("x0", "x5")]
    assert_allclose(named.strength, [result.strength.max(), 0])


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (lambda X: X["a"], {"pairs": [("a", "z")]}, "'z', which is not one"),
        (lambda X: X["a"], {"pairs": [("a", "a")]}, "with itself"),
        (lambda X: X["a"], {"pairs": ("ab", "cd")}, "list of pairs"),
        (lambda X: X["a"], {"features": ["a"]}, "two features"),
        (lambda X: np.where(X["a"] > 0, "yes", "no"), {}, "gives labels"),
        (lambda X: np.random.default_rng().random(len(X)), {}, "on chance"),
    ],
)
def test_bad_arguments_are_named(model, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        interactions(model, sample(50, 0)[0], **options)
