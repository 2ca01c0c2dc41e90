"""Results as text and as HTML."""

import html
import textwrap
from collections.abc import Sequence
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
    notes: Sequence[str]

    def text(self) -> str:
        lines = [self.header, *(list(map(_printable, row)) for row in self.rows)]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        table = [
            "  ".join([name.ljust(widths[0]), *map(str.rjust, rest, widths[1:])])
            for name, *rest in lines
        ]
        notes = [textwrap.fill(note, _WIDTH) for note in self.notes]
        return "\n".join([textwrap.fill(self.title, _WIDTH), "", *table, "", *notes])

    def html(self) -> str:
        def row(tag: str, cells: Sequence[str]) -> str:
            return (
                "<tr>" + "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in cells) + "</tr>"
            )

        body = "".join(row("td", cells) for cells in self.rows)
        notes = "".join(f"<p>{html.escape(note)}</p>" for note in self.notes)
        # The classes keep notebooks from typesetting names with dollar signs.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><p>{html.escape(self.title)}</p><table>'
            f"<thead>{row('th', self.header)}</thead><tbody>{body}</tbody></table>{notes}</div>"
        )


def _printable(name: str) -> str:
    name = name if name.isprintable() else repr(name)
    return name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 3] + "..."
