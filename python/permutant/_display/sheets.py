"""Tables as text and as HTML, and the names that go into them."""

import html
import re
import textwrap
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

MOST_ROWS = 30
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

    def text(self) -> str:
        columns = []
        for cells, is_numeric in self._columns(padding=" "):
            cells = list(map(printable, cells))
            width = max(map(text_width, cells))
            gaps = [" " * (width - text_width(cell)) for cell in cells]
            columns.append(map(str.__add__, *((gaps, cells) if is_numeric else (cells, gaps))))
        table = ["  ".join(cells).rstrip() for cells in zip(*columns, strict=True)]
        title = map(paragraph, self.title.replace("? ", "?\n", 1).splitlines())
        notes = [paragraph(note) for note in self.notes if note]
        return "\n".join([*title, "", *table, "", *notes]).rstrip()

    def html(self, figures: Sequence[str] = ()) -> str:
        """Return the table, with a figure in markup after each name if there are any."""

        def row(tag: str, cells: Sequence[str], figure: Sequence[str]) -> str:
            # An isolate keeps a name's direction of writing from reordering its neighbours.
            name, *rest = (f"<bdi>{html.escape(cell)}</bdi>" for cell in cells)
            return "".join(
                ["<tr>", *(f"<{tag}>{each}</{tag}>" for each in (name, *figure, *rest)), "</tr>"]
            )

        header, *rows = zip(*(cells for cells, _ in self._columns("\N{FIGURE SPACE}")), strict=True)
        head = row("th", header, [""] * bool(figures))
        body = "\n".join(row("td", cells, figures[at : at + 1]) for at, cells in enumerate(rows))
        notes = "".join(f"<p>{html.escape(note)}</p>" for note in self.notes if note)
        # The classes keep notebooks from typesetting names with dollar signs.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><p>{html.escape(self.title)}</p><table>'
            f"<thead>{head}</thead><tbody>{body}</tbody></table>{notes}</div>"
        )

    def _columns(self, padding: str) -> list[tuple[list[str], bool]]:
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


def paragraph(text: str) -> str:
    return textwrap.fill(text, _WIDTH, break_on_hyphens=False)


def capitalized(text: str) -> str:
    """Start with a capital, and keep those of "ROC AUC"."""
    return text[:1].upper() + text[1:]


def more_note(n_features: int) -> str | None:
    if n_features <= MOST_ROWS:
        return None
    return f"These are the first {MOST_ROWS} of {n_features:,}. to_frame() has them all."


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
