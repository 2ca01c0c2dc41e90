"""PyTorch's modules, run in evaluation mode and without gradients, and then left as they were."""

import inspect
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from weakref import WeakKeyDictionary

from numpy.typing import NDArray

from ..._inputs.host import is_tensor
from ..classes import PREDICTING, is_instance
from .batches import InBatches, is_several, map_inputs

_OWN_METHODS = ("predict", "predict_proba", "decision_function")
# A module has one mode for all threads, so none may set it back while another predicts.
_LOCKS: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()


@contextmanager
def evaluation_mode(module: Any) -> Iterator[None]:
    # Unlike inference mode, `no_grad` leaves nothing in a module's caches that training refuses.
    with _LOCKS.setdefault(module, threading.RLock()), sys.modules["torch"].no_grad():
        modes = {each: each.training for each in module.modules()}
        if not any(modes.values()):
            yield
            return
        module.eval()
        try:
            yield
        finally:
            # A module may do more in `train` than set its flag.
            module.train(modes[module])
            for each, was_training in modes.items():
                each.training = was_training


def in_evaluation_mode(model: Any, function: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap a function that calls the model, if that is a module or a skorch net."""
    module = getattr(model, "module_", None) if is_instance(model, "skorch", "NeuralNet") else model
    is_module = is_instance(module, "torch.nn", "Module")
    return evaluation_mode(module)(function) if is_module else function


def is_on_device(module: Any) -> bool:
    return any(weights.device.type != "cpu" for weights in module.parameters())


def has_only_stock_layers(module: Any) -> bool:
    """Tell if no code of the user's runs in it: no class, no replaced method and no hook."""
    return all(
        type(each).__module__.startswith("torch.nn.modules.")
        and not ("forward" in vars(each) or each._forward_hooks or each._forward_pre_hooks)
        for each in module.modules()
    )


class TorchModule(InBatches):
    def __init__(self, module: Any) -> None:
        weights = list(module.parameters())
        super().__init__((each.shape for each in weights), is_on_device=is_on_device(module))
        self._module, self._torch = module, sys.modules["torch"]
        floats = (each for each in (*weights, *module.buffers()) if each.is_floating_point())
        self._like = next(floats, self._torch.empty(0))
        """A tensor with the device and the kind of float that arrays are to get."""
        self.rounding = max(self.rounding, 4 * self._torch.finfo(self._like.dtype).eps)

    def __call__(self, X: Any) -> NDArray[Any]:
        with evaluation_mode(self._module):
            return super().__call__(X)

    def _forward(self, inputs: Any) -> Any:
        tensors = map_inputs(self._as_tensor, inputs)
        if not is_several(tensors):
            return self._module(tensors)
        by_place, by_name = ((), tensors) if isinstance(tensors, Mapping) else (tensors, {})
        if _takes(self._module.forward, by_place, by_name):
            return self._module(*by_place, **by_name)
        return self._module(tensors)

    def _as_tensor(self, part: Any) -> Any:
        if is_tensor(part):
            return part
        if part.dtype.kind not in "biuf":
            raise TypeError("X must hold only numbers for a PyTorch module. Encode it first.")
        tensor = self._torch.from_numpy(part)
        return tensor.to(self._like if tensor.is_floating_point() else self._like.device)


def _takes(forward: Callable[..., Any], by_place: Any, by_name: Mapping[str, Any]) -> bool:
    """Tell if several inputs fit as separate arguments, and do not have to go as one."""
    try:
        signature = inspect.signature(forward)
    except ValueError:
        # Compiled code may have no signature.
        return True
    try:
        signature.bind(*by_place, **by_name)
    except TypeError:
        return len(signature.parameters) != 1
    return True


def has_own_methods(module: Any) -> bool:
    return any(inspect.ismethod(getattr(module, name, None)) for name in _OWN_METHODS)


class WithOwnMethods:
    """Stands in for a model that has `predict` or the like, and runs those in evaluation mode."""

    def __init__(self, model: Any) -> None:
        self._model = model

    def __getattr__(self, name: str) -> Any:
        attribute = getattr(self._model, name)
        return in_evaluation_mode(self._model, attribute) if name in PREDICTING else attribute
