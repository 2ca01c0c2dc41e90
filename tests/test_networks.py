import numpy as np
import pytest
from checks import assert_as_oracle, assert_as_sklearn, coded, friedman
from sklearn.neural_network import MLPClassifier, MLPRegressor

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

QUICK = {"max_iter": 5, "learning_rate_init": 0.02, "random_state": 0}


@pytest.mark.parametrize("sizes", [(), (70,), (130, 70), (9, 65, 12)], ids=str)
@pytest.mark.parametrize("activation", ["identity", "relu", "tanh", "logistic"])
def test_regressors(activation, sizes):
    train, y_train, X, y = friedman(n_rows=300)
    model = MLPRegressor(hidden_layer_sizes=sizes, activation=activation, **QUICK)
    assert_as_sklearn(model.fit(train, y_train), X, y, "network")
    groups = {"pair": [0, 1], "rest": [2, 3, 4]}
    assert_as_oracle(model, model.predict, X, y, "network", features=groups)


@pytest.mark.parametrize("sizes", [(20,), (20, 10)], ids=str)
@pytest.mark.parametrize("n_classes", [2, 3, 6])
def test_classifiers(n_classes, sizes):
    train, y_train, X, y = friedman(n_classes, n_rows=300)
    model = MLPClassifier(sizes, **QUICK | {"max_iter": 30}).fit(train, y_train)
    assert_as_sklearn(model, X, y, "network", scoring=["accuracy", "neg_log_loss"])


@pytest.mark.parametrize("sizes", [(20,), (20, 10)], ids=str)
def test_many_coded_inputs_and_several_outputs(sizes):
    train, y_train, X, y = coded(n_rows=200, n_features=70)
    model = MLPRegressor(hidden_layer_sizes=sizes, **QUICK)
    model.fit(train, np.column_stack([y_train, train[:, 69]]))
    assert_as_sklearn(model, X, np.column_stack([y, X[:, 69]]), "network", n_repeats=2)


def test_several_labels_take_the_callback():
    train, _, X, _ = friedman(n_rows=200)
    model = MLPClassifier((5,), **QUICK | {"max_iter": 30}).fit(train, train[:, :2] > 0.5)
    assert_as_sklearn(model, X, X[:, :2] > 0.5, "callback")
