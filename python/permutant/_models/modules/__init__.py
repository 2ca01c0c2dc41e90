"""Runs the models of PyTorch, Keras and skorch as they are. None of those libraries is imported."""

from typing import Any

from ..classes import is_instance
from .keras_models import KerasModel
from .skorch_nets import with_whole_batches
from .torch_modules import TorchModule, WithOwnMethods, has_own_methods


def adapted(model: Any) -> Any:
    """Return what predicts for such a model, and any other model as it is."""
    if is_instance(model, "keras", "Model") or is_instance(model, "tf_keras", "Model"):
        return KerasModel(model)
    if is_instance(model, "torch.nn", "Module"):
        return WithOwnMethods(model) if has_own_methods(model) else TorchModule(model)
    if is_instance(model, "skorch", "NeuralNet") and model.initialized_:
        return WithOwnMethods(with_whole_batches(model))
    return model
