"""Times permutant beside a peer in the same run, and prints each ratio beside its target."""

import os
from dataclasses import dataclass

import pytest
from permutant import _core
from threadpoolctl import threadpool_limits
from timing import REMARKS, best_time, format_ratio


@dataclass
class Line:
    name: str
    peer: float
    ours: float
    target: float | None
    remark: str


LINES = []


def pytest_configure(config):
    if _core.DEBUG_BUILD:
        raise pytest.UsageError("permutant is a debug build. Run `make bench`.")


@pytest.fixture(autouse=True)
def one_thread():
    with threadpool_limits(1):
        yield


@pytest.fixture
def race(request):
    """Time our side as `best_time` has timed the peer, note both, and return our result."""

    def run(ours, peer_seconds, target=None, remark="", *, vectorised=False):
        result, seconds = best_time(ours)
        if target and vectorised and os.environ.get("PERMUTANT_SIMD") == "avx2":
            target /= 2
        name = request.node.name.removeprefix("test_")
        LINES.append(Line(name, peer_seconds, seconds, target, remark))
        return result

    return run


def pytest_terminal_summary(terminalreporter):
    write = terminalreporter.write_line
    write(f"\n{'workload':<58}{'peer ms':>10}{'ours ms':>9}{'ratio':>10}{'target':>9}")
    for line in LINES:
        ratio = line.peer / line.ours
        target = "" if line.target is None else f"{line.target:,.4g}x"
        missed = "MISSED " if line.target and ratio < line.target else ""
        write(
            f"{line.name:<58}{line.peer * 1e3:>10,.1f}{line.ours * 1e3:>9,.1f}"
            f"{format_ratio(ratio):>10}{target:>9}  {missed}{line.remark}"
        )
    for remark in REMARKS:
        write(remark)
