"""Results as text and as HTML."""

import html
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

MOST_ROWS = 30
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
        lines = [self.header, *(list(map(_printable, row)) for row in self.rows)]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        table = [
            "  ".join([name.ljust(widths[0]), *map(str.rjust, rest, widths[1:])])
            for name, *rest in lines
        ]
        notes = [textwrap.fill(note, _WIDTH) for note in self.notes if note]
        return "\n".join([textwrap.fill(self.title, _WIDTH), "", *table, "", *notes])

    def html(self) -> str:
        def row(tag: str, cells: Sequence[str]) -> str:
            return (
                "<tr>" + "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in cells) + "</tr>"
            )

        body = "".join(row("td", cells) for cells in self.rows)
        notes = "".join(f"<p>{html.escape(note)}</p>" for note in self.notes if note)
        # The classes keep notebooks from typesetting names with dollar signs.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><p>{html.escape(self.title)}</p><table>'
            f"<thead>{row('th', self.header)}</thead><tbody>{body}</tbody></table>{notes}</div>"
        )


def format_interval(ends: Iterable[float]) -> str:
    return "{:.4g} to {:.4g}".format(*ends)


def more_note(n_features: int) -> str | None:
    hidden = n_features - MOST_ROWS
    return f"{hidden} more features are in to_frame()." if hidden > 0 else None


def _printable(name: str) -> str:
    name = name if name.isprintable() else repr(name)
    return name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 3] + "..."
