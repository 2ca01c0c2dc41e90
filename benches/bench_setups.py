"""`importance` on models as users write them, on real frames, against scikit-learn."""

import numpy as np
import permutant
import pytest
from peers import assert_as_sklearn, time_sklearn
from setups import SETUPS
from timing import REMARKS, format_ratio

from conftest import LINES

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(scope="module")
def ratios():
    found = {}
    yield found
    worst, median = min(found, key=found.get), np.median(list(found.values()))
    REMARKS.append(
        f"{len(found)} set-ups: the worst is {format_ratio(found[worst])} ({worst}), and the "
        f"median {format_ratio(median)}."
    )


@pytest.mark.parametrize("name", SETUPS)
def test_setup(race, ratios, name):
    workload = SETUPS[name]()
    columns, expected, seconds = time_sklearn(workload, longest=0.15)
    drop_in = workload.call(permutant.permutation_importance)
    assert_as_sklearn(workload, drop_in.importances, columns, expected)
    remark = drop_in.engine + ", scaled" * (len(columns) < workload.X.shape[1])
    result = race(lambda: workload.call(permutant.importance), seconds, None, remark)
    assert result.importances.shape == drop_in.importances.shape
    ratios[name] = LINES[-1].peer / LINES[-1].ours
