"""The bootstrap against vectorised NumPy, and on a second core."""

import numpy as np
import oracle
import pytest
from permutant import importance
from sklearn.linear_model import Ridge
from timing import best_time
from workloads import regression

N_RESAMPLES = 2000


@pytest.fixture(scope="module")
def wide_result():
    return regression(Ridge(), 2048, 1000).using(n_repeats=7).call(importance)


def test_resampling_against_numpy(race, wide_result):
    groups, rng = wide_result._answer.bundles, np.random.default_rng(0)
    margins, seconds = best_time(lambda: oracle.bootstrap(groups, N_RESAMPLES, 0.95, rng))
    resampled = race(
        lambda: wide_result.bootstrap(N_RESAMPLES, n_jobs=1),
        seconds,
        1,
        "the peer gives no ranks",
        vectorised=True,
    )
    np.testing.assert_allclose(np.diff(resampled.interval), np.diff(margins), rtol=0.2)


def test_resampling_on_two_cores_against_one(race, wide_result):
    expected, seconds = best_time(
        lambda: wide_result.bootstrap(N_RESAMPLES, random_state=0, n_jobs=1)
    )
    resampled = race(
        lambda: wide_result.bootstrap(N_RESAMPLES, random_state=0, n_jobs=2), seconds, 1.8
    )
    np.testing.assert_array_equal(resampled.interval, expected.interval)
