"""Refits and slow callbacks on a real local Dask cluster."""

import os
import time

import joblib
import numpy as np
import pytest
from checks import assert_close, friedman
from installed import is_at_least
from permutant import PermutationEliminator, importance, refit_importance
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import Ridge
from streams import as_lazy, chunks_of
from threadpoolctl import threadpool_info

dask = pytest.importorskip("dask")
distributed = pytest.importorskip("distributed")
# A killed worker leaves its sockets open.
pytestmark = pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
)

X, Y, *_ = friedman(n_rows=800)


@pytest.fixture(scope="module")
def client():
    settings = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(host="127.0.0.1", **settings) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def make_trees(action):
    """Define the class here, so that it travels by value."""

    class Trees(ExtraTreesRegressor):
        def fit(self, X, y):
            action()
            return super().fit(X, y)

    return Trees(3)


def serially():
    return refit_importance(ExtraTreesRegressor(3), X, Y, random_state=0).importances


def test_refits_run_on_one_thread_of_each_worker(client, tmp_path):
    def note():
        most = max(pool["num_threads"] for pool in threadpool_info())
        (tmp_path / str(os.getpid())).write_text(f"{most} {joblib.effective_n_jobs(-1)}")
        time.sleep(0.05)

    with joblib.parallel_config("dask"):
        found = refit_importance(make_trees(note), X, Y, random_state=0)
    np.testing.assert_array_equal(found.importances, serially())
    assert {int(path.name) for path in tmp_path.iterdir()} == set(client.run(os.getpid).values())
    assert {path.read_text() for path in tmp_path.iterdir()} == {"1 1"}


def test_an_elimination_agrees(client):
    eliminator = PermutationEliminator(Ridge(), cv=2, random_state=0)
    expected = eliminator.fit(X[:, :3], Y).elimination_
    with joblib.parallel_config("dask"):
        found = eliminator.fit(X[:, :3], Y).elimination_
    np.testing.assert_allclose(found.scores, expected.scores)


def test_the_data_leaves_the_client_once(client):
    large = np.random.default_rng(0).normal(size=(20_000, 4))

    class Counter(distributed.diagnostics.plugin.SchedulerPlugin):
        def update_graph(self, scheduler, *, tasks, **_):
            for key in tasks:
                size = len(distributed.protocol.pickle.dumps(scheduler.tasks[key].run_spec))
                scheduler.log_event("sizes", (key, size))

    client.register_plugin(Counter(), name="counter")
    with joblib.parallel_config("dask"):
        refit_importance(ExtraTreesRegressor(1, max_depth=2), large, large[:, 0], cv=2)
    client.unregister_scheduler_plugin("counter")
    sent = dict(event for _, event in client.get_events("sizes")).values()
    assert len(sent) > 3
    assert large.nbytes < sum(sent) < 2 * large.nbytes


def test_a_slow_callback_is_spread(client, tmp_path):
    def slow(X):
        (tmp_path / str(os.getpid())).touch()
        time.sleep(len(X) * 4e-5)
        return 10 * X[:, 3]

    expected = importance(lambda X: 10 * X[:, 3], X, Y, random_state=0)
    with joblib.parallel_config("dask"):
        found = importance(slow, X, Y, random_state=0)
    np.testing.assert_array_equal(found.importances, expected.importances)
    assert len(list(tmp_path.iterdir())) > 1


def test_a_failing_fit_names_its_fold(client):
    with joblib.parallel_config("dask"), pytest.raises(ZeroDivisionError, match=r"fold \d"):
        refit_importance(make_trees(lambda: 1 / 0), X, Y)


@pytest.mark.skipif(
    not is_at_least("distributed", (2025, 1)), reason="it hangs now and then on Dask 2024.5"
)
def test_workers_killed_midway_change_nothing(client, tmp_path):
    def die_twice():
        with (tmp_path / "fits").open("a") as log:
            log.write(".")
            log.flush()
            if log.tell() in (8, 16):
                (tmp_path / "died").touch()
                os._exit(1)

    with joblib.parallel_config("dask"):
        found = refit_importance(make_trees(die_twice), X, Y, random_state=0)
    assert (tmp_path / "died").exists()
    np.testing.assert_array_equal(found.importances, serially())


@pytest.mark.filterwarnings("ignore:Running on a single-machine scheduler")
def test_partitions_are_streamed_on_the_workers_and_outlive_one(client, tmp_path):
    dd = pytest.importorskip("dask.dataframe")
    frame = dd.from_pandas(as_lazy(X, y=Y).collect().to_pandas(), npartitions=6)
    own, may_die = os.getpid(), is_at_least("distributed", (2025, 1))

    def model(X):
        if os.getpid() != own:
            with (tmp_path / "calls").open("a") as log:
                log.write(".")
                log.flush()
                if may_die and log.tell() == 40:
                    os._exit(1)
        return 10 * X["x3"]

    with chunks_of(200):
        found = importance(model, frame, "y", random_state=0)
        assert (tmp_path / "calls").stat().st_size > 40
        with dask.config.set(scheduler="sync"):
            expected = importance(model, frame, "y", random_state=0)
    np.testing.assert_array_equal(found.importances, expected.importances)
    np.testing.assert_array_equal(found.interval(), expected.interval())


def test_large_data_travels_without_a_warning(client):
    X = np.random.default_rng(0).normal(size=(150_000, 10))
    settings = {"features": [0], "cv": 2, "random_state": 0}
    with joblib.parallel_config("dask"):
        found = refit_importance(Ridge(), X, X[:, 0], **settings)
    assert_close(found.importances, refit_importance(Ridge(), X, X[:, 0], **settings).importances)
