"""The frame of every plot: a short title, labels, a caption. Users' text stays text."""

import textwrap
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

from .numbers import Scale
from .sheets import capitalized, printable, text_width

BLUE, GREY = "#1f5fa8", "#8a8f98"
MOST_DRAWN = 1000

_PLOT_INCHES, _ROW_INCHES, _MARGIN_INCHES, _PAD_INCHES = 5.5, 0.26, 1.3, 0.1
_LETTER_INCHES, _CAPTION_LETTER_INCHES, _LINE_INCHES = 0.085, 0.066, 0.16


def axes_for(ax: Any, width: float, height: float) -> Any:
    """Return the user's axes, or those of a new figure of this many inches."""
    try:
        from matplotlib import axes, layout_engine, pyplot
    except ImportError as error:
        raise ImportError(
            "Plots need matplotlib, which permutant's `plot` extra installs."
        ) from error
    if ax is None:
        layout = layout_engine.ConstrainedLayoutEngine(w_pad=_PAD_INCHES, h_pad=_PAD_INCHES)
        return pyplot.subplots(figsize=(width, height), layout=layout)[1]
    if not isinstance(ax, axes.Axes):
        raise TypeError(f"ax must be one matplotlib Axes or None, got {type(ax).__name__}.")
    figure = ax.figure.figure
    if figure.axes == [ax] and ax.get_subplotspec() and figure.get_layout_engine() is None:
        # The default margins would cut off long names and the caption.
        figure.set_layout_engine("tight")
    return ax


def describe(ax: Any, title: str, label: str, caption: str, inches: float | None = None) -> None:
    """Put the title above the plot, and the label of the x axis and the caption below it.

    The texts are wrapped to `inches`, by default the present width of the axes.
    """
    inches = max(2.0, inches or ax.bbox.width / ax.figure.dpi)
    style = plain_text(title, label, caption)
    ax.set_title(title, loc="left", fontweight="bold", fontsize="medium", **style)
    if len(label) > inches / _LETTER_INCHES:
        label = label.replace(" (", "\n(", 1)
    ax.set_xlabel(_wrapped(capitalized(label), inches / _LETTER_INCHES), **style)
    ax.annotate(
        _wrapped(caption, inches / _CAPTION_LETTER_INCHES),
        (0, 0),
        xycoords=("axes fraction", ax.xaxis.label),
        xytext=(0, -8),
        textcoords="offset points",
        verticalalignment="top",
        fontsize="small",
        color="0.35",
        annotation_clip=False,
        **style,
    )
    ax.spines[["top", "right"]].set_visible(False)
    ax.set_axisbelow(True)


def named_rows(
    ax: Any, names: Sequence[str], caption: str, label: str, depth: float = 1, *, title: str
) -> Any:
    """Return the given axes or new ones, with row `i` at height `i`, from the top down."""
    names = [printable(name) for name in names]
    names_inches = _LETTER_INCHES * max(map(text_width, names))
    n_lines = 1 + _wrapped(caption, _PLOT_INCHES / _CAPTION_LETTER_INCHES).count("\n")
    height = _MARGIN_INCHES + _LINE_INCHES * n_lines + _ROW_INCHES * depth * max(len(names), 4)
    is_new, ax = ax is None, axes_for(ax, _PLOT_INCHES + names_inches + 0.5, height)
    describe(ax, title, label, caption, _PLOT_INCHES if is_new else None)
    ax.set_yticks(range(len(names)), names, **plain_text(*names))
    ax.set_ylim(len(names) - 0.5, -0.5)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    ax.grid(axis="x", color="0.9")
    plain_ticks(ax.xaxis)
    return ax


def plain_ticks(axis: Any) -> None:
    """Write each tick in full, as in tables, with no factor or offset hidden in a corner."""
    from matplotlib import ticker

    def label(value: float, _: Any) -> str:
        return Scale.of_ticks(axis.get_majorticklocs()).number(value)

    axis.set_major_locator(ticker.MaxNLocator(6, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(ticker.FuncFormatter(label))


def add_legend(ax: Any, handles: Sequence[Any], labels: Sequence[str]) -> None:
    """Put the legend beside the plot, where it hides no point."""
    # The labels are set afterwards, as some releases drop one that starts with an underscore.
    legend = ax.legend(
        handles,
        ["label"] * len(labels),
        loc="upper left",
        bbox_to_anchor=(1, 1),
        frameon=False,
        fontsize="small",
        handletextpad=0.5,
    )
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=_wrapped(printable(label), 20), **plain_text(label))


def _wrapped(text: str, letters: float) -> str:
    wrapper = textwrap.TextWrapper(int(letters), break_on_hyphens=False)
    return "\n".join(map(wrapper.fill, text.splitlines()))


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
