"""Keras and skorch models give the numbers of their own `predict`."""

import os

import numpy as np
import pytest
from networks import Mixed, mixed, noisy_target, plain
from permutant import cv_importance, importance, permutation_importance, refit_importance
from scipy import sparse
from sklearn import inspection
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from skorch import NeuralNetClassifier, NeuralNetRegressor
from torch import nn

os.environ.setdefault("KERAS_BACKEND", "torch")
import keras

# Keras reads PyTorch's tensors in a way that NumPy 2 frowns on.
pytestmark = pytest.mark.filterwarnings("ignore:__array__ implementation:DeprecationWarning")


def test_keras(capsys):
    keras.utils.set_random_seed(0)
    layers = keras.layers
    numbers, city = keras.Input((3,), name="numbers"), keras.Input((), dtype="int32", name="city")
    joined = layers.Concatenate()([numbers, layers.Embedding(6, 4)(city)])
    output = layers.Dense(1, "sigmoid")(layers.Dropout(0.5)(layers.BatchNormalization()(joined)))
    X = [part.numpy() for part in mixed()[1]]
    y = (X[0][:, 0] > 0).astype(int)
    for inputs, given in [
        ([numbers, city], X),
        ([numbers, city], tuple(X)),
        ({"numbers": numbers, "city": city}, {"numbers": X[0], "city": X[1]}),
    ]:
        model = keras.Model(inputs, output)
        found = importance(model, given, y, random_state=0)
        expected = importance(
            lambda X, model=model: model.predict(X, 10_000, verbose=0), given, y, random_state=0
        )
        np.testing.assert_allclose(found.importances_mean, expected.importances_mean, rtol=1e-4)
        assert found.scoring == "neg_brier_score"
    assert not capsys.readouterr().out


def classifier():
    module, X = plain(2)
    net = NeuralNetClassifier(
        module, criterion=nn.CrossEntropyLoss, max_epochs=3, lr=0.5, verbose=0
    )
    return net, X.numpy(), (X[:, 0] > 0).long().numpy()


@pytest.mark.parametrize("scoring", [None, "neg_log_loss"])
@pytest.mark.parametrize("in_pipeline", [False, True])
def test_a_skorch_classifier(scoring, in_pipeline):
    net, X, y = classifier()
    model = (make_pipeline(StandardScaler(), net) if in_pipeline else net).fit(X, y)
    options = {"scoring": scoring, "n_repeats": 2, "random_state": 0}
    expected = inspection.permutation_importance(model, X, y, **options).importances
    found = permutation_importance(model, X, y, **options).importances
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_a_skorch_net_is_left_as_it_was():
    net, X, y = classifier()
    loader = net.fit(X, y).iterator_valid
    net.module_.train()
    dense, found = (importance(net, each, y, random_state=0) for each in (X, sparse.csr_matrix(X)))
    np.testing.assert_allclose(found.importances_mean, dense.importances_mean, atol=1e-6)
    assert net.module_.training
    assert net.iterator_valid is loader


def test_a_skorch_net_with_a_dict_of_inputs():
    module, (numbers, city) = mixed()
    X = {"numbers": numbers.numpy(), "city": city.numpy()}
    y = noisy_target(module, numbers, city).astype(np.float32)[:, np.newaxis]
    found = importance(NeuralNetRegressor(module).initialize(), X, y, random_state=0)
    np.testing.assert_allclose(
        found.importances_mean, importance(module, X, y, random_state=0).importances_mean, rtol=1e-4
    )
    net = NeuralNetRegressor(Mixed, max_epochs=10, lr=0.3, train_split=None, verbose=0)
    y = X["numbers"][:, [1]]
    assert cv_importance(net, X, y, cv=2, random_state=0).top(1) == ["numbers[1]"]
    refits = refit_importance(net, X, y, cv=2, method="permute", random_state=0)
    assert refits.top(1) == ["numbers[1]"]
