"""Keras models on any backend. They are called directly, as `predict` is slow to start."""

from typing import Any

from ..classes import is_instance
from .batches import InBatches
from .torch_modules import in_evaluation_mode, is_on_device


class KerasModel(InBatches):
    def __init__(self, model: Any) -> None:
        is_module = is_instance(model, "torch.nn", "Module")
        shapes = (tuple(weights.shape) for weights in model.weights)
        super().__init__(shapes, is_on_device=is_module and is_on_device(model))
        self._call = in_evaluation_mode(model, model)

    def _forward(self, inputs: Any) -> Any:
        return self._call(inputs, training=False)
