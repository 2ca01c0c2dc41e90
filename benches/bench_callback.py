"""The callback engine against scikit-learn and against plain NumPy."""

import numpy as np
import oracle
import permutant
import pytest
from peers import against_sklearn
from sklearn.ensemble import RandomForestClassifier
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from timing import best_time
from workloads import cancer, friedman, mixed_frame, regression

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


ROWS = {
    "scaled_logistic": (
        20,
        lambda: cancer(make_pipeline(StandardScaler(), LogisticRegression()), "roc_auc"),
    ),
    "forest": (10, lambda: cancer(RandomForestClassifier(random_state=0), "accuracy")),
    "forest_held_out": (
        10,
        lambda: cancer(RandomForestClassifier(random_state=0), "accuracy", 284),
    ),
    "small_mlp": (6, lambda: cancer(MLPClassifier((32,), random_state=0), "accuracy")),
    "one_hot_pipeline": (2.6, lambda: mixed_frame(LogisticRegression())),
    "ridge": (3, lambda: regression(Ridge())),
    "rbf_svc": (1.1, lambda: cancer(SVC(), "accuracy")),
    "large_mlp": (
        1.1,
        lambda: cancer(MLPClassifier((512, 256), max_iter=20, random_state=0), "accuracy"),
    ),
}


@pytest.mark.parametrize("name", ROWS)
def test_callback(race, name):
    target, workload = ROWS[name]
    against_sklearn(race, workload(), target, "callback")


@pytest.mark.parametrize("name", ROWS)
def test_callback_on_all_cores(race, name):
    workload = ROWS[name][1]()
    # The first call starts joblib's processes.
    workload.call(permutation_importance, n_jobs=-1)
    expected, seconds = best_time(lambda: workload.call(permutation_importance, n_jobs=-1))
    result = race(
        lambda: workload.call(permutant.permutation_importance, n_jobs=-1, engine="callback"),
        seconds,
        1,
    )
    np.testing.assert_allclose(result.importances, expected.importances, atol=1e-9)


@pytest.mark.parametrize(
    ("engine", "workload"),
    [
        ("callback", lambda: regression(Ridge())),
        ("linear", lambda: regression(Ridge())),
        ("trees", lambda: friedman("hist")),
    ],
    ids=["ridge-callback", "ridge-linear", "hist-trees"],
)
def test_against_plain_numpy(race, engine, workload):
    workload = workload().using(scoring="neg_mean_squared_error", n_repeats=5)

    def score(X):
        return -np.mean((workload.model.predict(X) - workload.y) ** 2)

    expected, seconds = best_time(lambda: oracle.permutation_importances(score, workload.X))
    result = race(lambda: workload.call(permutant.permutation_importance, engine=engine), seconds)
    np.testing.assert_allclose(result.importances, expected, atol=1e-9 * expected.max())
