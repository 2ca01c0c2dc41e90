"""Data stays on its device. A simulated one records all that crosses; a GPU is used if present."""

import numpy as np
import pytest
import torch
from networks import mixed, noisy_target, plain, recurrent
from permutant import along, importance, report
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

DEVICE = torch.device("meta")


class OnDevice(torch.Tensor):
    """Has values, but NumPy cannot read them."""

    def __new__(cls, values):
        layout = {"strides": values.stride(), "dtype": values.dtype, "device": DEVICE}
        tensor = cls._make_wrapper_subclass(cls, values.shape, **layout)
        tensor.hidden = values
        return tensor

    @classmethod
    def __torch_dispatch__(cls, *_, **__):
        raise AssertionError("The simulated device is not switched on.")


class SimulatedDevice(TorchDispatchMode):
    """Computes on the processor, and refuses to mix tensors of both sides as a GPU does."""

    def __init__(self):
        super().__init__()
        self.sent, self.fetched = [], []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        tensors = [each for each in tree_leaves((args, kwargs)) if torch.is_tensor(each)]
        sides = {isinstance(each, OnDevice) for each in tensors if each.ndim}
        assert len(sides) < 2, f"{operation} mixes devices"
        is_from_device = is_on_device = any(isinstance(each, OnDevice) for each in tensors)
        if kwargs.get("device"):
            is_on_device, kwargs["device"] = kwargs["device"] == DEVICE, torch.device("cpu")
        result = operation(*tree_map(lambda each: getattr(each, "hidden", each), args), **kwargs)
        if tensors and is_on_device != is_from_device:
            (self.sent if is_on_device else self.fetched).append(result)
        if not is_on_device:
            return result
        return tree_map(lambda each: OnDevice(each) if torch.is_tensor(each) else each, result)


class Sum(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("weights", torch.tensor([3.0, 1.0, 0.0]))

    def forward(self, sequences, offsets):
        return (sequences * self.weights).sum(dim=(1, 2)) + offsets


@pytest.mark.parametrize("axis", [1, 2])
@pytest.mark.parametrize("features", [None, {"two": [0, 1], "across": [2, -1]}])
def test_only_indices_go_and_only_predictions_come_back(axis, features):
    module, sequences, offsets = Sum(), recurrent()[1], torch.randn(200)
    y, options = noisy_target(module, sequences, offsets), {"features": features, "random_state": 0}
    expected = importance(module, (along(sequences, axis), offsets), y, **options)
    with SimulatedDevice() as device:
        module.weights = OnDevice(module.weights)
        X = along(OnDevice(sequences), axis), OnDevice(offsets)
        found = importance(module, X, OnDevice(torch.from_numpy(y)), **options)
    np.testing.assert_allclose(found.importances_mean, expected.importances_mean, rtol=1e-5)
    assert {each.dtype for each in device.sent} == {torch.int64}
    assert {each.ndim for each in device.fetched} == {1}
    cells = torch.cat([sequences.ravel(), offsets])
    assert torch.isin(torch.cat([each.float() for each in device.fetched]), cells).sum() < 10


def test_arrays_go_to_the_module_and_a_report_reads_a_table_on_a_device():
    module, X, offsets = Sum(), plain()[1][:, :3], np.zeros(200)
    y = noisy_target(module, X[:, None], torch.zeros(200))
    expected = importance(module, (X[:, None], offsets), y, random_state=0).importances_mean
    with SimulatedDevice():
        module.weights = OnDevice(module.weights)
        of_arrays = importance(module, (X[:, None].numpy(), offsets), y, random_state=0)
        on_device = report(lambda X: 3 * X[:, 0] + X[:, 1], OnDevice(X), y, random_state=0)
    np.testing.assert_allclose(of_arrays.importances_mean, expected, rtol=1e-5)
    np.testing.assert_allclose(on_device.columns.importances_mean, expected[:3], rtol=1e-5)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="There is no GPU.")
@pytest.mark.parametrize("network", [plain, mixed, recurrent])
def test_on_a_gpu(network):
    module, X = network()
    X = X if isinstance(X, tuple) else (X,)
    y = noisy_target(module, *X)
    expected = importance(module, X, y, random_state=0).importances_mean
    found = importance(
        module.cuda(), tuple(part.cuda() for part in X), y, random_state=0
    ).importances_mean
    np.testing.assert_allclose(found, expected, atol=0.01 * expected.max())
