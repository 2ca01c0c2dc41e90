"""Checks a shortcut against the model's own predictions, on rows chosen to make it fail.

A shortcut is a native engine, or a pipeline's last step on columns that were transformed once.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from .._inputs.tables import Batch, Table
from .._inputs.tables.base import Rows
from .model import Model
from .outputs import Channels, Outputs
from .pipelines import Peeled

_RANDOM_ROWS = 32
_FEWEST_UNUSUAL_ROWS = 128
# With more, the check would take over a tenth of a native run on wide data.
_SHARE_OF_UNUSUAL_ROWS = 1 / 24
# What the swaps of a pipeline's columns may take in all.
_SWAPPED_CELLS = 200_000
_MOST_TIED_ROWS = 256


@dataclass(frozen=True)
class Shortcut:
    baseline: Channels
    predict: Callable[[Rows, Rows, list[int]], Channels]
    """From rows, their donors and the swapped columns, as the shortcut counts them."""
    unusual_rows: Sequence[int]
    """Rows with missing, extreme and rare values, the most unusual first."""
    float32: bool = False
    rounds_differently: bool = False
    """Whether it adds in another order than the model, so that near ties may fall either way."""


def count_unusual_rows(table: Table) -> int:
    return max(_FEWEST_UNUSUAL_ROWS, int(_SHARE_OF_UNUSUAL_ROWS * table.n_rows))


def rows_with_rare_values(table: Table) -> list[int]:
    """Return a row with each column's rarest value, for a table that may not hold numbers."""
    rarest = []
    for codes in filter(lambda each: each is not None, map(table.codes, range(table.n_columns))):
        _, rows, counts = np.unique(np.asarray(codes), return_index=True, return_counts=True)
        rarest.append((counts.min() / counts.max(), int(rows[counts.argmin()])))
    return list(dict.fromkeys(row for _, row in sorted(rarest)))[: count_unusual_rows(table)]


def agrees(
    shortcut: Shortcut,
    model: Model,
    table: Table,
    peeled: Peeled | None,
    outputs: Outputs,
    *,
    sees_tails: bool,
    sees_ranks: bool,
) -> bool:
    """Compare on the unusual rows and on random ones, both as they are and with columns swapped."""
    rng, unusual = np.random.default_rng(0), np.array(shortcut.unusual_rows, np.uint32)

    def draw(count: int) -> Rows:
        return rng.integers(table.n_rows, size=count, dtype=np.uint32)

    as_they_are = np.concatenate([unusual, draw(_RANDOM_ROWS)])
    swaps: list[tuple[Rows, Rows, list[int]]] = [(as_they_are, as_they_are, [])]
    column_sets = _sets_to_swap(table, peeled, rng)
    # Only a rare value can show that a pipeline's columns were traced to the wrong place.
    count = _SWAPPED_CELLS // (table.n_columns * len(column_sets)) if peeled else 0
    lending = unusual[: max(count, _RANDOM_ROWS // 2)]
    for columns in column_sets:
        donors = np.concatenate([lending, draw(_RANDOM_ROWS // 2)])
        # The most unusual rows also receive values, which takes their own away.
        rows = np.resize(np.concatenate([draw(len(lending)), lending]), len(donors))
        swaps.append((rows, donors, columns))
    batch = Batch(
        np.concatenate([rows for rows, _, _ in swaps]),
        np.concatenate([donors for _, donors, _ in swaps]),
        np.arange(len(swaps), dtype=np.uint32).repeat([len(rows) for rows, _, _ in swaps]),
        [columns for _, _, columns in swaps],
    )
    expected = outputs.predict(model, table, batch)
    found = [shortcut.baseline[:, as_they_are]]
    for rows, donors, columns in swaps[1:]:
        own_columns = peeled.columns_of(columns) if peeled else columns
        found.append(shortcut.predict(rows, donors, own_columns or []))
    joined = np.hstack(found)
    if not np.isfinite(shortcut.baseline).all() or not outputs.agree(
        joined, expected, float32=shortcut.float32, sees_tails=sees_tails
    ):
        return False
    if not sees_ranks:
        return True
    rows, share_seen = _nearly_tied_rows(shortcut.baseline, joined, expected, outputs)
    is_single = shortcut.float32 or outputs.is_float32
    harmless = (1e-5 if is_single else 1e-7) * table.n_rows**2
    # Swaps make about as many new near ties as these rows have, and those cannot be checked.
    # In double precision, probabilities crowd only next to one, where a score's last bits are lost.
    are_fragile = is_single or any(each.method != "predict_proba" for each in outputs.responses)
    if (
        shortcut.rounds_differently
        and are_fragile
        and len(rows) / share_seen > 2 * max(harmless, 1)
    ):
        return False
    if len(rows) / share_seen <= np.sqrt(harmless):
        return True
    own = outputs.predict(model, table, Batch.untouched(rows))
    return _count_reversed_pairs(shortcut.baseline[:, rows], own) <= harmless * share_seen


def _nearly_tied_rows(
    baseline: Channels, found: Channels, expected: Channels, outputs: Outputs
) -> tuple[Rows, float]:
    """Return rows whose order rounding could decide, and which share of all such rows they are."""
    is_probability = np.zeros((len(baseline), 1), bool)
    for response, layout in outputs.layouts.items():
        is_probability[layout.channels] = response.method == "predict_proba"

    def size(values: Channels) -> Channels:
        # The rounding of a probability shrinks with it, and that of a score does not.
        return np.where(is_probability, np.maximum(values, np.finfo(np.float32).tiny), 1.0)

    noise = 4 * (np.abs(found - expected) / size(expected)).max(axis=1, keepdims=True)
    if not noise.any():
        return np.empty(0, np.uint32), 1.0
    ordered = np.sort(baseline, axis=1)
    gaps = np.diff(ordered, axis=1)
    is_close = (gaps > 0) & (gaps <= noise * size(ordered[:, 1:]))
    rows = [np.empty(0, np.intp)]
    for channel in np.flatnonzero(is_close.any(axis=1)):
        below, above = ordered[channel, :-1], ordered[channel, 1:]
        values = np.union1d(below[is_close[channel]], above[is_close[channel]])
        close = np.flatnonzero(np.isin(baseline[channel], values))
        rows.append(close[np.argsort(baseline[channel, close])])
    every = np.concatenate(rows).astype(np.uint32)
    return np.unique(every[:_MOST_TIED_ROWS]), min(1.0, _MOST_TIED_ROWS / max(1, len(every)))


def _count_reversed_pairs(found: Channels, expected: Channels) -> float:
    """Count the pairs of rows that the two put in another order, or tie differently."""

    def order(values: Channels) -> Channels:
        return np.sign(values[:, np.newaxis] - values)

    pairs = zip(found, expected, strict=True)
    return float(np.mean([(order(ours) != order(theirs)).sum() / 2 for ours, theirs in pairs]))


def _sets_to_swap(table: Table, peeled: Peeled | None, rng: np.random.Generator) -> list[list[int]]:
    """Return sets of columns. Each column is in one at least, and none is mixed by a pipeline.

    Behind a pipeline, one column could be taken for another, so any two must be parted by a set.
    The binary digits of a number for each column do that. Without a pipeline, a swap moves the
    very columns that the untouched rows were read from, and two halves are enough.
    """
    if peeled is None:
        return [
            np.sort(half).tolist() for half in np.array_split(rng.permutation(table.n_columns), 2)
        ]
    apart = np.flatnonzero([columns is not None for columns in peeled.derived])
    numbers = 1 + rng.permutation(len(apart))
    return [apart[numbers >> digit & 1 == 1].tolist() for digit in range(len(apart).bit_length())]
