"""PyTorch's modules need no wrapper, and match a plain loop."""

import copy
import pickle
from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import torch
from networks import looped, mixed, noisy_target, plain, predict, recurrent
from permutant import along, importance, permutation_importance, report
from permutant._inputs.tables import as_table
from scipy.special import expit, softmax
from sklearn import metrics
from torch import nn


def assert_as_loop(model, X, y, expected, **options):
    result = permutation_importance(model, X, y, random_state=0, **options)
    np.testing.assert_allclose(result.importances, expected, atol=1e-4 * np.abs(expected).max())
    return result


@pytest.mark.parametrize(
    "container",
    [
        lambda X: X,
        lambda X: X.clone().requires_grad_(),
        lambda X: X.T.contiguous().T,
        lambda X: X.double().numpy(),
        lambda X: pd.DataFrame(X.numpy()),
        lambda X: X.tolist(),
        lambda X: (X,),
    ],
)
def test_a_plain_network(container):
    module, X = plain()
    y = noisy_target(module, X)
    assert_as_loop(module, container(X), torch.tensor(y), looped(module, [X], y))


Inputs = namedtuple("Inputs", "numbers city")
BY_KEY = ["numbers[0]", "numbers[1]", "numbers[2]", "city"]
BY_PLACE = ["x0[0]", "x0[1]", "x0[2]", "x1"]


@pytest.mark.parametrize(
    ("container", "names"),
    [
        (lambda *parts: parts, BY_PLACE),
        (lambda *parts: [part.numpy() for part in parts], BY_PLACE),
        (Inputs, BY_KEY),
        (lambda numbers, city: {"numbers": numbers, "city": city}, BY_KEY),
        (lambda numbers, city: {"numbers": numbers.numpy(), "city": pd.Series(city)}, BY_KEY),
        (lambda numbers, city: (along(numbers, names="abc"), city), ["a", "b", "c", "x1"]),
    ],
)
def test_numeric_and_embedding_inputs(container, names):
    module, X = mixed()
    y = noisy_target(module, *X)
    assert assert_as_loop(module, container(*X), y, looped(module, X, y)).feature_names == names


def test_inputs_that_go_as_one_argument():
    class TakesBatch(nn.Module):
        def forward(self, batch):
            return {"hidden": batch["a"], "logits": batch["a"] * batch["b"]}

    a, b = torch.randn(2, 100)
    found = importance(TakesBatch(), {"a": a, "b": b}, a * b, random_state=0)
    expected = importance(lambda X: X.prod(axis=1), np.c_[a, b], a * b, random_state=0)
    np.testing.assert_allclose(found.importances_mean, expected.importances_mean)


@pytest.mark.parametrize("axis", [2, 1])
@pytest.mark.parametrize("container", [torch.Tensor.clone, torch.Tensor.numpy])
def test_channels_and_steps_of_a_recurrent_network(axis, container):
    module, X = recurrent()
    y = noisy_target(module, X)
    given = container(X) if axis == 2 else along(container(X), axis)
    assert_as_loop(module, given, y, looped(module, [X], y, axis=axis))


@pytest.mark.parametrize("axis", [2, 1])
def test_a_report_on_sequences(axis):
    module, X = recurrent()
    X[..., 1] = X[..., 0] + 0.1 * X[..., 1]
    X, y = along(X, axis), noisy_target(module, X)
    result = report(module, X, y, train=(X, y), max_samples=150, random_state=0)
    expected = ["x0 + x1", "x2"] if axis == 2 else [f"x{step}" for step in range(6)]
    assert result.clusters.feature_names == expected
    assert "could not" not in str(result)


def test_a_report_on_several_inputs():
    module, X = mixed()
    X[0][:, 2] = X[1] + 0.5 * X[0][:, 2]
    y = noisy_target(module, *X)
    result = report(module, X, y, train=(X, y), random_state=0)
    assert result.clusters.feature_names == ["x0[0]", "x0[1]", "x0[2] + x1"]
    assert "could not" not in str(result)


def positive_logit(z):
    return z[:, -1] - (z[:, 0] if z.shape[1] == 2 else 0)


def probabilities(z):
    return softmax(z.astype(float), axis=1) if z.shape[1] > 2 else expit(positive_logit(z))


def labels(z):
    return z.argmax(axis=1) if z.shape[1] > 2 else (positive_logit(z) > 0).astype(int)


SCORES = {
    "accuracy": lambda y, z: metrics.accuracy_score(y, labels(z)),
    "matthews_corrcoef": lambda y, z: metrics.matthews_corrcoef(y, labels(z)),
    "neg_log_loss": lambda y, z: -metrics.log_loss(y, probabilities(z)),
    "roc_auc": lambda y, z: metrics.roc_auc_score(y, positive_logit(z)),
}


@pytest.mark.parametrize("gives_logits", [True, False])
@pytest.mark.parametrize("n_outputs", [1, 2, 3])
@pytest.mark.parametrize("scoring", SCORES)
def test_metrics_of_classes(scoring, n_outputs, gives_logits):
    module, X = plain(n_outputs)
    module[-1].bias.data -= torch.tensor(predict(module, X).mean(axis=0))
    logits = predict(module, X)
    y = labels(logits + np.random.default_rng(0).normal(0, 0.1, logits.shape))
    if scoring == "roc_auc" and n_outputs == 3:
        scoring = "roc_auc_ovr"
        expected = looped(
            module,
            [X],
            y,
            lambda y, z: metrics.roc_auc_score(y, probabilities(z), multi_class="ovr"),
        )
    else:
        expected = looped(module, [X], y, SCORES[scoring])
    if not gives_logits:
        module.append(nn.Sigmoid() if n_outputs == 1 else nn.Softmax(dim=1))
    assert_as_loop(module, X, y, expected, scoring=scoring)


def test_labels_as_text_or_in_columns():
    module, X = plain(3)
    y = np.arange(len(X)) % 3
    expected = looped(module, [X], y, SCORES["accuracy"])
    for coded in (np.array(["a", "b", "c"])[y], np.eye(3, dtype=int)[y]):
        assert_as_loop(module, X, coded, expected, scoring="accuracy")
    with pytest.raises(ValueError, match="Number the labels from 0"):
        importance(module, X, np.arange(len(X)) % 4, scoring="accuracy")


def state_of(module):
    modes = [each.training for each in module.modules()]
    gradients = [each.grad for each in module.parameters()]
    return modes, gradients, {key: each.tolist() for key, each in module.state_dict().items()}


def own_scorer(module, X, y):
    return -metrics.mean_squared_error(y, module(X).numpy())


@pytest.mark.parametrize("scoring", [None, own_scorer])
def test_the_module_and_its_input_are_left_as_they_were(scoring):
    module, X = plain()
    module.insert(0, nn.LeakyReLU(inplace=True))
    module[4].eval()
    X_before, before = X.clone(), state_of(module)
    y = noisy_target(module, X.clone())
    expected = looped(nn.Sequential(nn.LeakyReLU(), *copy.deepcopy(module)[1:]), [X], y)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: assert_as_loop(module, X, y, expected, scoring=scoring), range(3)))
    with pytest.raises(RuntimeError, match="shapes cannot be multiplied"):
        importance(module, X[:, :4], y, scoring=scoring)
    assert state_of(module) == before
    assert torch.equal(X, X_before)


def test_a_module_with_its_own_predict():
    class Doubles(nn.Sequential):
        def predict(self, X):
            return 2 * self(X).numpy()

    module, X = plain()
    y = noisy_target(module, X)
    assert_as_loop(Doubles(*module), X, 2 * y, 4 * looped(module, [X], y))
    assert module[1].training


def test_batches_are_bounded():
    module, sizes = nn.Sequential(nn.Linear(2, 4096), nn.Linear(4096, 1)), []
    module.register_forward_pre_hook(lambda _, inputs: sizes.append(len(inputs[0])))
    X = torch.randn(1500, 2)
    importance(module, X, X[:, 0], n_repeats=1)
    assert 64 <= max(sizes) <= 512


@pytest.mark.parametrize(
    "mixes", [lambda x: x - x.mean(dim=0), lambda x: torch.eye(200).flip(0) @ x]
)
def test_a_module_that_mixes_rows_gets_them_all_at_once(mixes):
    class Mixing(nn.Sequential):
        def forward(self, x):
            return super().forward(mixes(x))

    module, X = Mixing(nn.Linear(5, 16384), nn.Linear(16384, 1)), plain()[1]
    y = noisy_target(module, X)
    assert_as_loop(module, X, y, looped(module, [X], y))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float64])
def test_other_kinds_of_float(dtype):
    module, X = plain()
    y = noisy_target(module, X)
    expected = importance(module, X, y, random_state=0).importances_mean
    for given in (X.to(dtype), X.numpy()):
        found = importance(module.to(dtype), given, y, random_state=0).importances_mean
        np.testing.assert_allclose(found, expected, rtol=0.03)


def test_tables_survive_the_trip_to_a_worker():
    X = {"steps": along(recurrent()[1], 1, names="abcdef"), "city": mixed()[1][1]}
    table = pickle.loads(pickle.dumps(as_table(X)))
    assert table.names == [*"abcdef", "city"]
    assert torch.equal(table.data["steps"], X["steps"].values)


def test_what_cannot_be_read():
    module, X = plain()
    with pytest.raises(TypeError, match="dense tensor"):
        importance(module, X.to_sparse(), X[:, 0])
    with pytest.raises(TypeError, match="only numbers"):
        importance(module, X.numpy().astype(str), X[:, 0])
