"""Predictions as channels: the rows of numbers that engines yield and metrics read."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .._inputs.tables import Batch, Table
from .model import Model

Channels = NDArray[np.float64]
"""One row for each channel and one column for each row of X."""


@dataclass(frozen=True)
class Response:
    """One kind of prediction."""

    method: str
    positive: int | None = None
    """The class that a binary score is about, or -1 for the last class of each output."""
    is_labels: bool = False


class Codebook(dict[Any, int]):
    """Numbers labels in the order in which they are first seen."""

    def __init__(self, classes: NDArray[Any] | None) -> None:
        super().__init__()
        self._classes = classes
        if classes is not None:
            self.encode(classes)

    def __missing__(self, label: Any) -> int:
        self[label] = len(self)
        return self[label]

    def encode(self, labels: NDArray[Any]) -> NDArray[np.uint32]:
        return np.fromiter(map(self.__getitem__, labels.tolist()), np.uint32, len(labels))

    def decode(self, codes: NDArray[Any]) -> NDArray[Any]:
        codes = codes.astype(np.intp)
        if self._classes is not None and codes.max() < len(self._classes):
            return self._classes[codes]
        return np.array(list(self))[codes]


@dataclass(frozen=True)
class Layout:
    """Where one response lies among the channels, and how the model had shaped it."""

    channels: slice
    shape: tuple[int, ...]
    """Of one row's prediction."""
    dtype: np.dtype[Any]
    codebooks: list[Codebook]
    """One for each channel, if the response is labels."""

    @property
    def width(self) -> int:
        return self.channels.stop - self.channels.start

    def restore(self, channels: Channels) -> NDArray[Any]:
        """Return the predictions as the model gives them."""
        own = channels[self.channels]
        if self.codebooks:
            labels = [book.decode(codes) for book, codes in zip(self.codebooks, own, strict=True)]
            return np.column_stack(labels).reshape(-1, *self.shape)
        return own.T.astype(self.dtype, order="C").reshape(-1, *self.shape)


class Outputs:
    """Calls a model for the responses that the metrics need. The first call sets the layouts."""

    def __init__(self, responses: Iterable[Response]) -> None:
        # Responses of one method stand together, and share a call.
        self.responses = sorted(dict.fromkeys(responses), key=lambda response: response.method)
        self.layouts: dict[Response, Layout] = {}

    def predict(self, model: Model, table: Table, batch: Batch) -> Channels:
        parts: list[NDArray[Any]] = []
        method, output = None, None
        for response in self.responses:
            if response.method != method:
                method = response.method
                output = table.call(model.method(method), batch)
            values = _select(output, response)
            if values.shape[:1] != batch.rows.shape:
                raise ValueError(
                    f"The model's {method} returned shape {values.shape} for {len(batch.rows)} "
                    "rows of X. It must return one prediction for each row."
                )
            parts.append(self._encode(model, response, values, sum(map(len, parts))))
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    @property
    def is_float32(self) -> bool:
        return any(layout.dtype == np.float32 for layout in self.layouts.values())

    def agree(
        self, found: Channels, expected: Channels, typical: Channels, float32: bool = False
    ) -> bool:
        """Tell if two sets of predictions differ only by rounding, next to `typical` ones."""
        if found.shape != expected.shape:
            return False
        of_size, of_spread = (1e-6, 1e-4) if float32 or self.is_float32 else (1e-13, 1e-8)
        with np.errstate(invalid="ignore"):
            spread = np.abs(typical - typical.mean(axis=1, keepdims=True)).mean(
                axis=1, keepdims=True
            )
            close = np.abs(found - expected) <= of_size * np.abs(expected) + of_spread * spread
        return bool((close | (found == expected)).all())

    def _encode(self, model: Model, response: Response, values: NDArray[Any], at: int) -> Channels:
        """Copy the values, which the model may overwrite later, into channels."""
        columns = values.reshape(len(values), -1).T
        if response not in self.layouts:
            is_labels = response.is_labels or values.dtype.kind not in "biuf"
            books = _codebooks(model, len(columns)) if is_labels else []
            channels = slice(at, at + len(columns))
            self.layouts[response] = Layout(channels, values.shape[1:], values.dtype, books)
        layout = self.layouts[response]
        if len(columns) != layout.width:
            raise ValueError(f"The model's {response.method} changes its number of outputs.")
        is_checked = values.dtype.kind == "f" and response.method != "predict_log_proba"
        if is_checked and not np.isfinite(values).all():
            raise ValueError(
                f"The model's {response.method} returned non-finite predictions (NaN or "
                "infinity) for rows of X or for rows with swapped values."
            )
        if layout.codebooks:
            pairs = zip(layout.codebooks, columns, strict=True)
            return np.array([book.encode(labels) for book, labels in pairs], dtype=np.float64)
        return np.array(columns, dtype=np.float64, order="C")


def _codebooks(model: Model, count: int) -> list[Codebook]:
    classes = model.classes if model.task == "classifier" else None
    if isinstance(classes, list):
        return [Codebook(each) for each in classes]
    return [Codebook(classes) for _ in range(count)]


def _select(output: Any, response: Response) -> NDArray[Any]:
    """Pick from a method's output what scikit-learn would hand to the metric."""
    if isinstance(output, list) and output and np.ndim(output[0]) == 2:
        columns = slice(None) if response.positive is None else slice(-1, None)
        return np.hstack([_as_array(each)[:, columns] for each in output])
    values = _as_array(output)
    if response.positive not in (0, 1):
        return values
    if values.shape[1:] == (2,):
        return values[:, response.positive]
    return -values if (response.method, response.positive) == ("decision_function", 0) else values


def _as_array(output: Any) -> NDArray[Any]:
    if hasattr(output, "detach"):
        output = output.detach()
        output = output.cpu() if hasattr(output, "cpu") else output
    values = output.toarray() if sparse.issparse(output) else np.asarray(output)
    if values.dtype == object and values.ndim and isinstance(values.flat[0], float):
        return values.astype(np.float64)
    return values
