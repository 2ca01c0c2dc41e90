"""Predictions as channels: the rows of numbers that engines yield and metrics read."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import softmax

from .._inputs.tables import Batch, Table
from .model import Model
from .modules.class_scores import ClassScores

Channels = NDArray[np.float64]
"""One row for each channel and one column for each row of X."""

Reading = Literal["as given", "logits", "negated"]
"""How a model's output is read. Logits of two classes become their difference, and of more
classes probabilities."""


@dataclass(frozen=True)
class Response:
    """One kind of prediction."""

    method: str
    """One of the model's, or "margin" for a booster's scores before its link."""
    positive: int | None = None
    """The class that a binary score is about, or -1 for the last class of each output."""
    is_labels: bool = False
    reading: Reading = "as given"
    class_scores: ClassScores | None = None
    """What a neural network's output goes through first."""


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
    list_widths: list[int]
    """The width of each array, if the response is a list with one for each output."""

    @property
    def width(self) -> int:
        return self.channels.stop - self.channels.start

    def channel(self, at: int) -> slice:
        """Return where one of its own channels lies."""
        return slice(self.channels.start + at, self.channels.start + at + 1)

    def restore(self, channels: Channels) -> Any:
        """Return the predictions as the model gives them."""
        own = channels[self.channels]
        if self.codebooks:
            labels = [book.decode(codes) for book, codes in zip(self.codebooks, own, strict=True)]
            return np.column_stack(labels).reshape(-1, *self.shape)
        values = own.T.astype(self.dtype, order="C").reshape(-1, *self.shape)
        return np.hsplit(values, np.cumsum(self.list_widths[:-1])) if self.list_widths else values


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
            if response not in self.layouts:
                first = sum(map(len, parts))
                self.layouts[response] = _layout_of(model, response, output, values, first)
            parts.append(self._encode(response, values))
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    @property
    def is_float32(self) -> bool:
        return any(layout.dtype == np.float32 for layout in self.layouts.values())

    def agree(
        self,
        found: Channels,
        expected: Channels,
        *,
        typical: Channels | None = None,
        float32: bool = False,
        sees_tails: bool = False,
    ) -> bool:
        """Tell if two sets of predictions differ only by rounding, next to `typical` ones.

        With `sees_tails`, probabilities must also agree in their distance from zero and from one,
        as log loss and the ranks of ROC AUC depend on that.
        """
        if found.shape != expected.shape:
            return False
        if np.array_equal(found, expected):
            return True
        is_single = float32 or self.is_float32
        of_size, of_spread = (1e-6, 1e-4) if is_single else (1e-13, 1e-8)
        with np.errstate(invalid="ignore", over="ignore"):
            spread = typical_spread(expected if typical is None else typical)
            allowed = of_size * np.abs(expected) + of_spread * spread
        for response, layout in self.layouts.items():
            own = expected[layout.channels]
            if response.method == "predict_proba" and own.min() >= 0 and own.max() <= 1:
                in_tails = _allowed_in_tails(own, is_single)
                loosely = np.maximum(in_tails, allowed[layout.channels])
                allowed[layout.channels] = in_tails if sees_tails else loosely
        with np.errstate(invalid="ignore", over="ignore"):
            return bool(((np.abs(found - expected) <= allowed) | (found == expected)).all())

    def _encode(self, response: Response, values: NDArray[Any]) -> Channels:
        """Copy the values, which the model may overwrite later, into channels."""
        columns = values.reshape(len(values), -1).T
        layout = self.layouts[response]
        if len(columns) != layout.width:
            raise ValueError(f"The model's {response.method} changes its number of outputs.")
        is_checked = values.dtype.kind == "f" and response.method != "predict_log_proba"
        if is_checked and not np.isfinite(values).all():
            raise non_finite_error(response.method)
        if layout.codebooks:
            pairs = zip(layout.codebooks, columns, strict=True)
            return np.array([book.encode(labels) for book, labels in pairs], dtype=np.float64)
        return np.array(columns, dtype=np.float64, order="C")


def non_finite_error(method: str) -> ValueError:
    return ValueError(
        f"The model's {method} returned non-finite predictions (NaN or infinity) for rows of X or "
        "for rows with swapped values."
    )


def typical_spread(predictions: Channels) -> Channels:
    """Return each channel's median distance from its median, which a few huge values do not move.

    Rows that lie on the median are left out, or a mostly constant channel would have no spread.
    """
    some = np.sort(predictions[:, :: max(1, predictions.shape[1] // 1024)], axis=1)
    count = some.shape[1]
    distances = np.sort(np.abs(some - some[:, [count // 2]]), axis=1)
    n_zero = (distances == 0).sum(axis=1, keepdims=True)
    return np.take_along_axis(distances, (n_zero + count - 1) // 2, axis=1)


def _allowed_in_tails(probabilities: Channels, float32: bool) -> Channels:
    """Return how far a probability may be off, given that its logit is off only by rounding."""
    kind, of_logit = (np.finfo(np.float32), 1e-3) if float32 else (np.finfo(np.float64), 1e-7)
    distance = np.abs(np.minimum(probabilities, 1 - probabilities))
    steps = 4 * (float(kind.eps) * np.abs(probabilities) + float(kind.smallest_subnormal))
    return of_logit * distance + steps


def _layout_of(
    model: Model, response: Response, output: Any, values: NDArray[Any], first: int
) -> Layout:
    width = values[:1].size
    is_labels = response.is_labels or values.dtype.kind not in "biuf"
    books = _codebooks(model, width) if is_labels else []
    is_whole_list = _is_by_output(output) and response.positive is None
    widths = [np.shape(each)[1] for each in output] if is_whole_list else []
    return Layout(slice(first, first + width), values.shape[1:], values.dtype, books, widths)


def _is_by_output(output: Any) -> bool:
    return isinstance(output, list) and bool(output) and np.ndim(output[0]) == 2


def _codebooks(model: Model, count: int) -> list[Codebook]:
    classes = model.classes if model.task == "classifier" else None
    if model.task == "outlier_detector":
        classes = np.array([-1, 1])
    if isinstance(classes, list):
        return [Codebook(each) for each in classes]
    return [Codebook(classes) for _ in range(count)]


def _select(output: Any, response: Response) -> NDArray[Any]:
    """Pick from a method's output what scikit-learn would hand to the metric."""
    if _is_by_output(output):
        columns = slice(None) if response.positive is None else slice(-1, None)
        return np.hstack([_as_array(each)[:, columns] for each in output])
    values = _as_array(output)
    if response.class_scores:
        values = response.class_scores(values)
    if response.reading == "negated":
        return -values
    if response.reading == "logits" and values.ndim == 2 and values.shape[1] > 1:
        logits = values.astype(np.float64)
        return logits[:, 1] - logits[:, 0] if logits.shape[1] == 2 else softmax(logits, axis=1)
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
