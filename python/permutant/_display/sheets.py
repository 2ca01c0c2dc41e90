"""Tables as text and as HTML, and the words and numbers that go into them."""

import html
import textwrap
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

MOST_ROWS = 30
_MOST_NAMED = 5
_WIDTH = 88
_LONGEST_NAME = 40


@dataclass(frozen=True)
class Sheet:
    """A table whose first column holds names and whose others hold numbers, with its text."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    notes: Sequence[str | None]

    def text(self) -> str:
        lines = [self.header, *(list(map(printable, row)) for row in self.rows)]
        widths = [max(map(text_width, column)) for column in zip(*lines, strict=True)]
        table = []
        for cells in lines:
            gaps = [
                " " * (width - text_width(cell)) for cell, width in zip(cells, widths, strict=True)
            ]
            table.append("  ".join([cells[0] + gaps[0], *map(str.__add__, gaps[1:], cells[1:])]))
        notes = [paragraph(note) for note in self.notes if note]
        return "\n".join([paragraph(self.title), "", *table, "", *notes]).rstrip()

    def html(self, figures: Sequence[str] = ()) -> str:
        """Return the table, with a figure in markup after each name if there are any."""

        def row(tag: str, cells: Sequence[str], figure: Sequence[str]) -> str:
            # An isolate keeps a name's direction of writing from reordering its neighbours.
            name, *rest = (f"<bdi>{html.escape(cell)}</bdi>" for cell in cells)
            return "".join(
                ["<tr>", *(f"<{tag}>{each}</{tag}>" for each in (name, *figure, *rest)), "</tr>"]
            )

        head = row("th", self.header, [""] * bool(figures))
        body = "\n".join(
            row("td", cells, figures[at : at + 1]) for at, cells in enumerate(self.rows)
        )
        notes = "".join(f"<p>{html.escape(note)}</p>" for note in self.notes if note)
        # The classes keep notebooks from typesetting names with dollar signs.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><p>{html.escape(self.title)}</p><table>'
            f"<thead>{head}</thead><tbody>{body}</tbody></table>{notes}</div>"
        )


def paragraph(text: str) -> str:
    return textwrap.fill(text, _WIDTH)


def format_interval(ends: Iterable[float]) -> str:
    return "{:.4g} to {:.4g}".format(*ends)


def format_ranks(ends: Iterable[float]) -> str:
    return " to ".join(dict.fromkeys(f"{end:,.0f}" for end in ends)).replace("nan", "none")


def more_note(n_features: int) -> str | None:
    hidden = n_features - MOST_ROWS
    return f"{hidden:,} more features are in to_frame()." if hidden > 0 else None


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
