"""Turns a network's scores for classes into what a classifier's methods would return."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, log_softmax, softmax

Wanted = Literal["labels", "probabilities", "ranks"]


@dataclass(frozen=True)
class ClassScores:
    wanted: Wanted
    are_logits: bool
    """Or else they are probabilities."""
    is_exclusive: bool
    """Whether a row has one of several classes, or else a yes or no for each score."""
    labels: tuple[Any, ...] | None
    """The label of each class, or None if y has a column for each."""

    def __call__(self, scores: NDArray[Any]) -> NDArray[Any]:
        scores = scores.reshape(len(scores), -1)
        values = self._labels(scores) if self.wanted == "labels" else self._numbers(scores)
        if self.wanted == "probabilities" and values.shape[1] == 1:
            return np.hstack([1 - values, values])
        return values[:, 0] if values.shape[1:] == (1,) else values

    def _numbers(self, scores: NDArray[Any]) -> NDArray[Any]:
        if not self.are_logits:
            return scores
        logits = scores.astype(np.float64)
        if self.wanted == "ranks":
            # Probabilities would round to one, and tie.
            return log_softmax(logits, axis=1) if self.is_exclusive else logits
        return softmax(logits, axis=1) if self.is_exclusive else expit(logits)

    def _labels(self, scores: NDArray[Any]) -> NDArray[Any]:
        if not self.is_exclusive:
            positions = (scores > (0 if self.are_logits else 0.5)).astype(np.intp)
        elif self.labels is None:
            positions = np.eye(scores.shape[1], dtype=np.intp)[scores.argmax(axis=1)]
        else:
            positions = scores.argmax(axis=1)
        return positions if self.labels is None else np.array(self.labels)[positions]
