"""Tables as text and as HTML, and the names that go into them."""

import html
import re
import textwrap
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

MOST_ROWS = 30
FIGURE_SPACE = "\N{FIGURE SPACE}"
NO_FORMULAS = "tex2jax_ignore mathjax_ignore"
"""The classes that keep notebooks from typesetting names with dollar signs."""

_MOST_NAMED = 5
_WIDTH = 88
_LONGEST_NAME = 40
_NUMBER = r"[<+-]?[\d,.]+(?:[MB%]|e-?\d+)?"
_NUMERIC_CELL = re.compile(f"({_NUMBER})(?: to ({_NUMBER}))?")


@dataclass(frozen=True)
class Sheet:
    """A table whose first column holds names, with its text. `numbers.py` writes the cells."""

    title: str
    """The question. What follows a question mark starts a new line."""
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    notes: Sequence[str | None]

    def with_columns(self, headings: Mapping[str, str]) -> "Sheet":
        """Keep those of these columns that it has, in this order and under new headings."""
        kept = [self.header.index(each) for each in headings if each in self.header]
        header = [headings[self.header[at]] for at in kept]
        return replace(self, header=header, rows=[[row[at] for at in kept] for row in self.rows])

    def text(self) -> str:
        columns = []
        for cells, is_numeric in self.columns(padding=" "):
            cells = list(map(printable, cells))
            width = max(map(text_width, cells))
            gaps = [" " * (width - text_width(cell)) for cell in cells]
            columns.append(map(str.__add__, *((gaps, cells) if is_numeric else (cells, gaps))))
        table = ["  ".join(cells).rstrip() for cells in zip(*columns, strict=True)]
        title = map(paragraph, self.title.replace("? ", "?\n", 1).splitlines())
        notes = [paragraph(note) for note in self.notes if note]
        return "\n".join([*title, "", *table, "", *notes]).rstrip()

    def html(self) -> str:
        columns = self.columns(FIGURE_SPACE)
        kinds = [' class="number"' if is_numeric else "" for _, is_numeric in columns]

        def row(tag: str, cells: Sequence[str]) -> str:
            pairs = zip(kinds, map(isolated, cells), strict=True)
            return f"<tr>{''.join(f'<{tag}{kind}>{cell}</{tag}>' for kind, cell in pairs)}</tr>"

        header, *rows = zip(*(cells for cells, _ in columns), strict=True)
        body = "\n".join(row("td", cells) for cells in rows)
        notes = "".join(f"<p>{html.escape(note)}</p>" for note in self.notes if note)
        return (
            f'<div class="{NO_FORMULAS}"><p>{html.escape(self.title)}</p><table>'
            f"<thead>{row('th', header)}</thead><tbody>{body}</tbody></table>{notes}</div>"
        )

    def columns(self, padding: str) -> list[tuple[list[str], bool]]:
        """Return each column with its heading, and whether it holds numbers.

        The upper ends of intervals are padded, so that both ends line up.
        """
        (heading, *names), *others = zip(self.header, *self.rows, strict=True)
        columns = [([heading, *names], False)]
        for heading, *cells in others:
            numbers = list(map(_NUMERIC_CELL.fullmatch, cells))
            width = max((len(each[2]) for each in numbers if each and each[2]), default=0)
            padded = [
                f"{each[1]} to {each[2].rjust(width, padding)}" if each and each[2] else cell
                for cell, each in zip(cells, numbers, strict=True)
            ]
            columns.append(([heading, *padded], any(numbers)))
        return columns


def isolated(text: str) -> str:
    """Return text as markup in which its direction of writing cannot reorder its neighbours."""
    return f"<bdi>{html.escape(text)}</bdi>"


def paragraph(text: str) -> str:
    return textwrap.fill(text, _WIDTH, break_on_hyphens=False)


def capitalized(text: str) -> str:
    """Start with a capital, and keep those of "ROC AUC"."""
    return text[:1].upper() + text[1:]


def more_note(n_features: int) -> str | None:
    if n_features <= MOST_ROWS:
        return None
    return f"These are the first {MOST_ROWS} of {n_features:,}. to_frame() has them all."


def top_note(n_shown: int, count: int, plural: str) -> str | None:
    return f"This shows {n_shown} of the {count:,} {plural}." if count > n_shown else None


def list_some(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(map(repr, names[:_MOST_NAMED])) + more


def printable(name: str) -> str:
    """Return a name on one short line. Long names tend to differ at their ends."""
    name = name if name.isprintable() else repr(name)
    if text_width(name) <= _LONGEST_NAME:
        return name
    kept = (_LONGEST_NAME - 3) * len(name) // text_width(name)
    return f"{name[: kept - kept // 3]}...{name[len(name) - kept // 3 :]}"


def text_width(text: str) -> int:
    """Return how many cells of a terminal the text fills."""
    return len(text) + sum(unicodedata.east_asian_width(letter) in "WF" for letter in text)
