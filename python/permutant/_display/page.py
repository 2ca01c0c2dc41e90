"""A report as one HTML page, with no script and nothing to fetch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from html import escape

import numpy as np

from .chart import Chart
from .sheets import Sheet

_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_STYLE = """
:root { color-scheme: light dark; }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 76em; margin: 2em auto; padding: 0 1em; }
h2 { margin: 1.8em 0 0.3em; font-size: 1.25em; }
p, li { max-width: 52em; overflow-wrap: anywhere; }
li { margin: 0.3em 0; }
div { overflow-x: auto; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
table ~ p, dl { font-size: 0.9em; opacity: 0.8; }
th, td { padding: 0.25em 0.7em; text-align: right; border-bottom: 1px solid #8884; }
bdi { display: inline-block; width: max-content; max-width: 14em; overflow-wrap: anywhere; }
th bdi { width: auto; overflow-wrap: normal; }
th:first-child, td:first-child { text-align: left; padding-left: 0; }
svg { display: block; }
summary { margin-top: 2em; cursor: pointer; font-weight: 600; }
dl { display: grid; grid-template-columns: minmax(6em, 11em) 1fr; gap: 0.2em 1em; }
dt, dd { margin: 0; overflow-wrap: anywhere; }
"""
_BAR_PIXELS, _MARGIN_PIXELS = 180, 5


@dataclass(frozen=True)
class Section:
    heading: str
    sheet: Sheet
    chart: Chart
    """With the rows of the sheet."""


def render_page(
    summary: Sequence[str], sections: Sequence[Section], listing: Sheet, facts: Mapping[str, str]
) -> str:
    terms = "".join(f"<dt>{escape(key)}</dt><dd>{escape(text)}</dd>" for key, text in facts.items())
    return f"""<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<title>Feature importance report</title>
<style>{_STYLE}</style>
</head>
<body>
<h1>What the model relies on</h1>
{render_body(summary, sections)}
<details><summary>All columns</summary>{listing.html()}</details>
<h2>How this was measured</h2>
<dl>{terms}</dl>
</body>
</html>
"""


def render_body(summary: Sequence[str], sections: Sequence[Section]) -> str:
    points = "".join(f"<li>{escape(sentence)}</li>" for sentence in summary)
    parts = (f"<h2>{each.heading}</h2>{each.sheet.html(_bars(each.chart))}" for each in sections)
    return "\n".join([f'<ul class="tex2jax_ignore mathjax_ignore">{points}</ul>', *parts])


def _bars(chart: Chart) -> list[str]:
    """Draw each row's point and interval on one scale."""
    ends = np.where(np.isnan(chart.intervals), chart.centres[:, np.newaxis], chart.intervals)
    values = np.column_stack([ends, chart.centres, np.full(len(ends), chart.reference)])
    scale = (_BAR_PIXELS - 2 * _MARGIN_PIXELS) / (np.ptp(values) or 1)
    return [
        f'<svg width="{_BAR_PIXELS}" height="20" aria-hidden="true">'
        f'<path d="M{zero:.1f} 0v20" stroke="#888"/>'
        f'<path d="M{low:.1f} 10H{high:.1f}" stroke="#3b7dd0" stroke-width="2.5"/>'
        f'<circle cx="{centre:.1f}" cy="10" r="3.5" fill="#3b7dd0"/></svg>'
        for low, high, centre, zero in _MARGIN_PIXELS + (values - values.min()) * scale
    ]
