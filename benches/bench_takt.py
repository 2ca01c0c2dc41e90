"""Against scikit-learn's function on lightgbm-takt, a closed build that replaces lightgbm.

Set TAKT_PYTHON to the interpreter of an environment with lightgbm-takt and scikit-learn.
"""

import os
import pickle
import subprocess

import numpy as np
import permutant
import pytest
from timing import N_TIMINGS
from workloads import friedman, real

# A fresh process for each timing, since the peer may cache between calls.
PEER = """
import pickle, sys, time
import lightgbm
from sklearn.inspection import permutation_importance
model, X, y, settings = pickle.load(sys.stdin.buffer)
started = time.perf_counter()
importances = permutation_importance(model, X, y, **settings).importances.tolist()
pickle.dump((importances, time.perf_counter() - started), open(sys.argv[1], "wb"))
"""


@pytest.mark.skipif("TAKT_PYTHON" not in os.environ, reason="TAKT_PYTHON is not set")
@pytest.mark.parametrize("data", ["friedman", "ames", "credit_data", "flights"])
def test_against_lightgbm_takt(race, tmp_path, data):
    workload = friedman("lightgbm") if data == "friedman" else real("lightgbm", data)
    job = workload.call(lambda *arguments, **settings: pickle.dumps((*arguments, settings)))
    command, timings = [os.environ["TAKT_PYTHON"], "-c", PEER, tmp_path / "result"], []
    for _ in range(N_TIMINGS):
        subprocess.run(command, input=job, check=True, env={**os.environ, "OMP_NUM_THREADS": "1"})
        expected, seconds = pickle.loads((tmp_path / "result").read_bytes())
        timings.append(seconds)
    target = 25 if data == "credit_data" else 50
    result = race(
        lambda: workload.call(permutant.permutation_importance),
        min(timings),
        target,
        vectorised=True,
    )
    np.testing.assert_allclose(result.importances, expected, atol=1e-6 * np.max(expected))
