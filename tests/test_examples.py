import runpy
from pathlib import Path

import pytest


@pytest.mark.parametrize(
    ("name", "expected"), [("demo", "times as fast"), ("correlated", "adds information")]
)
def test_examples_run(name, expected, capsys):
    runpy.run_path(Path(__file__).parents[1] / "examples" / f"{name}.py")
    assert expected in capsys.readouterr().out
