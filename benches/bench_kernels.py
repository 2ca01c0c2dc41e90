"""Kernel machines, neighbours and networks against scikit-learn, for the whole call on one thread.

Each is fitted on 2,000 scaled rows and scored on 2,000 others. On a real frame, with its codes and
ties, half of the target counts.
"""

import numpy as np
import pytest
import real_data
from peers import against_sklearn
from sklearn.base import clone, is_classifier
from sklearn.datasets import make_friedman1
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.kernel_ridge import KernelRidge
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.preprocessing import scale
from sklearn.svm import SVC, SVR
from workloads import fitted

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

N_ROWS = 4000


def process(kernel):
    return GaussianProcessRegressor(kernel + kernels.WhiteKernel(0.1), optimizer=None)


def network(*sizes, **settings):
    return MLPRegressor(hidden_layer_sizes=sizes, max_iter=30, random_state=0, **settings)


ROWS = {
    "svr": (SVR(), "kernel", 100),
    "svc": (SVC(), "kernel", 100),
    "kernel_ridge": (KernelRidge(kernel="rbf"), "kernel", 30),
    "gaussian_process": (process(kernels.RBF(4.0)), "kernel", 30),
    "neighbors": (KNeighborsRegressor(), "neighbors", 15),
    "mlp_100": (network(100), "network", 30),
    "mlp_256_128": (network(256, 128), "network", 3),
}
WITHOUT_TARGETS = {
    "polynomial_svr": (SVR(kernel="poly"), "kernel", None),
    "matern_process": (process(kernels.Matern(4.0)), "kernel", None),
    "tanh_mlp_100": (network(100, activation="tanh"), "network", None),
}


def workload(model, X, y):
    if not is_classifier(model):
        return fitted(clone(model), X, scale(y))
    scoring = "neg_brier_score" if hasattr(model, "predict_proba") else "roc_auc"
    return fitted(clone(model), X, (y > np.median(y)).astype(int), scoring=scoring)


@pytest.mark.parametrize("name", ROWS | WITHOUT_TARGETS)
def test_friedman(race, name):
    model, engine, target = (ROWS | WITHOUT_TARGETS)[name]
    X, y = make_friedman1(N_ROWS, 20, noise=1.0, random_state=0)
    against_sklearn(race, workload(model, scale(X), y), target, engine)


@pytest.mark.parametrize("name", ROWS)
def test_real_frame(race, name):
    model, engine, target = ROWS[name]
    X, y = real_data.load("wa_churn", "codes", N_ROWS)
    y = X.pop("total_charges").fillna(0)
    X = (X - X.mean()) / X.std()
    against_sklearn(race, workload(model, X, y.to_numpy()), target / 2, engine)


def test_neighbors_on_one_hot_columns(race):
    X, y = real_data.load("credit_data", n_rows=N_ROWS)
    model = real_data.one_hot(KNeighborsClassifier())
    labels = (y == "bad").astype(int)
    against_sklearn(race, fitted(model, X, labels, scoring="neg_brier_score"), 7.5, "neighbors")
