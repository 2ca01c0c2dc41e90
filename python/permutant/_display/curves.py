"""A score against the number of columns."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .canvas import BLUE, GREY, add_legend, axes_for, describe, plain_text, plain_ticks
from .chart import Chart
from .sheets import capitalized

_WIDTH_INCHES, _HEIGHT_INCHES, _CAPTION_INCHES = 7.5, 4.2, 5.0


def draw_curve(chart: Chart, sizes: NDArray[np.intp], ax: Any) -> Any:
    """Take a chart with one row for each size, whose reference is the worst score accepted."""
    is_new, ax = ax is None, axes_for(ax, _WIDTH_INCHES, _HEIGHT_INCHES)
    from matplotlib import ticker

    describe(ax, chart.title, "columns kept", chart.caption, _CAPTION_INCHES if is_new else None)
    marked = sizes[chart.marked], chart.centres[chart.marked]
    drawn = {
        "score": ax.plot(sizes, chart.centres, ".-", color=BLUE)[0],
        chart.interval_name: ax.fill_between(sizes, *chart.intervals.T, color=BLUE, alpha=0.15),
        "tolerance": ax.axhline(chart.reference, color=GREY, linestyle="--", linewidth=1),
        chart.marked_name: ax.plot(*marked, "o", color="black", fillstyle="none", markersize=11)[0],
    }
    add_legend(ax, [*drawn.values()], [*drawn])
    ax.set_xscale("log")
    # As many labels between the powers of ten as there is room for.
    multiples = range(1, 10) if sizes.max() <= 10 else (1, 2, 5) if sizes.max() < 1000 else (1,)
    ax.xaxis.set_major_locator(ticker.LogLocator(subs=multiples))
    ax.xaxis.set_major_formatter("{x:,g}")
    ax.xaxis.set_minor_locator(ticker.NullLocator())
    ax.set_ylabel(capitalized(chart.quantity), **plain_text(chart.quantity))
    ax.grid(color="0.9")
    plain_ticks(ax.yaxis)
    return ax
