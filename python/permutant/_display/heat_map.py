"""A table of values as shades of one colour."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._stats.intervals import Floats
from .canvas import axes_for, describe, plain_text, plain_ticks
from .sheets import capitalized, printable, text_width

_CELL_INCHES, _LETTER_INCHES, _FEWEST_INCHES, _MOST_INCHES = 0.28, 0.085, 3.5, 30.0


@dataclass(frozen=True)
class HeatMap:
    title: str
    caption: str
    quantity: str
    rows: list[str]
    columns: list[str]
    values: Floats
    """NaN where nothing was measured."""
    marked: NDArray[np.bool_] | None = None
    """The cells that passed a test."""


def draw_heat_map(heat_map: HeatMap, ax: Any) -> Any:
    rows, columns = ([*map(printable, each)] for each in (heat_map.rows, heat_map.columns))
    cells = np.multiply(_CELL_INCHES, [len(columns), len(rows)]).clip(_FEWEST_INCHES, _MOST_INCHES)
    names = [_LETTER_INCHES * max(map(text_width, each)) for each in (rows, columns)]
    width, height = cells + names + [1.8, 1.5]
    is_new, ax = ax is None, axes_for(ax, width, height)
    largest = np.nanmax(heat_map.values, initial=0.0) or 1.0
    image = ax.imshow(heat_map.values, cmap="Blues", vmin=0, vmax=largest, aspect="auto")
    image.set_cmap(image.get_cmap().with_extremes(bad="0.85"))
    if heat_map.marked is not None:
        ax.plot(*np.nonzero(heat_map.marked.T), "o", color="black", mec="white", markersize=5)
    ax.set_yticks(range(len(rows)), rows, **plain_text(*rows))
    has_room = is_new and names[1] < cells[0] / len(columns)
    ax.set_xticks(
        range(len(columns)), columns, rotation=0 if has_room else 90, **plain_text(*columns)
    )
    ax.tick_params(length=0)
    describe(ax, heat_map.title, "", heat_map.caption, cells[0] + 1 if is_new else None)
    ax.spines[:].set_visible(False)
    bar = ax.figure.colorbar(image, ax=ax, fraction=0.05)
    bar.set_label(capitalized(heat_map.quantity), **plain_text(heat_map.quantity))
    plain_ticks(bar.ax.yaxis)
    return ax
