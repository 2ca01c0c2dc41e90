"""An axis with one row for each name, on which users' text stays text."""

import textwrap
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

from .sheets import printable, text_width

BLUE, GREY = "#1f5fa8", "#8a8f98"
MOST_DRAWN = 1000

_PLOT_INCHES, _ROW_INCHES, _LETTER_INCHES = 5.5, 0.26, 0.085


def named_rows(ax: Any, names: Sequence[str], caption: str, label: str, depth: float = 1) -> Any:
    """Return the given axis or a new one, with row `i` at height `i`, from the top down."""
    names = [printable(name) for name in names]
    try:
        from matplotlib import axes, pyplot
    except ImportError as error:
        raise ImportError(
            "Plots need matplotlib, which permutant's `plot` extra installs."
        ) from error
    if ax is None:
        width = _PLOT_INCHES + _LETTER_INCHES * max(map(text_width, names))
        height = 1.3 + 0.16 * len(caption) / 60 + _ROW_INCHES * depth * max(len(names), 3)
        ax, inches = pyplot.subplots(figsize=(width, height), layout="constrained")[1], _PLOT_INCHES
    elif isinstance(ax, axes.Axes):
        inches = ax.bbox.width / ax.figure.dpi
    else:
        raise TypeError(f"ax must be one matplotlib Axes or None, got {type(ax).__name__}.")
    style = plain_text(*names, caption, label)
    ax.set_yticks(range(len(names)), names, **style)
    ax.set_ylim(len(names) - 0.5, -0.5)
    letters = max(24, int(inches / _LETTER_INCHES))
    wrapped = "\n".join(textwrap.fill(line, letters) for line in caption.splitlines())
    ax.set_title(wrapped, loc="left", fontsize="small", **style)
    ax.set_xlabel(textwrap.fill(label, letters), **style)
    ax.tick_params(axis="y", length=0)
    ax.spines[["top", "right", "left"]].set_visible(False)
    ax.grid(axis="x", color="0.9")
    ax.set_axisbelow(True)
    return ax


def plain_text(*texts: str) -> dict[str, Any]:
    """Return the style that typesets no formula, with installed fonts for all these scripts."""
    from matplotlib import font_manager, rcParams

    default = font_manager.get_font(font_manager.findfont(font_manager.FontProperties()))
    families = list(rcParams["font.family"])
    missing = {ord(letter) for text in texts for letter in text if ord(letter) > 127}
    missing -= default.get_charmap().keys()
    for family, letters in _installed_fonts() if missing else ():
        if missing & letters:
            families.append(family)
            missing -= letters
        if not missing:
            break
    return {"parse_math": False, "usetex": False, "fontfamily": families}


def _installed_fonts() -> Iterator[tuple[str, frozenset[int]]]:
    from matplotlib import font_manager

    fonts = font_manager.fontManager.ttflist
    usual = {
        font.name: font.fname for font in fonts if (font.weight, font.style) == (400, "normal")
    }
    # That one has a placeholder for every letter.
    usual.pop("Last Resort High-Efficiency", None)
    for family in sorted(usual, key=lambda name: ("Sans" not in name, name)):
        yield family, _letters_of(usual[family])


@cache
def _letters_of(path: str) -> frozenset[int]:
    from matplotlib.ft2font import FT2Font

    return frozenset(FT2Font(path).get_charmap())
