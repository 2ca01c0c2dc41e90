"""Settings for the tests and for the examples in docstrings and in the manual."""

import os
import sys

import pytest

os.environ["MPLBACKEND"] = "agg"

# `make test-torch` names these, and runs them in an environment that has PyTorch.
collect_ignore = ["tests/pytorch", "docs/recipes/pytorch.md"]


@pytest.fixture(autouse=True)
def tidy(request, tmp_path_factory, monkeypatch):
    """Let examples write files where they like, and close their figures."""
    if isinstance(request.node, pytest.DoctestItem):
        monkeypatch.chdir(tmp_path_factory.mktemp("example"))
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")
