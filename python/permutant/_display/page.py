"""A report as one HTML page with no script and nothing to fetch, and as plain text."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from html import escape
from importlib.resources import files
from typing import Literal

from .bars import draw_bars
from .chart import Chart
from .sheets import FIGURE_SPACE, NO_FORMULAS, Sheet, capitalized, isolated, paragraph

_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_STYLE_OF_OWN_PAGE = """
:root { color-scheme: light dark; }
body { margin: 2.5em 1.1em 4em; }
@page { margin: 16mm; @bottom-right { content: counter(page); font: 8pt sans-serif; } }
@media print { body { margin: 0; } }
@media screen and (prefers-color-scheme: dark) {
  body .permutant { --blue: #7db2f0; --amber: #f0b050; --quiet: #a5adba; }
}
"""


@dataclass(frozen=True)
class Finding:
    kind: Literal["warning", "result", "note"]
    headline: str
    detail: str = ""
    advice: str = ""
    """What the person who made the report can do about it. Only this may name the library."""
    evidence: str | None = None
    """The key of the section that shows it."""

    @property
    def text(self) -> str:
        return " ".join(filter(None, [self.headline, self.detail, self.advice]))


@dataclass(frozen=True)
class Section:
    key: str
    heading: str
    sheet: Sheet
    chart: Chart | None = None
    """With the rows of the sheet."""
    n_names: int = 1
    """How many columns name a row. The chart comes after them."""
    terms: Mapping[str, str] = field(default_factory=dict)
    """Facts to list before the table, or in its place if the sheet has no rows."""
    meanings: Sequence[str] = ()
    """A sentence for each row, for which only the page has room."""


@dataclass(frozen=True)
class Page:
    title: str
    subtitle: str
    metadata: Mapping[str, str]
    findings: Sequence[Finding]
    sections: Sequence[Section]
    assumptions: Sequence[str]
    glossary: Mapping[str, str]
    method: Mapping[str, str]
    listing: Sheet


def render_text(page: Page) -> str:
    parts = [
        paragraph(each) for each in (*(each.text for each in page.findings), *page.assumptions)
    ]
    for section in page.sections:
        terms = [paragraph(f"{term}: {text}") for term, text in section.terms.items()]
        lines = [section.heading, "-" * len(section.heading), *terms]
        if section.sheet.rows:
            lines += [""] * bool(terms) + [section.sheet.text()]
        elif not terms:
            lines.append(paragraph(section.sheet.title))
        parts.append("\n".join(lines))
    return "\n\n".join(parts)


def render_page(page: Page) -> str:
    return f"""<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<title>{escape(page.title)}</title>
<style>{_style()}{_STYLE_OF_OWN_PAGE}</style>
</head>
<body>
{_body(page)}
</body>
</html>
"""


def render_in_notebook(page: Page) -> str:
    # A notebook's theme sets the color of text, whatever the system prefers.
    quiet = ".permutant { --quiet: color-mix(in srgb, currentColor 70%, transparent); }"
    return f"<style>{_style()}{quiet}</style>\n{_body(page)}"


def _style() -> str:
    return files(__package__).joinpath("page.css").read_text(encoding="utf-8")


def _body(page: Page) -> str:
    headings = {each.key: each.heading for each in page.sections}
    findings = "\n".join(_finding(each, headings) for each in page.findings)
    assumptions = "".join(f"<li>{escape(each)}</li>" for each in page.assumptions)
    parts = [
        ("findings", "Findings", f'<ol class="findings">{findings}</ol>'),
        *((each.key, each.heading, _evidence(each)) for each in page.sections),
        ("assumptions", "Assumptions", f"<ul>{assumptions}</ul>"),
        ("glossary", "Glossary", _terms(page.glossary)),
        ("method", "How this was measured", _terms(page.method)),
    ]
    links = "".join(_link(key, heading) for key, heading, _ in parts)
    sections = "\n".join(
        f'<section id="{key}"><h2>{escape(heading)}</h2>\n{content}</section>'
        for key, heading, content in parts
    )
    return f"""<main class="permutant {NO_FORMULAS}">
<header><h1>{escape(page.title)}</h1><p>{escape(page.subtitle)}</p>{_terms(page.metadata)}
<nav>{links}</nav></header>
{sections}
<section id="listing"><details><summary>All columns</summary>
{page.listing.html()}</details></section>
</main>"""


def _finding(finding: Finding, headings: Mapping[str, str]) -> str:
    parts = [f"<strong>{escape(finding.headline)}</strong>", escape(finding.detail)]
    if finding.evidence and finding.evidence in headings:
        parts.append(f"See {_link(finding.evidence, headings[finding.evidence])}.")
    if finding.advice:
        parts.append(f'<span class="advice">For the analyst: {escape(finding.advice)}</span>')
    return f'<li class="{finding.kind}">{" ".join(parts)}</li>'


def _link(key: str, text: str) -> str:
    return f'<a href="#{key}">{escape(text)}</a>'


def _terms(terms: Mapping[str, str]) -> str:
    pairs = (f"<dt>{isolated(term)}</dt><dd>{isolated(text)}</dd>" for term, text in terms.items())
    return f"<dl>{''.join(pairs)}</dl>" if terms else ""


def _evidence(section: Section) -> str:
    sheet = section.sheet
    title, terms = f"<p>{escape(sheet.title)}</p>", _terms(section.terms)
    notes = "".join(f'<p class="note">{escape(note)}</p>' for note in sheet.notes if note)
    return (terms + title + _table(section) if sheet.rows else title + terms) + notes


def _table(section: Section) -> str:
    """Return the sheet's table, with the chart as a column after the names."""
    columns, n_names = section.sheet.columns(FIGURE_SPACE), section.n_names
    if section.meanings:
        columns.append((["meaning", *section.meanings], False))
    bars = draw_bars(section.chart) if section.chart else None
    kinds = ["name"] * n_names + [
        "number" if numeric else "words" for _, numeric in columns[n_names:]
    ]
    header, *rows = zip(*(cells for cells, _ in columns), strict=True)

    def cell(at: int, text: str) -> str:
        # A phone shows no header, so each cell after the names carries its own heading.
        label = f' data-label="{escape(header[at])}"' if at >= n_names else ""
        content = text and isolated(text).replace(FIGURE_SPACE, f"<i>{FIGURE_SPACE}</i>")
        return f'<td class="{kinds[at]}"{label}>{content}</td>'

    def line(cells: Iterable[str], figure: str, start: str = "<tr>") -> str:
        cells = list(cells)
        cells[n_names:n_names] = [figure] * bool(bars)
        return f"{start}{''.join(cells)}</tr>"

    headings = (
        f'<th class="{kind}">{escape(capitalized(text))}</th>'
        for kind, text in zip(kinds, header, strict=True)
    )
    body = []
    for at, row in enumerate(rows):
        figure = f'<td class="figure">{bars.rows[at]}</td>' if bars else ""
        # A row without a first name belongs to the one above it.
        is_continued = at + 1 < len(rows) and not rows[at + 1][0]
        start = '<tr class="continued">' if is_continued else "<tr>"
        body.append(line((cell(*each) for each in enumerate(row)), figure, start))
    axis = line(["<td></td>"] * len(header), f'<td class="figure">{bars.axis}</td>') if bars else ""
    return (
        f'<table class="stacked"><thead>{line(headings, "<th></th>")}</thead>'
        f"<tbody>{''.join(body)}</tbody>{axis and f'<tfoot>{axis}</tfoot>'}</table>"
    )
