"""The lower bounds in pyproject.toml are the versions that the oldest environment tests."""

import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.version import Version

TESTS = Path(__file__).parent
PROJECT = tomllib.loads((TESTS.parent / "pyproject.toml").read_text())["project"]


def oldest_version(name):
    lines = (TESTS / "environments" / "oldest.txt").read_text().splitlines()
    return Version(dict(line.split("==") for line in lines if "==" in line)[name])


@pytest.mark.parametrize(
    "line", [*PROJECT["dependencies"], *PROJECT["optional-dependencies"]["plot"]]
)
def test_a_lower_bound_is_the_release_that_is_tested(line):
    requirement = Requirement(line)
    tested = oldest_version(requirement.name)
    (bound,) = (Version(each.version) for each in requirement.specifier if each.operator == ">=")
    assert tested in requirement.specifier
    assert bound.release[:2] == tested.release[:2]
