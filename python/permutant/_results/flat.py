"""A result's table as flat numbers, under keys that experiment trackers accept.

MLflow takes keys of at most 250 characters, and may use them as file names. Weights & Biases sorts
and filters only by keys of ASCII letters, digits and underscores that start with no digit.
"""

import hashlib
import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

_LONGEST_NAME = 80


def flatten(
    totals: Mapping[str, Any], table: Mapping[str, Any], naming_columns: Sequence[str]
) -> dict[str, float]:
    """Key each number of the table by its column and by its row's names. Leave out NaN."""
    parts = [_safe_names([str(each) for each in table[column]]) for column in naming_columns]
    rows = _numbered(["__".join(names) for names in zip(*parts, strict=True)])
    numbers = dict(totals)
    for column, values in table.items():
        if column not in naming_columns and np.asarray(values[:1]).dtype.kind in "biuf":
            numbers |= {f"{column}__{row}": value for row, value in zip(rows, values, strict=True)}
    return {key: float(value) for key, value in numbers.items() if math.isfinite(value)}


def _safe_names(names: list[str]) -> list[str]:
    """Spaces become underscores. A name that loses more, or meets another, gets a checksum."""
    plain = {name: name.replace(" ", "_") for name in names}
    # Some file systems and databases ignore case.
    uses = Counter(each.lower() for each in plain.values())
    for name, key in plain.items():
        short = re.sub(r"[^A-Za-z0-9_]+", "_", key)[:_LONGEST_NAME]
        if short != key or uses[key.lower()] > 1:
            checksum = hashlib.blake2s(name.encode(errors="surrogatepass"), digest_size=4)
            plain[name] = f"{short.strip('_')}_{checksum.hexdigest()}".lstrip("_")
    return [plain[name] for name in names]


def _numbered(keys: list[str]) -> list[str]:
    """Tell rows of one name apart by their position."""
    taken: dict[str, str] = {}
    for position, name in enumerate(keys):
        key = name
        while key.lower() in taken:
            key += f"_{position}"
        taken[key.lower()] = key
    return list(taken.values())
