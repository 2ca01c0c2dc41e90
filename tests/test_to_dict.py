"""Flat numbers for experiment trackers."""

import json
import re

import numpy as np
import pytest
from permutant import importance
from results import KINDS, every_kind, sample


def flat(names):
    X, y = sample(0, names)
    return importance(lambda X: X.sum(axis=1), X, y, random_state=0).to_dict()


def assert_accepted(numbers):
    assert all(re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]{0,249}", key) for key in numbers)
    assert len({key.lower() for key in numbers}) == len(numbers)
    assert {type(value) for value in numbers.values()} == {float}
    json.dumps(numbers, allow_nan=False)


@pytest.mark.parametrize("kind", KINDS)
def test_every_number_of_the_table_is_there_once(kind):
    result = every_kind()[kind]
    numbers = result.to_dict()
    assert_accepted(numbers)
    table = result.to_frame().drop(columns=list(result._naming_columns))
    for column, values in table.select_dtypes(["number", "bool"]).astype(float).items():
        found = [value for key, value in numbers.items() if key.startswith(f"{column}__")]
        assert found == values[np.isfinite(values)].tolist()


def test_plain_names_stay_readable():
    keys = flat(["age", "mean radius", 3]).keys()
    assert {"baseline_score", "importance__age", "lower__mean_radius", "p_value__3"} <= keys


def test_names_that_differ_in_anything_keep_their_own_keys():
    names = ["a b", "a_b", "A_B", "a<3", "a>3", "年", "月", "", "../..", "a", "a", "a_10"]
    names += ["x" * 300 + "1", "x" * 300 + "2", "line\n"]
    numbers = flat(names)
    assert_accepted(numbers)
    assert sum(key.startswith("importance__") for key in numbers) == len(names)


def test_a_key_does_not_depend_on_the_place_of_its_column():
    assert flat(["a<3", "年"]).keys() < flat(["月", "年", "a>3", "a<3"]).keys()
