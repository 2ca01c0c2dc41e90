"""Reads and writes the JSON file of a saved result."""

import json
import os
import shutil
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from .schema.common import FORMAT, FORMAT_VERSION

MOST_BYTES = 256 << 20
_SAMPLED_NUMBERS, _MARGIN = 10_000, 1.05

FilePath = str | os.PathLike[str]


def write_document(path: FilePath, contents: dict[str, Any]) -> None:
    document = {"format": FORMAT, "format_version": FORMAT_VERSION, **contents}
    # Writing out takes long, so a result that is clearly too large is refused before.
    if (expected := _expected_bytes(document)) > _MARGIN * MOST_BYTES:
        raise _too_large(expected)
    lines = (
        f" {json.dumps(key)}: {_dumps(value, _array_as_lists)}" for key, value in document.items()
    )
    text = "{\n" + ",\n".join(lines) + "\n}\n"
    if len(text) > MOST_BYTES:
        raise _too_large(len(text))
    write_atomically(path, text)


def _expected_bytes(document: dict[str, Any]) -> int:
    """Estimate the length of the text from a sample of each array."""
    rng, of_arrays = np.random.default_rng(0), []

    def measure(values: Any) -> None:
        values = np.asarray(values)
        if values.size > _SAMPLED_NUMBERS:
            sample = values.flat[rng.integers(values.size, size=_SAMPLED_NUMBERS)]
            of_arrays.append(len(_dumps(sample, _array_as_lists)) * values.size // len(sample))

    return len(_dumps(document, measure)) + sum(of_arrays)


def _too_large(n_bytes: int) -> ValueError:
    return ValueError(
        f"This result would take {n_bytes >> 20} MB, and a file may take {MOST_BYTES >> 20} MB. "
        "Use fewer repeats or features."
    )


def check_metadata(metadata: Any) -> dict[str, Any]:
    """Return the metadata as it will be read back."""
    if not isinstance(metadata, dict):
        raise TypeError(f"metadata must be a dict, got {type(metadata).__name__}.")
    try:
        return json.loads(_dumps(metadata, _plain))
    except (TypeError, ValueError) as error:
        raise type(error)(f"metadata must hold only what JSON can: {error}.") from None


def _dumps(value: Any, default: Callable[[Any], Any]) -> str:
    return json.dumps(value, allow_nan=False, separators=(",", ":"), default=default)


def _array_as_lists(values: Any) -> Any:
    """Write null for a number that is not finite."""
    return np.ma.masked_invalid(values).tolist()


def _plain(value: Any) -> Any:
    if not isinstance(value, np.ndarray | np.number | np.bool_):
        raise TypeError(f"it has an object of type {type(value).__name__}")
    return value.tolist()


def write_atomically(path: FilePath, text: str) -> None:
    """Replace the file only once all of the new one is on the disk."""
    target = Path(path).expanduser().resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"The folder {str(target.parent)!r} does not exist.")
    if target.exists() and not target.is_file():
        raise ValueError(f"{os.fspath(path)!r} is not a regular file.")
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            file.write(text.encode(errors="backslashreplace"))
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    finally:
        draft.unlink(missing_ok=True)


def read_document(path: FilePath) -> dict[str, Any]:
    name, file = repr(os.fspath(path)), Path(path).expanduser()
    if file.exists() and not file.is_file():
        raise ValueError(f"{name} is not a regular file.")
    if file.stat().st_size > MOST_BYTES:
        raise ValueError(f"{name} is larger than the {MOST_BYTES >> 20} MB of a saved result.")
    try:
        document = json.loads(file.read_bytes(), parse_constant=_refuse, object_pairs_hook=_unique)
    except (ValueError, RecursionError) as error:
        raise ValueError(
            f"{name} is not whole, valid JSON, so it is truncated or no saved result: {error}."
        ) from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError(f"{name} is JSON, but not a result that permutant saved.")
    version = document.get("format_version")
    if not isinstance(version, int | float) or version < 1 or version % 1:
        raise ValueError(f"{name} is damaged: its format_version is not a whole number from 1.")
    if version > FORMAT_VERSION:
        raise ValueError(
            f"{name} has format version {version}, which is newer than the {FORMAT_VERSION} that "
            "this permutant reads. Upgrade permutant."
        )
    return document


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"JSON has no {constant}")


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        raise ValueError("an object repeats a key")
    return found
