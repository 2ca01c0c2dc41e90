"""Threads, processes, Ctrl-C and the progress bar."""

import io
import multiprocessing
import os
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from checks import assert_close, friedman
from permutant import _core, importance, permutation_importance
from permutant._evaluate import progress
from permutant._threads import count_threads
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import Ridge
from threadpoolctl import threadpool_info, threadpool_limits

X_TRAIN, Y_TRAIN, X, Y = friedman(n_rows=6000)


@pytest.fixture(scope="module")
def models():
    unfitted = (HistGradientBoostingRegressor(max_iter=20), RandomForestRegressor(5), Ridge())
    fitted = [model.fit(X_TRAIN, Y_TRAIN) for model in unfitted]
    return [*fitted, fitted[-1].predict]


def importances(model):
    return importance(model, X, Y, random_state=0).importances


def test_calls_from_several_threads(models):
    expected = [importances(model) for model in models]
    with ThreadPoolExecutor(8) as pool:
        np.testing.assert_array_equal(list(pool.map(importances, models * 6)), expected * 6)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_fork_after_use(models):
    expected = [importances(model) for model in models]
    with multiprocessing.get_context("fork").Pool(1) as pool:
        np.testing.assert_array_equal(pool.map_async(importances, models).get(60), expected)


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c_ends_native_work_that_would_outlast_the_timeout(n_jobs):
    model, many = RandomForestRegressor(20).fit(X_TRAIN, Y_TRAIN), np.tile(X, (110, 1))
    before, timer = many.copy(), threading.Timer(0.7, os.kill, (os.getpid(), signal.SIGINT))
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        importance(model, many, np.tile(Y, 110), n_repeats=16_000, n_jobs=n_jobs)
    signal.signal(signal.SIGINT, previous)
    np.testing.assert_array_equal(many, before)


def test_by_default_the_model_is_called_from_the_calling_thread():
    callers = set()

    def model(X):
        callers.add(threading.get_ident())
        return X[:, 0]

    importances(model)
    assert callers == {threading.get_ident()}


@pytest.mark.parametrize(
    "scoring", ["r2", "explained_variance", lambda model, X, y: -np.abs(model(X) - y).mean()]
)
def test_a_slow_model_is_shared_among_processes(tmp_path, scoring):
    def slow(X):
        (tmp_path / str(os.getpid())).touch()
        time.sleep(len(X) * 4e-5)
        return 10 * X[:, 3] + X[:, 0]

    found = importance(
        slow, X[:400], Y[:400], scoring=scoring, n_repeats=3, random_state=0, n_jobs=2
    )
    expected = importance(
        lambda X: 10 * X[:, 3] + X[:, 0],
        X[:400],
        Y[:400],
        scoring=scoring,
        n_repeats=3,
        random_state=0,
    )
    assert len(list(tmp_path.iterdir())) > 1
    assert_close(found.importances, expected.importances)
    assert_close(found.standard_error, expected.standard_error)


def test_n_jobs_bounds_the_models_threads_and_restores_them():
    before, inside = threadpool_info(), []

    def model(X):
        inside.extend(pool["num_threads"] for pool in threadpool_info())
        return X[:, 0]

    importance(model, X[:50], Y[:50], n_jobs=1)
    assert set(inside) == {1}
    assert threadpool_info() == before


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


@pytest.fixture
def two_blas_threads():
    # A block around the test would reserve the setting for this thread.
    limits = threadpool_limits(2, "blas")
    with threadpool_limits(None):
        pass
    yield
    with limits:
        pass


@pytest.mark.usefixtures("two_blas_threads")
def test_calls_that_overlap_keep_their_limit_and_leave_none_behind():
    first_inside, second_inside, first_done = (threading.Event() for _ in range(3))
    seen = set()

    def first(X):
        first_inside.set()
        second_inside.wait(30)
        return X[:, 0]

    def second(X):
        second_inside.set()
        first_done.wait(5)
        seen.update(blas_threads())
        return X[:, 0]

    with ThreadPoolExecutor(2) as pool:
        one = pool.submit(importance, first, X[:50], Y[:50], n_jobs=1)
        first_inside.wait(30)
        other = pool.submit(importance, second, X[:50], Y[:50], n_jobs=1)
        one.add_done_callback(lambda _: first_done.set())
        one.result(), other.result()
        assert (seen, blas_threads()) == ({1}, {2})


def test_native_work_leaves_the_blas_limit_alone(models, monkeypatch):
    seen, run = set(), _core.run
    monkeypatch.setattr(_core, "run", lambda *given: seen.update(blas_threads()) or run(*given))
    with threadpool_limits(2, "blas"):
        importance(models[2], X, Y, n_jobs=1)
    assert seen == {2}


def test_omp_num_threads_is_honoured(monkeypatch):
    monkeypatch.setattr("joblib.cpu_count", lambda: 8)
    monkeypatch.setenv("OMP_NUM_THREADS", "3,2")
    assert [count_threads(each) for each in (None, 5, -2, 99)] == [3, 5, 7, 8]


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(
    ("mode", "stream", "quiet_seconds", "is_shown"),
    [
        ("auto", Terminal, 0, True),
        ("auto", Terminal, 99, False),
        ("auto", io.StringIO, 0, False),
        (True, io.StringIO, 99, True),
        (False, Terminal, 0, False),
    ],
)
@pytest.mark.parametrize("engine", ["linear", "callback"])
def test_progress(models, monkeypatch, mode, stream, quiet_seconds, is_shown, engine):
    monkeypatch.setattr(progress, "_QUIET_SECONDS", quiet_seconds)
    monkeypatch.setattr(sys, "stderr", stream())
    permutation_importance(models[2], X, Y, progress=mode, engine=engine)
    assert ("100%" in sys.stderr.getvalue()) == is_shown == bool(sys.stderr.getvalue())
