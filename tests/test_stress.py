"""Every public function under Ctrl-C, fork, threads, joblib, repetition and absurd sizes."""

import gc
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pandas as pd
import permutant
import pytest
from checks import friedman
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge

X_TRAIN, Y_TRAIN, X, Y = friedman(n_rows=1200)
FOREST = RandomForestRegressor(5, random_state=0).fit(X_TRAIN, Y_TRAIN)
SEEDED = {"random_state": 0}
CALLS = {
    "drop-in": lambda X, y, **more: (
        permutant.permutation_importance(FOREST, X, y, **SEEDED, **more).importances
    ),
    "importance": lambda X, y, **more: permutant.importance(
        FOREST, X, y, **SEEDED, **more
    ).bootstrap(**SEEDED),
    "conditional": lambda X, y, **more: permutant.conditional_importance(
        FOREST, X, y, **SEEDED, **more
    ),
    "cv": lambda X, y, **more: permutant.cv_importance(Ridge(), X, y, **SEEDED, **more),
    "refit": lambda X, y, **more: permutant.refit_importance(Ridge(), X, y, **SEEDED, **more),
    "learner": lambda X, y, **more: permutant.learner_importance(
        Ridge(), X, y, X, y, **SEEDED, **more
    ),
    "range": lambda X, y, **more: permutant.reliance_range(FOREST, X, y, **SEEDED, **more),
    "out of bag": lambda X, y, **more: permutant.oob_importance(
        FOREST, X_TRAIN, Y_TRAIN, **SEEDED, **more
    ),
    "screen": lambda X, y, **more: permutant.screen(FOREST, X, y, given="factor", **SEEDED, **more),
    "selector": lambda X, y, **more: (
        permutant.PermutationSelector(Ridge(), **SEEDED, **more).fit(X, y).screening_
    ),
    "report": lambda X, y, **more: permutant.report(FOREST, X, y, **SEEDED, **more),
}


def run(name, **keywords):
    result = CALLS[name](X, Y, **keywords)
    return result.to_frame() if hasattr(result, "to_frame") else pd.DataFrame(result)


@pytest.fixture(scope="module")
def expected():
    before = pickle.dumps((FOREST, X, Y))
    yield [run(name) for name in CALLS]
    assert pickle.dumps((FOREST, X, Y)) == before


def assert_all_equal(found, expected):
    for pair in zip(found, expected, strict=True):
        pd.testing.assert_frame_equal(*pair)


def test_eight_threads(expected):
    with ThreadPoolExecutor(8) as pool:
        assert_all_equal(pool.map(run, [*CALLS] * 3), expected * 3)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_fork_after_use(expected):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_all_equal(pool.map_async(run, CALLS).get(90), expected)


@pytest.mark.parametrize("backend", ["loky", "threading"])
def test_nested_in_joblib(expected, backend, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", os.path.dirname(__file__), prepend=os.pathsep)
    calls = (joblib.delayed(run)(name, n_jobs=2) for name in CALLS)
    assert_all_equal(joblib.Parallel(2, backend=backend)(calls), expected)


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("name", [*CALLS, "clusters", "support"])
def test_ctrl_c_leaves_the_data_whole_and_the_library_usable(name, expected):
    others = {
        "clusters": lambda X, y: permutant.cluster_features(X),
        "support": lambda X, y: permutant.off_support(X),
    }
    many, call = np.tile(X, (100, 1)), (CALLS | others)[name]
    timer = threading.Timer(0.03, os.kill, (os.getpid(), signal.SIGINT))

    def call_until_stopped():
        timer.start()
        while True:
            call(many, np.tile(Y, 100))

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        call_until_stopped()
    signal.signal(signal.SIGINT, previous)
    np.testing.assert_array_equal(many, np.tile(X, (100, 1)))
    pd.testing.assert_frame_equal(run("importance"), expected[1])


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_thousand_calls_leak_nothing():
    def usage():
        gc.collect()
        with open("/proc/self/statm") as pages:
            resident = int(pages.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")
        held = len(os.listdir("/proc/self/fd")), sys.getrefcount(X), sys.getrefcount(FOREST)
        return resident, len(gc.get_objects()), len(os.listdir("/proc/self/task")), held

    ridge = Ridge().fit(X, Y)

    def calls(count):
        for at in range(count):
            permutant.importance([FOREST, ridge, ridge.predict][at % 3], X, Y).bootstrap(200)

    calls(60)
    before = usage()
    calls(1000)
    after = usage()
    assert after[0] < before[0] + (8 << 20)
    assert after[1] < before[1] + 500
    assert after[2] <= before[2] + 1
    assert after[3] == before[3]


ABSURD = """
import resource
import numpy as np
import permutant as p
from sklearn.linear_model import Ridge
from sklearn.model_selection import ShuffleSplit

X = np.random.default_rng(0).normal(size=(200, 300))
y, huge = X[:, 0], 10**9
model = Ridge().fit(X, y)
result = p.importance(model, X, y)
with open("/proc/self/statm") as pages:
    used = int(pages.read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**29,) * 2)
for call in [
    lambda: p.permutation_importance(model, X, y, n_repeats=huge),
    lambda: p.permutation_importance(model, X, y, n_repeats=10**6),
    lambda: p.importance(model, X, y, n_repeats=huge),
    lambda: p.conditional_importance(model, X, y, n_bins=huge),
    lambda: p.cv_importance(model, X, y, cv=huge),
    lambda: p.cv_importance(model, X, y, cv=ShuffleSplit(huge)),
    lambda: p.refit_importance(model, np.ones((400, 3000)), np.ones(400), cv=200),
    lambda: p.learner_importance(model, X, y, X, y, n_refits=huge),
    lambda: p.reliance_range(model, X, y, train=(X, y), n_refits=huge),
    lambda: p.report(model, X, y, n_repeats=huge),
    lambda: p.importance(model, X, y, n_jobs=huge),
    lambda: p.importance(model, np.broadcast_to(X[0], (5 * huge, 300)), None),
    lambda: p.cluster_features(np.broadcast_to(X[:, :1], (200, huge))),
    lambda: p.cluster_features(np.broadcast_to(X[:, :1], (200, 50_000))),
    lambda: result.bootstrap(huge),
]:
    try:
        call()
    except (ValueError, MemoryError) as error:
        print("refused:", error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory as Linux does")
def test_absurd_sizes_are_refused_under_a_memory_cap():
    done = subprocess.run([sys.executable, "-c", ABSURD], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.count("refused:") == ABSURD.count("lambda")


def test_importing_loads_no_optional_package():
    listing = "import sys, {}; print(*sys.modules)"
    theirs, ours = (
        set(
            subprocess.check_output([sys.executable, "-c", listing.format(each)], text=True).split()
        )
        for each in ("sklearn.inspection", "permutant")
    )
    optional = {"matplotlib", "pandas", "polars", "lightgbm", "xgboost", "catboost", "dask", "tqdm"}
    assert not (ours - theirs) & optional
