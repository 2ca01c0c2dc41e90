"""A MkDocs hook that runs the manual's examples, and shows their output and figures below them.

The Python blocks of a page run in order and share their variables. An error or a warning fails
the build. Blocks that start with `>>>` are doctests, which pytest runs instead. A fragment that
cannot run is fenced as `py`.
"""

import contextlib
import io
import itertools
import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib import pyplot
from mkdocs.structure.pages import Page

EXAMPLE = re.compile(r"^```python\n(?!>>>)(?P<code>.*?)^```$", re.DOTALL | re.MULTILINE)

matplotlib.use("agg")


def on_page_markdown(markdown: str, *, page: Page, **_: Any) -> str:
    variables: dict[str, Any] = {}
    built_page = Path(page.file.abs_dest_path)
    figure_files = (f"{built_page.stem}-{number}.svg" for number in itertools.count(1))

    def add_output(example: re.Match[str]) -> str:
        # Blank lines make a traceback name the line of the page.
        lines_before = "\n" * markdown.count("\n", 0, example.start("code"))
        printed = _run(lines_before + example["code"], page.file.abs_src_path, variables)
        output = [f"```{{.text .output}}\n{printed}```"] if printed else []
        return "\n\n".join([example[0], *output, *_save_figures(figure_files)])

    # Files that an example writes then lie beside its page, which can link to them.
    built_page.parent.mkdir(parents=True, exist_ok=True)
    with contextlib.chdir(built_page.parent):
        return EXAMPLE.sub(add_output, markdown)


def _run(code: str, source: str | None, variables: dict[str, Any]) -> str:
    with contextlib.redirect_stdout(io.StringIO()) as printed, warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        exec(compile(code, str(source), "exec"), variables)
    return printed.getvalue()


def _save_figures(files: Iterator[str]) -> list[str]:
    images = []
    for number in pyplot.get_fignums():
        file = next(files)
        pyplot.figure(number).savefig(file, bbox_inches="tight")
        images.append(f'<img class="figure" src="{file}" alt="The figure of the example above">')
    pyplot.close("all")
    return images
