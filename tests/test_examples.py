import runpy
from pathlib import Path

import pytest


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("demo", "times as fast"),
        ("correlated", "adds information"),
        ("screening", "Selected"),
        ("production", "'contract': levels that were absent or rare hold 100% of the rows"),
    ],
)
def test_examples_run(name, expected, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(Path(__file__).resolve().parents[1] / "examples" / f"{name}.py")
    assert expected in capsys.readouterr().out
